"""What differs between the surroundings and the labels of two runs."""

from storebench.results.run import Run


def differences(old: Run, new: Run) -> dict[str, tuple[str | None, str | None]]:
    """By key, the old and the new value. None where a side lacks the key."""
    was, now = old.labels, new.labels
    return {key: (was.get(key), now.get(key)) for key in was | now if was.get(key) != now.get(key)}
