"""What the C module offers, for readers and type checkers."""

from typing import Any, Protocol

Timings = list[int]
"""For each request in turn, its nanoseconds and then its bytes."""

Sums = tuple[int, int, int, bytes, int]
"""The bytes read of a file, its outer and inner CRC, its ending, and the nanoseconds to sum it."""


class Ring(Protocol):
    ENGINE: object


class Compiled(Protocol):
    def load_pool(self, pool: bytes, /) -> None:
        """Set the 64 KiB from which every payload is made."""

    def fill(self, secret: bytes, buffer: memoryview, offset: int, /) -> None: ...

    def first_difference(self, secret: bytes, buffer: memoryview, offset: int, /) -> int | None:
        """The file offset of the first wrong byte. Bad data takes as long as good."""

    def rehearse(self, secret: bytes, buffer: memoryview, offset: int, /) -> object:
        """Another name for `first_difference`."""

    def crc32c(self, data: bytes | memoryview, start: int = 0, /) -> int: ...

    def crc32c_narrow(self, data: bytes | memoryview, start: int = 0, /) -> int:
        """The same, as a CPU without AVX-512 works it out. For tests."""

    def seal_run(self, run: memoryview, span_bytes: int, crc: int, mask: int, step: int, /) -> None:
        """Put a chained seal at the end of each span. `crc` and `mask` are the first one's."""

    def payload_crc(
        self, secret: bytes, data: memoryview, framing: int, offset: int, crc: int, is_zip: bool, /
    ) -> int:
        """The CRC-32C, or ZIP's CRC-32, of `framing` bytes and then untouched payload."""

    def lay_steps(
        self,
        buffer: memoryview,
        secret: bytes,
        offset: int,
        steps: list[tuple[bytes, int, int]],
        place: int,
        stop: int,
        cursor: tuple[int, int, int, int],
        key: int,
        key_step: int,
        /,
    ) -> tuple[int, int, tuple[int, int, int, int]]:
        """Go round a `FileStream`'s steps from `place` to `stop`, while they fit the buffer whole.

        The cursor is the bytes used and summed, the CRC, and the outer CRC or -1. Returns the next
        place, the number of spans that were sealed, and the cursor.
        """

    def jpeg_scan(self, data: memoryview, done: int, /) -> None:
        """Turn payload into the part of a JPEG's scan that follows the first `done` bytes."""

    def count_buckets(self, times_ns: list[int], per_doubling: int, /) -> list[int]:
        """For each bucket of a histogram that holds any of the times, its number and its count."""

    def move_requests(
        self,
        buffer: memoryview,
        queue: object,
        spare: int,
        descriptor: int,
        way: int,
        secret: bytes,
        offset: int,
        end: int,
        request_bytes: int,
        crc: int,
        /,
    ) -> tuple[Timings, int, int, int, int, int, int]:
        """Make some of a stream's requests. With a queue, `spare` points to a buffer's address.

        Returns the requests, the address of the buffer that the stream now has, the next offset,
        the nanoseconds in which the storage waited for making or checking, the bytes checked, the
        CRC, and 0 or the fault at that offset. The address is 0 if the queue itself has failed.
        """

    def move_files(
        self,
        buffer: memoryview,
        files: list[tuple[str, int, bytes, int]],
        way: int,
        syncs: bool,
        /,
        *jpeg: bytes,
    ) -> tuple[tuple[Timings, ...], Timings, int, int, int]:
        """Open, write or read, sync and close some of `files`. See `storage.whole_files`.

        Returns the calls by kind, and an operation for each file that was done. Then come 0 or the
        fault of the next file, the kind of call that met it, and its offset.
        """

    def read_files(
        self, buffer: memoryview, root: str, files: list[tuple[str, int, int, int, int]], /
    ) -> tuple[Timings, Timings, Timings, list[Sums], int]:
        """Open, read, close and sum some of `files`, which are `storage.small_files.SmallFile`.

        Returns the opens, the reads, the closes, and the sums of the files that were read. The
        last value is 0, or the errno of the file after those.
        """

    def read_samples(
        self, buffer: memoryview, rows: Any, slots: Any, block_bytes: int, is_mapped: bool, /
    ) -> tuple[Timings, Timings, int]:
        """Read and verify a `SpanTable`'s rows, up to one that is not in `OpenFiles.table`.

        Returns the reads, the checks, and 0 or the fault of the row after those.
        """

    def new_flight(
        self, queue: object, buffer: memoryview, depth: int, block_bytes: int, /
    ) -> object:
        """The state of `read_queued`. Each read in flight has an equal part of the buffer."""

    def read_queued(
        self, flight: object, rows: Any, slots: Any, goal: int, /
    ) -> tuple[Timings, Timings, int, int, int, int, int, int, int]:
        """Like `read_samples`, but reads stay in flight. Rows are numbered as they are sent.

        It returns once all before `goal` are verified, or it needs a row or an open file. With no
        rows it waits for up to a millisecond. The values are the reads, the checks, the
        nanoseconds spent in the queue's calls, the count of rows ever sent, the first that is not
        verified, the room for more, whether any read outlasted its submission, and then 0 or a
        fault with its row's number. After a fault or an OSError only `land` is of use.
        """

    def land(self, flight: object, /) -> None:
        """Wait for the reads in flight. A further `read_queued` verifies and counts them."""

    def read_steps(
        self, buffer: memoryview, steps: list[Any], first: int, files: dict[int, Any], /
    ) -> tuple[Timings, int, int]:
        """Play a replay's reads from `first`, up to a pause or any other kind of step.

        `files` holds a descriptor and a payload's secret by file number. Returns the reads, the
        bytes verified, and 0 or the errno of the last read. That read is left in `buffer` for the
        caller to judge: one that fails, falls short or differs ends the run.
        """

    def new_queue(self, engine: object, depth: int, /) -> object:
        """`engine` is `Ring.ENGINE`, or None for Linux's older AIO. Raises OSError."""

    def read_together(
        self, queue: object, buffer: memoryview, files: bytes, places: list[Any], size: int, /
    ) -> tuple[Timings, int, int, int, int, int]:
        """Read and verify `size` bytes at each pair of a file's number and an offset, at once.

        `files` has a 64-bit descriptor and a payload's secret for each. Returns the reads, the
        nanoseconds of submitting and of checking, and the XOR of the pieces' first words. Then come
        -1 or the index of a faulty piece, and its count of bytes or negative errno. After an
        OSError the queue is of no use, and the kernel may still write to the buffer.
        """

    def copy_mapped(
        self, into: memoryview, address: int, pieces: int, stride_bytes: int, /
    ) -> bool:
        """The same as `storage.mapped_memory.copy`. It catches the SIGBUS of a failed page."""

    def check_mapped(
        self, secret: bytes, mapping: int, offset: int, size: int, pieces: int, stride: int, /
    ) -> tuple[bool, int, int | None]:
        """Fault in pieces of `size` bytes, then compare them with the payload where they lie.

        Returns whether every page came, the nanoseconds that took, and the first wrong offset.
        """
