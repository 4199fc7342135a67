"""The query language: from its text to the documents that match, with their scores."""
