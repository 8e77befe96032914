"""One ticket per fault, delivered once."""
