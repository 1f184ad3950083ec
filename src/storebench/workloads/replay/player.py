"""Plays one stream's steps against the storage."""

import os
import threading
from collections import Counter
from collections.abc import Iterable
from time import perf_counter_ns

from storebench import native
from storebench.ranks.rank import Rank
from storebench.storage import buffers
from storebench.storage.faults import corrupted, refused, wrong_size
from storebench.storage.files import Reader, Writer
from storebench.storage.payload import CHUNK_BYTES, Payload
from storebench.storage.posix_files import plain_descriptor
from storebench.storage.storage import Storage
from storebench.workloads.replay import steps
from storebench.workloads.replay.steps import CHECKED_READ, WRITE, ReplayStep, Seeds

_SHORTEST_SLEEP_NS = 1_000_000
"""Pauses are added up until they reach this, as a shorter sleep mostly measures the scheduler."""
_LONGEST_SLEEP_S = 0.5
"""A long pause is slept in parts, so that a stream soon sees that another has failed."""


class Copy:
    """What the streams of one copy share on a rank."""

    def __init__(self, storage: Storage, seeds: Seeds, index: int) -> None:
        self.storage, self.seeds, self.index = storage.at(str(index)), seeds, index
        self.writers: dict[int, Writer] = {}
        self.uses: Counter[int] = Counter()
        self.changed = threading.Condition()

    def payload(self, number: int, is_side: bool = False) -> Payload:
        return Payload(self.seeds.of(self.index, number, is_side))


class Player:
    def __init__(self, rank: Rank, copy: Copy, failed: threading.Event, on_schedule: bool) -> None:
        self._rank, self._copy, self._failed, self._on_schedule = rank, copy, failed, on_schedule
        self._meter, self._is_real = rank._meter, copy.storage.keeps_data
        self._readers: dict[int, Reader] = {}
        self._buffer = buffers.take(CHUNK_BYTES)
        self._number, self._is_side, self._payload = -1, False, Payload("")
        # On a schedule, each read's lateness has to be taken.
        self._compiled = None if on_schedule else native.compiled
        self._plain: dict[int, tuple[int, bytes]] = {}
        """The open files that the compiled loop may read, with their descriptors and secrets."""

    def play(self, pieces: Iterable[list[ReplayStep]], start_ns: int) -> None:
        try:
            self._play(pieces, start_ns)
        except BaseException:
            self._failed.set()
            raise
        finally:
            for reader in self._readers.values():
                reader.__exit__(None, None, None)
            buffers.give_back(self._buffer)

    def _play(self, pieces: Iterable[list[ReplayStep]], due_ns: int) -> None:
        """In a closed loop only pauses and the storage move `due_ns`, so our own work is free."""
        slack_ns = 0 if self._on_schedule else _SHORTEST_SLEEP_NS
        for piece in pieces:
            index = 0
            while index < len(piece):
                action, pause_ns, number, _, size_bytes, _ = step = piece[index]
                due_ns += pause_ns
                if pause_ns and due_ns - perf_counter_ns() > slack_ns:
                    self._sleep(due_ns, slack_ns)
                if self._failed.is_set():
                    return
                if action <= WRITE and size_bytes > len(self._buffer):
                    self._buffer = buffers.take(size_bytes)
                if self._on_schedule and action < steps.WAIT:
                    self._meter.record_timing("lateness", max(perf_counter_ns() - due_ns, 0))
                if action <= CHECKED_READ and number in self._plain:
                    played, busy_ns = self._read_run(piece, index)
                else:
                    played, busy_ns = 1, self._step(step)
                index += played
                if not self._on_schedule:
                    due_ns += busy_ns

    def _step(self, step: ReplayStep) -> int:
        """Returns the nanoseconds for which the storage, or another stream, held it up."""
        action, _, number, offset, size_bytes, names = step
        if action == WRITE:
            self._payload_of(number, bool(names)).fill(self._buffer[:size_bytes], offset)
        start_ns = perf_counter_ns()
        if action <= CHECKED_READ:
            reader = self._readers[number]
            try:  # Not `read_into`, which costs more and leaves out empty reads.
                count = reader._source.read(self._buffer[:size_bytes], offset)
            except OSError as error:
                raise refused("read", reader.path, error) from error
            self._meter.record("read", busy_ns := perf_counter_ns() - start_ns, count)
            return busy_ns + self._finish_read(action, number, offset, size_bytes, count)
        if action == WRITE:
            self._copy.writers[number].write(self._buffer[:size_bytes], offset)
        elif action == steps.WAIT:
            self._wait(number, offset)
        else:
            self._act(action, number, size_bytes, names)
        return perf_counter_ns() - start_ns

    def _read_run(self, piece: list[ReplayStep], first: int) -> tuple[int, int]:
        """Returns how many steps it played, and the nanoseconds that the storage took."""
        assert self._compiled
        timings, verified, error = self._compiled.read_steps(
            self._buffer, piece, first, self._plain
        )
        played = len(timings) // 2
        action, _, number, offset, size_bytes, _ = piece[first + played - 1]
        self._meter.record_many("read", timings[:-2] if error else timings)
        self._readers[number].verified_bytes += verified
        if error:
            raise refused("read", self._readers[number].path, OSError(error, os.strerror(error)))
        rest_ns = self._finish_read(action, number, offset, size_bytes, timings[-1])
        return played, sum(timings[::2]) + rest_ns

    def _finish_read(self, action: int, number: int, offset: int, wanted: int, count: int) -> int:
        """Fetch what a short read left out, and verify. Returns the nanoseconds of the fetch."""
        reader, data, busy_ns = self._readers[number], self._buffer[:wanted], 0
        if count < wanted:
            start_ns = perf_counter_ns()
            count += reader.read_into(data[count:], offset + count)
            busy_ns = perf_counter_ns() - start_ns
            if count < wanted:
                raise wrong_size(reader.path, offset + count, offset + wanted)
        if action == CHECKED_READ and self._is_real:
            if (wrong := self._payload_of(number).first_difference(data, offset)) is not None:
                raise corrupted(reader.path, wrong)
            reader.verified_bytes += wanted
        return busy_ns

    def _sleep(self, due_ns: int, slack_ns: int) -> None:
        while (left_ns := due_ns - perf_counter_ns()) > slack_ns and not self._failed.is_set():
            self._rank.think(min(left_ns / 1e9, _LONGEST_SLEEP_S))

    def _wait(self, turn: int, uses: int) -> None:
        with self._copy.changed:
            while self._copy.uses[turn] < uses and not self._failed.is_set():
                self._copy.changed.wait(_LONGEST_SLEEP_S)

    def _payload_of(self, number: int, is_side: bool = False) -> Payload:
        if number != self._number or is_side != self._is_side:
            self._number, self._is_side = number, is_side
            self._payload = self._copy.payload(number, is_side)
        return self._payload

    def _act(self, action: int, number: int, size_bytes: int, names: tuple[str, ...]) -> None:
        copy, storage = self._copy, self._copy.storage
        match action:
            case steps.OPEN:
                self._readers[number] = reader = storage.reader(names[0])
                if self._compiled and (descriptor := plain_descriptor(reader._source)) is not None:
                    self._plain[number] = descriptor, self._payload_of(number).secret
            case steps.CLOSE:
                self._plain.pop(number, None)
                self._readers.pop(number).__exit__(None, None, None)
            case steps.STAT:
                storage.exists(names[0])
            case steps.CREATE:
                copy.writers[number] = storage.writer(names[0], size_bytes)
            case steps.SYNC:
                copy.writers[number].sync()
            case steps.FINISH:
                copy.writers.pop(number).__exit__(None, None, None)
            case steps.LIST:
                storage.list(names[0])
            case steps.REMOVE:
                storage.remove(names[0])
            case steps.RENAME:
                storage.rename(*names)
            case steps.DONE:
                with copy.changed:
                    copy.uses[number] += 1
                    copy.changed.notify_all()
