"""The morning report: one page that works offline and can be mailed."""
