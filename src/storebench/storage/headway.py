"""Shows that long work on the storage goes on, so that it is not taken for a stall."""

import threading

from storebench.errors import StorageError

steps = 0
"""Grows while this process makes progress. The deputy watches it."""
cancelled = threading.Event()


def note() -> None:
    global steps
    if cancelled.is_set():
        raise StorageError("The work was cancelled.")
    steps += 1
