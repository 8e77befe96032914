"""Flapcast says which optical links will flap next, why, and what is safe to do about it."""
