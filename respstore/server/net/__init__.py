"""Sockets and TLS: listening, clients' connections, and connections to other servers."""
