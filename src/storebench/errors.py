"""The errors that are shown to users as a message, with no traceback."""

import difflib
from collections.abc import Iterable


class StorebenchError(Exception):
    """The base of storebench's errors, which are shown as a message with no traceback."""


class InputError(StorebenchError):
    """An option, parameter or file cannot be used as it was given."""


class InputWarning(InputError, UserWarning):
    """A file was read, but perhaps not as meant. Where warnings are errors, it is refused."""


class StorageError(StorebenchError):
    """The storage refused, lost or changed data."""


class RankError(StorebenchError):
    """A rank or its launcher raised, died or stalled."""


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """Describe a name that is not known, with the nearest one or else the choices."""
    choices = {choice.lower(): choice for choice in sorted(known)}
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    advice = [f"Did you mean {choices[nearest[0]]}?"] if nearest else []
    if choices and (not nearest or len(choices) <= 10):
        advice.append(f"Choose from: {', '.join(choices.values())}.")
    prefix = f"{where}: " if where else ""
    return InputError(" ".join([f"{prefix}Unknown {kind} {name!r}.", *advice]))
