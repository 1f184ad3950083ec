"""Reads a host's settings that bear on the speed of a storage."""
