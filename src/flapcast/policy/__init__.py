"""From risk to advice that is safe to follow."""
