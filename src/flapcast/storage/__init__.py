"""The workspace folder: the Parquet lake, and the SQLite state with its ledger of files."""
