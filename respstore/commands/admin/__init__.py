"""Commands on the server and its connections."""
