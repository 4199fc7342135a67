"""Redis's commands on keys and values, with transactions, scripts and messages."""
