"""Notices files of the storage that are mapped into memory, where no call shows their use."""

import mmap
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple


class Mapped(NamedTuple):
    paths: frozenset[bytes]
    is_writable: bool
    made: int
    """How many mappings Python code has made so far, which may be gone again."""
    made_writable: int


class Mappings:
    def __init__(self) -> None:
        self.root = b"\0"
        self._made = memoryview(mmap.mmap(-1, 16)).cast("Q")  # Shared with forked children.

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "mmap.__new__":
                self._note(*arguments[:3])

        sys.addaudithook(hear)  # A bound method would make every `open` microseconds slower.

    def look(self, children: Iterable[int]) -> Mapped:
        paths: set[bytes] = set()
        programs: set[bytes] = set()
        is_writable = False
        for process in ("self", *children):
            with suppress(OSError), open(f"/proc/{process}/maps", "rb") as file:
                if self.root not in (text := file.read()):
                    continue
                for line in text.splitlines():
                    _, access, *_, path = line.split(maxsplit=5)
                    if path.startswith(self.root):
                        (programs if b"x" in access else paths).add(path)
                        is_writable |= access == b"rw-s"
        return Mapped(frozenset(paths - programs), is_writable, *self._made)

    def _note(self, descriptor: int, size_bytes: int, access: int) -> None:
        with suppress(OSError):  # An anonymous mapping has the descriptor -1.
            if os.readlink(b"/proc/self/fd/%d" % descriptor).startswith(self.root):
                self._made[0] += 1
                self._made[1] += access in (mmap.ACCESS_WRITE, mmap.ACCESS_DEFAULT)


@cache
def _of_process() -> Mappings:
    return Mappings()  # An audit hook cannot be removed.


def mappings_below(folder: str) -> Mappings:
    mappings = _of_process()
    mappings.root = os.fsencode(os.path.join(os.path.realpath(folder), ""))
    return mappings
