"""The Parquet lake, its daily rollups, and the SQLite state."""
