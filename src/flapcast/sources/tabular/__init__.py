"""Tables in the formats of spreadsheets and databases."""
