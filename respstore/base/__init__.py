"""Small parts that know nothing of the rest of the server."""
