"""Which file system holds a path."""

import os
import re
from contextlib import suppress

from msgspec import Struct

from storebench.inputs.credentials import redact

_TABLE = "/proc/self/mounts"
_FULL_TABLE = "/proc/self/mountinfo"


class Mount(Struct, frozen=True):
    filesystem: str | None = None
    options: tuple[str, ...] = ()

    @property
    def is_fuse(self) -> bool:
        return (self.filesystem or "").partition(".")[0] in ("fuse", "fuseblk")


class MountEntry(Struct, frozen=True):
    """All that the kernel says of a mount. Its source and options may hold secrets."""

    point: str
    source: str
    filesystem: str
    device_number: str
    own_options: list[str]
    filesystem_options: list[str]


def nearest_existing(path: str) -> str:
    """The path itself, or the folder in which it would be made."""
    path = os.path.realpath(path)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def mount_of(path: str, table: str = _TABLE) -> Mount:
    if not (row := _row_of(path, table)):
        return Mount()
    return Mount(_type(row[2]), tuple(row[3].split(",")))


def entry_of(path: str) -> MountEntry | None:
    if not (row := _row_of(path, _FULL_TABLE, point_column=4)):
        return None
    filesystem, source, options = row[row.index("-") + 1 :][:3]
    lists = (row[5].split(","), options.rstrip().split(","))
    return MountEntry(unescaped(row[4]), unescaped(source), _type(filesystem), row[2], *lists)


def source_of(path: str) -> str:
    """What is mounted there, such as a device or a server's export."""
    row = _row_of(path, _TABLE)
    return unescaped(row[0]) if row else ""


def point_of(path: str) -> str:
    row = _row_of(path, _TABLE)
    return unescaped(row[1]) if row else "/"


def twin_of(path: str, point: str, folder: str) -> str | None:
    """The file in `folder` with the size that `path` has, and the name that it has in `point`."""
    twin = os.path.join(folder, os.path.relpath(os.path.realpath(path), point))
    with suppress(OSError):
        return twin if os.path.getsize(twin) == os.path.getsize(path) else None
    return None


def backing_folder(path: str) -> str | None:
    """The folder that a FUSE mount names as its source, as bindfs does, if that exists here."""
    source = source_of(path) if mount_of(path).is_fuse else ""
    return source if os.path.isabs(source) and os.path.isdir(source) else None


def unescaped(field: str) -> str:
    """The kernel's tables write a space, and a few other characters, in octal."""
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _type(field: str) -> str:
    """FUSE takes any bytes as part of the type, which goes into results and messages."""
    return redact(os.fsencode(field).decode(errors="replace"))


def _row_of(path: str, table: str, point_column: int = 1) -> list[str]:
    folder = os.path.join(os.path.realpath(path), "")
    try:
        with open(table, "rb") as lines:
            rows = [os.fsdecode(line).split(" ") for line in lines]
    except OSError:
        return []
    found, longest = [], 0
    for row in rows:
        point = unescaped(row[point_column])
        # Of two mounts on one point, the later hides the earlier.
        if len(point) >= longest and folder.startswith(os.path.join(point, "")):
            found, longest = row, len(point)
    return found


def is_read_only(folder: str) -> bool:
    return os.path.isdir(folder) and not os.access(folder, os.W_OK)
