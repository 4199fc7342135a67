"""Hash slots, and the other servers that keys can move to."""
