"""What holds every command to a store's locks and quotas."""
