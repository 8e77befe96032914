"""Whether the data can be trusted: its freshness, and the Great Expectations gate."""
