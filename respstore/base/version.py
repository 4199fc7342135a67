"""What this server is, and which Redis it stands in for."""

VERSION = "0.2.0"
REDIS_VERSION = "8.0.2"
