"""Lookups and argument grammars that several command families share."""
