"""What each type of value is called, and how it is stored, fingerprinted and described."""
