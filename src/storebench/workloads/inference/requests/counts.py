"""Counts of tokens, as programs and spreadsheets write them."""

import re
import warnings
from pathlib import Path

from storebench.errors import InputWarning
from storebench.inputs.typed import parse_int

MAX_TOKENS = 10_000_000
_SHORTENED = re.compile(r"\+?[1-9](?:[.,]([0-9]+)|(?=E\+))[eE]\+?([0-9]{1,2})")


def is_shortened(text: str) -> bool:
    """Whether its last digits are not written, as in 1.23E+04. A spreadsheet rounds to that."""
    found = _SHORTENED.fullmatch(text.strip())
    return found is not None and len(found[1] or "") < int(found[2])


class TokenCounts:
    """Reads one file's counts, and warns of the first that may have been rounded."""

    def __init__(self, path: Path) -> None:
        self._path, self._has_warned = path, False

    def read(self, line: int, name: str, text: str) -> int:
        """Raises ValueError, with the advice to give."""
        advice = ""
        try:
            count = int(text) if text.isdecimal() and len(text) < 10 else parse_int(text)
        except ValueError as error:
            count, advice = -1, f" {error}".rstrip()
        if not 0 <= count <= MAX_TOKENS:
            raise ValueError(f"Give a whole number from 0 to {MAX_TOKENS}.{advice}")
        if not self._has_warned and is_shortened(text):
            self._has_warned = True
            warnings.warn(
                f"{self._path}:{line}: {name} is {text}, which is read as {count}. A spreadsheet "
                "may have rounded it and others like it. Save the counts with all their digits.",
                InputWarning,
                stacklevel=1,
            )
        return count
