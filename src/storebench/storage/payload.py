"""The data that storebench writes: incompressible, never repeated, and cheap to make and check.

This is a stored format. A file is a run of chunks, and each chunk is one fixed random pool XOR
the chunk's own little-endian 8-byte key, repeated. SHAKE-128 gives the pool, and two words for
each seed. Chunk n's key is SplitMix64's mix of the first word plus n steps, XOR the second word.
"""

from functools import cache
from hashlib import shake_128
from typing import Protocol

from storebench import native

CHUNK_BYTES = 64 << 10
"""The pool stays in the CPU's cache. It is also the smallest row that numpy XORs where it lies."""

_FORMAT = b"storebench-payload/1"
POOL = shake_128(_FORMAT).digest(CHUNK_BYTES)


class _Engine(Protocol):
    def fill(self, secret: bytes, buffer: memoryview, offset: int, /) -> None: ...

    def first_difference(self, secret: bytes, buffer: memoryview, offset: int, /) -> int | None: ...

    def rehearse(self, secret: bytes, buffer: memoryview, offset: int, /) -> object: ...


class Payload:
    """An endless run of bytes that depends on the seed alone."""

    __slots__ = ("_engine", "secret")

    def __init__(self, seed: str) -> None:
        self.secret = shake_128(_FORMAT + b"\0" + seed.encode(errors="surrogatepass")).digest(16)
        self._engine = _engine()

    def fill(self, buffer: memoryview, offset: int) -> None:
        """Put the bytes that belong at `offset` into `buffer`."""
        self._engine.fill(self.secret, buffer, offset)

    def first_difference(self, buffer: memoryview, offset: int) -> int | None:
        """The file offset of the first wrong byte, or None. May overwrite `buffer`."""
        return self._engine.first_difference(self.secret, buffer, offset)

    def rehearse(self, buffer: memoryview, offset: int) -> None:
        """Do the work of checking good data, on a buffer that holds none."""
        self._engine.rehearse(self.secret, buffer, offset)


def shows_payload(data: bytes, offset: int) -> bool:
    """Whether this part of a file holds 16 bytes of payload in a row, of whatever seed.

    XORed with the pool, payload repeats every 8 bytes. Other data does so once in 2**64.
    """
    return any(bytes(8) in _less_pool_and_key(part, offset) for part in (data[:64], data))


def shows_moved_payload(data: bytes) -> bool:
    """The same for bytes whose offset is not known. It takes 24 in a row, at every eighth byte."""
    steps = _steps_of(data)
    return any(steps[at : at + 16] in _pool_steps() for at in range(0, len(steps) - 15, 8))


@cache
def _pool_steps() -> bytes:
    return _steps_of(POOL)


def _steps_of(data: bytes) -> bytes:
    """Each byte XOR the one 8 further on, which takes a chunk's key out."""
    number = int.from_bytes(data, "little")
    return (number ^ number >> 64).to_bytes(len(data), "little")[:-8]


def is_tiny_payload(data: bytes) -> bool:
    """The same for a whole file that is too short for that: 12 bytes or more, and then a seal."""
    return 16 <= len(data) < 20 and not any(_less_pool_and_key(data[:-4], 0))


def _less_pool_and_key(data: bytes, offset: int) -> bytes:
    start, size = offset % CHUNK_BYTES, len(data)
    pool = (POOL * -(-(start + size) // CHUNK_BYTES))[start : start + size]
    keys = int.from_bytes(data, "little") ^ int.from_bytes(pool, "little")
    return _steps_of(keys.to_bytes(size, "little"))


@cache
def _engine() -> _Engine:
    if native.compiled:
        native.compiled.load_pool(POOL)
        return native.compiled
    from storebench.storage import payload_numpy  # Not before it is needed: numpy is slow to load.

    return payload_numpy
