"""Readers of what is cabled to what."""
