"""From a request to its handler and its reply: sessions, the shared instance and dispatch."""
