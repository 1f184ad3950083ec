"""Which file system holds a path."""

import os
import re

from msgspec import Struct

_TABLE = "/proc/self/mounts"


class Mount(Struct, frozen=True):
    filesystem: str | None = None
    options: tuple[str, ...] = ()


def nearest_existing(path: str) -> str:
    """The path itself, or the folder in which it would be made."""
    path = os.path.realpath(path)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def mount_of(path: str, table: str = _TABLE) -> Mount:
    if not (row := _row_of(path, table)):
        return Mount()
    # FUSE takes any bytes as part of the type, which goes into JSON.
    filesystem = os.fsencode(row[2]).decode(errors="replace")
    return Mount(filesystem, tuple(row[3].split(",")))


def source_of(path: str) -> str:
    """What is mounted there, such as a device or a server's export."""
    row = _row_of(path, _TABLE)
    return unescaped(row[0]) if row else ""


def unescaped(field: str) -> str:
    """The kernel's tables write a space, and a few other characters, in octal."""
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _row_of(path: str, table: str) -> list[str]:
    folder = os.path.join(os.path.realpath(path), "")
    try:
        with open(table, "rb") as lines:
            rows = [os.fsdecode(line).split(" ") for line in lines]
    except OSError:
        return []
    found, longest = [], 0
    for row in rows:
        point = unescaped(row[1])
        # Of two mounts on one point, the later hides the earlier.
        if len(point) >= longest and folder.startswith(os.path.join(point, "")):
            found, longest = row, len(point)
    return found


def is_read_only(folder: str) -> bool:
    return os.path.isdir(folder) and not os.access(folder, os.W_OK)
