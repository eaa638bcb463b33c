"""Single-file agents that users copy."""
