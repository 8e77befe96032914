"""What the report, `show` and `plan` ask of the published database."""
