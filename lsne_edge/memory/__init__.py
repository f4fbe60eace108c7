"""What the robot remembers, the `.npz` format that holds it, and its safe storage."""
