"""Every table, declared once: types, keys, valid ranges and descriptions."""
