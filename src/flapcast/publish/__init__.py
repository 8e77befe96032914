"""What people and programs read: the database, the report and the exports."""
