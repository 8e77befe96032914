"""Readers of module readings and port counters, one module per vendor or format."""
