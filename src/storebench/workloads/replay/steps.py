"""What the controller sends to the ranks. It is never stored."""

from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct

READ, CHECKED_READ, WRITE, OPEN, CLOSE, CREATE, SYNC, FINISH = range(8)
STAT, LIST, REMOVE, RENAME, WAIT, DONE, PAUSE = range(8, 15)

ReplayStep = tuple[int, int, int, int, int, tuple[str, ...]]
"""The action, the pause before it in ns, the file's number, the offset, the size, and names.

For WAIT and DONE the number is a shared path's, and the offset is how many uses come first.
A WRITE has a name only if it goes to a side file.
"""


class Abilities(Struct, frozen=True):
    alignment_bytes: int = 1
    whole_objects: bool = False
    """Files are written from start to end, and cannot be read before that."""


class Group(Struct, frozen=True):
    """Streams that depend on each other, and so run on one rank."""

    streams: tuple[int, ...]
    weight: int


class Piece(Struct, frozen=True):
    stream: int
    packed: bytes
    """A list of steps, in MessagePack and then zlib."""


class Input(Struct, frozen=True, array_like=True):
    name: str
    number: int
    size_bytes: int


class LeftFile(Struct, frozen=True, array_like=True):
    name: str
    is_left: bool
    stream: int
    """One that used the name, and so says which rank did."""
    traced_path: str


@lru_cache(4096)
def folder_of(path: str) -> str:
    """Nothing of a recorded path is kept, so none can lead out of the storage."""
    return blake2b(path.encode(errors="backslashreplace"), digest_size=12).hexdigest()


def name_of(path: str) -> str:
    """Files that shared a folder still do."""
    return f"{folder_of(path.rpartition('/')[0])}/{folder_of(path)}"


class Seeds(Struct, frozen=True):
    """An input that stays as it was prepared keeps its seed. Other files are new in each replay."""

    prepared: str
    replayed: str = ""
    is_renewed: bytes = b""
    """A flag for each file's number. With none, every file is as it was prepared."""

    def of(self, copy: int, number: int, is_side: bool = False) -> str:
        """It leaves out the name, so a renamed file can still be checked."""
        if is_side:
            return f"{self.replayed}/{copy}/{number}/side"
        seed = self.replayed if self.is_renewed and self.is_renewed[number] else self.prepared
        return f"{seed}/{copy}/{number}"


def place(groups: list[Group], copies: int, ranks: int, rank: int) -> list[tuple[int, int]]:
    """The copies and streams of one rank. Groups are dealt out in turn, the heaviest first."""
    ordered = sorted(groups, key=lambda group: -group.weight)
    return [
        (turn % copies, stream)
        for turn in range(rank, len(ordered) * copies, ranks)
        for stream in ordered[turn // copies].streams
    ]
