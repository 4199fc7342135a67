"""This server's role, its replicas, and waiting for them. `server/` has the links."""
