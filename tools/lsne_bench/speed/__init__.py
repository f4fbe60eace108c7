"""The parts of the `speed` experiment."""
