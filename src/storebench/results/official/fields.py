"""Reads a record key by key, so that one lost field is named and spoils no other."""

from math import isnan
from pathlib import Path
from typing import Any

import msgspec

from storebench.results.json_file import UnreadableError, read_foreign
from storebench.results.official.records import measured


class Fields:
    """An object in a JSON file. One that could not be read is false, and has only None to give."""

    def __init__(
        self, path: Path, content: dict[str, Any] | None, problems: list[str], prefix: str = ""
    ) -> None:
        self._path, self._content, self._problems, self._prefix = path, content, problems, prefix

    @classmethod
    def read(cls, path: Path, problems: list[str]) -> "Fields":
        try:
            return cls(path, read_foreign(path, dict[str, Any]), problems)
        except UnreadableError as error:
            problems.append(str(error))
            return cls(path, None, problems)

    def __bool__(self) -> bool:
        return self._content is not None

    def names(self) -> list[str]:
        return list(self._content or ())

    def optional(self, key: str, kind: Any) -> Any:
        """For a key that only some of the tool's builds or modes write."""
        return self.needed(key, kind | None) if key in self.names() else None

    def needed(self, key: str, kind: Any) -> Any:
        if self._content is None:
            return None
        if key not in self._content:
            self._problems.append(f"{self._path} lacks the key {self._prefix}{key}")
            return None
        try:
            return msgspec.convert(self._content[key], kind, strict=False)
        except ValueError as error:
            self.refuse(key, str(error))
            return None

    def part(self, key: str, *, is_needed: bool = True) -> "Fields":
        content = (self.needed if is_needed else self.optional)(key, dict[str, Any])
        return Fields(self._path, content, self._problems, f"{self._prefix}{key}.")

    def figure(self, key: str, *, is_needed: bool = True, most: float = 1e18) -> float | None:
        """NaN and null are the tool's ways to say that it measured nothing."""
        value = (self.needed if is_needed else self.optional)(key, float | None)
        if value is None or isnan(value):
            return None
        if measured(value) is None or value > most:
            self.refuse(key, f"{value} is out of range")
            return None
        return float(value)

    def refuse(self, key: str, cause: str) -> None:
        self._problems.append(f"{self._path} is broken at the key {self._prefix}{key}: {cause}")
