"""How a command is declared, and what is derived from the declaration."""
