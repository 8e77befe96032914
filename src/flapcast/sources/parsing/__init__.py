"""What the readers of vendors' output share."""
