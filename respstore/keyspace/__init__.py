"""The keyspace, and everything that follows from reading or writing a key."""
