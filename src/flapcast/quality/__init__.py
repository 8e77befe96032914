"""Row rules, and the Great Expectations gate on each day's summary."""
