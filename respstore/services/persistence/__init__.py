"""Saving and loading as the engine sees them. `server/` has the files."""
