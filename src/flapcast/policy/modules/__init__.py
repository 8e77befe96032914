"""Modules that left their ports: their records, and whether they were at fault."""
