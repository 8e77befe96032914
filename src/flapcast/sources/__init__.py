"""Files in, canonical rows out. All vendor-specific code is in this package."""
