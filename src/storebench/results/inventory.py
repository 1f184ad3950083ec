"""A record lists its own keys, so that a reader can name any that it has lost."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from storebench.results.files import write_atomically

KEYS, CHECKSUM = "inventory", "inventory_crc32"
"""If one is lost, the other shows it. A matching checksum saves comparing the keys one by one."""
MAX_OUTLINE_BYTES = 64 << 20

KeyPath = tuple[str | int, ...]
"""From the top of a record. It ends in ITEM where a list has become shorter."""
ITEM = -1

_NESTED = frozenset((dict, list))
_ENDING = b',\n"%b": "%%08x"}\n' % CHECKSUM.encode()
_ENDING_BYTES = len(_ENDING % 0)


class Marks(msgspec.Struct, rename={"keys": KEYS, "checksum": CHECKSUM}):
    """The two keys that end a record. They take any value, so that a damaged one can be read."""

    keys: Any = None
    """A compressed list of the record's own keys, as text. It lets a report name a lost key."""
    checksum: Any = None
    """The CRC-32 of the bytes before this key, in hexadecimal."""


def write_record(path: Path, record: object, indent: int = 1) -> None:
    """Write strict JSON: msgspec turns NaN and infinities into null."""
    data = msgspec.json.encode(record)
    outline = msgspec.json.encode(_outline(msgspec.json.decode(data)))
    members = msgspec.json.format(data, indent=indent)[:-1].rstrip()
    body = b'%b,\n"%b": "%b"' % (members, KEYS.encode(), b64encode(zlib.compress(outline)))
    write_atomically(path, body + _ENDING % zlib.crc32(body))


def lost_keys(data: bytes) -> list[KeyPath] | None:
    """`data` is a JSON object. None if it has no inventory, like the records of 0.1.0."""
    if data.rfind(KEYS.encode()) < 0:  # The names of both keys start with it.
        return None
    if data[-_ENDING_BYTES:] == _ENDING % zlib.crc32(data[:-_ENDING_BYTES]):
        return []
    marks = msgspec.json.decode(data, type=Marks)
    if marks.keys is None and marks.checksum is None:
        return None
    try:
        packed = b64decode(marks.keys)
        outline = msgspec.json.decode(zlib.decompressobj().decompress(packed, MAX_OUTLINE_BYTES))
    except (TypeError, ValueError, zlib.error):
        return [(KEYS,)]
    lost = list(_absent(outline, msgspec.json.decode(data), ()))
    return lost if marks.checksum is not None else [*lost, (CHECKSUM,)]


def key_name(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path if step != ITEM)
    return ("an item of " if path[-1] == ITEM else "the key ") + "".join(steps)[1:]


def _outline(value: Any) -> Any:
    """The value with 0 for each scalar, and its length for each list of scalars."""
    if type(value) is dict:
        return {k: _outline(v) if type(v) in _NESTED else 0 for k, v in value.items()}
    if type(value) is not list:
        return 0
    return len(value) if _NESTED.isdisjoint(map(type, value)) else list(map(_outline, value))


def _absent(outline: Any, found: Any, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(outline, dict):
        for key, below in outline.items():
            if not (isinstance(found, dict) and key in found):
                yield *path, key
            elif below:
                yield from _absent(below, found[key], (*path, key))
    elif isinstance(outline, list | int):
        items = found if isinstance(found, list) else []
        if len(items) < (outline if isinstance(outline, int) else len(outline)):
            yield *path, ITEM
        elif isinstance(outline, list):
            for index, below in enumerate(outline):
                yield from _absent(below, items[index], (*path, index))
