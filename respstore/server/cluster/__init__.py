"""A cluster node's connections: to the Sentinels, to the other shards, and for PUBLISH."""
