"""The pieces of Redis's RDB format that the types use to read and write their values."""
