"""Redis's RDB format, in which snapshots and DUMP payloads are written."""
