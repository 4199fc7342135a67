"""The limits on the memory of data and of clients' buffers."""
