"""What INFO, MONITOR, SLOWLOG and LATENCY report."""
