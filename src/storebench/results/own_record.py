"""Reads one of storebench's own records, and names the keys that it has lost."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Generic, NamedTuple

import msgspec

from storebench.results.first_keys import lost_first_keys
from storebench.results.inventory import KeyPath, key_name, lost_keys
from storebench.results.json_file import Document, UnreadableError, document_bytes

MOST_NAMED = 5


class OwnRecord(NamedTuple, Generic[Document]):
    document: Document
    lost: tuple[KeyPath, ...]
    problems: tuple[str, ...]
    """Empty if nothing is lost."""
    has_inventory: bool = True

    def lacking(self, path: Path, lost: Iterable[KeyPath]) -> "OwnRecord[Document]":
        """Add the losses that other records reveal, unless it has an inventory or known losses."""
        if self.has_inventory or self.lost or not (found := list(dict.fromkeys(lost))):
            return self
        return self._replace(lost=tuple(found), problems=(loss_of(path, found),))


def read_record(path: Path, kind: type[Document], schema: str) -> OwnRecord[Document]:
    """Raises UnreadableError unless what is left makes a `kind`. `bytes` are not decoded."""
    data = document_bytes(path, schema)
    problems: tuple[str, ...] = ()
    try:
        listed = lost_keys(data)
        lost = lost_first_keys(data, schema) if listed is None else listed
        problems = (loss_of(path, lost),) if lost else ()
        document: Any = data if kind is bytes else msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(problems[0] if problems else f"{path} is broken: {error}") from error
    return OwnRecord(document, tuple(lost), problems, listed is not None)


def loss_of(path: Path, lost: list[KeyPath]) -> str:
    more = f" and {len(lost) - MOST_NAMED} more" if len(lost) > MOST_NAMED else ""
    return f"{path} has lost {', '.join(map(key_name, lost[:MOST_NAMED]))}{more}"
