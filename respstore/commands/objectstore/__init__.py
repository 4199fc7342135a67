"""The OS.* commands."""
