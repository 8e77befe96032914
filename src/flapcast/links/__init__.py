"""From ports as sources name them to links, their flaps and their history."""
