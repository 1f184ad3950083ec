"""The user's own facts about a run."""

import re
import unicodedata
from collections.abc import Iterable

from storebench.errors import InputError
from storebench.inputs.assignments import parse_assignment
from storebench.inputs.credentials import is_secret_name
from storebench.inputs.utf8 import require_utf8

MAX_LABELS = 64
MAX_KEY_CHARACTERS = 64
MAX_VALUE_CHARACTERS = 256
_LOGIN = re.compile(r"(?<![^\s/])[^\s:@]+:[^\s:@/]+@(?!sha256:|tcp|o2ib)\w")
"""As in `user:password@host`. An image's digest and a Lustre address look alike."""


def parse_labels(given: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From each text and its origin. A later origin outranks an earlier one."""
    by_origin: dict[tuple[str, str], str] = {}
    for text, origin in given:
        key, value = _label(text, origin)
        if (first := by_origin.setdefault((origin, key), value)) != value:
            raise InputError(f"{origin} sets {key} to both {first!r} and {value!r}. Leave one out.")
    labels = {key: value for (_, key), value in by_origin.items()}
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"There are {len(labels)} labels, and a run takes {MAX_LABELS}. Leave some out."
        )
    return labels


def _label(text: str, origin: str) -> tuple[str, str]:
    key, value = parse_assignment(text, origin, "firmware=4.2")
    if is_secret_name(key) or _LOGIN.search(value[:MAX_VALUE_CHARACTERS]):
        raise InputError(
            f"A label in {origin} has the name or the form of a secret, and results would record "
            "it. Leave it out, or word it differently."
        )
    if len(key) > MAX_KEY_CHARACTERS or len(value) > MAX_VALUE_CHARACTERS:
        raise InputError(
            f"The label {key[:MAX_KEY_CHARACTERS]!r} in {origin} is too long. Keep its key to "
            f"{MAX_KEY_CHARACTERS} characters, and its value to {MAX_VALUE_CHARACTERS}."
        )
    if any(unicodedata.category(each) in ("Cc", "Zl", "Zp") for each in key + value):
        raise InputError(
            f"The label {key!r} in {origin} holds a control character, such as a line break. "
            "Write it as one line of plain text."
        )
    require_utf8(f"{key}={value}", f"A label in {origin}")
    if not value:
        raise InputError(
            f"The label {key!r} in {origin} is empty. Give it a value, or leave it out."
        )
    return key, value
