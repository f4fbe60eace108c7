"""The networks, methods and protocols of the two papers."""
