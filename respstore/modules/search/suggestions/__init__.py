"""Suggestions: a type of value that completes what a user has begun to type."""
