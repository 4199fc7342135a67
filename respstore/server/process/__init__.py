"""What only a server that has a process to itself does."""
