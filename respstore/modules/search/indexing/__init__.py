"""An index: its definition, its structures, and how they follow the keys."""
