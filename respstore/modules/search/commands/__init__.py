"""The search commands, by what they work on."""
