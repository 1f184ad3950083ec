"""What keeps a second run out of a storage, from this host or any other."""

LOCK_NAME = ".storebench.lock"
"""All the files of a lock have names that start like this."""
