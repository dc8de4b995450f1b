"""A test bound to a table, with its seeds, cache and workers."""
