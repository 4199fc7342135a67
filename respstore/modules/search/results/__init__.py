"""FT.SEARCH: its options, and how matches become a ranked page of documents."""
