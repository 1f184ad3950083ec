"""Writes and verifies raw files, each in one request. This is a stored format.

A file is payload, then the CRC-32C of that payload, started from a key for the seed and the index.
"""

from collections.abc import Sequence
from time import perf_counter_ns

from storebench.errors import StorageError
from storebench.storage import buffers
from storebench.storage.checksum import crc32c
from storebench.storage.payload import CHUNK_BYTES, Payload
from storebench.storage.small_files import SmallFiles
from storebench.storage.storage import Storage
from storebench.workloads.datasets.seals import span_key
from storebench.workloads.ingestion.raw import RawFiles

_FORMAT = "storebench-raw-file/1"
_SEAL_BYTES = 4


class RawIo:
    """Holds the largest file's buffer, so each thread needs its own."""

    def __init__(self, storage: Storage, files: RawFiles, seed: str) -> None:
        self._storage, self._files, self._seed = storage, files, seed
        self._key = crc32c(f"{_FORMAT} {seed}".encode())
        self._buffer = buffers.take(files.largest_bytes + CHUNK_BYTES + storage.alignment_bytes)
        buffers.touch(self._buffer[: files.largest_bytes])
        self._small = SmallFiles(storage, self._buffer)

    def write(self, indexes: Sequence[int], sync: bool) -> None:
        if not (whole := self._storage._whole_files()):
            for index in indexes:
                self._write_one(index, sync)
            return
        name, size_bytes, seed = self._files.name, self._files.size_bytes, self._seed
        files = [
            (name(n), size_bytes(n), Payload(f"{seed}/{n}").secret, span_key(self._key, n, 0))
            for n in indexes
        ]
        whole.write_sealed(files, self._buffer, sync)

    def read(self, indexes: range) -> None:
        def check(place: int, crc: int, _: int, seal: bytes) -> None:
            if seal != crc.to_bytes(_SEAL_BYTES, "little"):
                raise StorageError(
                    f"{self._storage.location}/{files[place][0]} is corrupted: it differs from "
                    "what was written. Check the storage's health, then land it again."
                )

        name, key = self._files.name, self._key
        files = [
            (name(n), size, span_key(key, n, 0), size - _SEAL_BYTES, size - _SEAL_BYTES)
            for n, size in zip(indexes, map(self._files.size_bytes, indexes), strict=True)
        ]
        self._small.read(files, check)

    def close(self) -> None:
        buffers.give_back(self._buffer)

    def _write_one(self, index: int, sync: bool) -> None:
        start_ns = perf_counter_ns()
        size_bytes, buffer = self._files.size_bytes(index), self._buffer
        # Whole chunks take one call to make.
        chunks = buffer[: size_bytes + -size_bytes % CHUNK_BYTES]
        Payload(f"{self._seed}/{index}").fill(chunks, 0)
        seal = size_bytes - _SEAL_BYTES
        crc = crc32c(buffer[:seal], span_key(self._key, index, 0))
        buffer[seal:size_bytes] = crc.to_bytes(_SEAL_BYTES, "little")
        payload_ns = perf_counter_ns() - start_ns
        self._storage._write(self._files.name(index), buffer[:size_bytes], sync, payload_ns)
