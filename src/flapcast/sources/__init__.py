"""Files in, canonical rows out. Nothing outside this package knows a vendor."""
