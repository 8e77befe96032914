"""The facts that every later stage shares: links, flaps, modules, repairs and quarantines."""
