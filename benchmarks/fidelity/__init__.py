"""A real library and storebench's emulation of it, on the same work."""
