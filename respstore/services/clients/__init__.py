"""Listing, pausing and notifying connected clients."""
