"""Turns a trace into each stream's steps. Every decision is made here, so ranks only act."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from storebench.errors import InputError
from storebench.traces.events import Event, shown
from storebench.workloads.replay import steps
from storebench.workloads.replay.reasons import Reason
from storebench.workloads.replay.settings import ReplaySettings
from storebench.workloads.replay.steps import Abilities, Piece, ReplayStep, folder_of, name_of
from storebench.workloads.replay.survey import CHANGES, FILL_BYTES, TraceSurvey, follow

SIDE = ".rewritten"
"""Ends the name of the file that takes the writes to one that cannot be changed in place."""
MAX_OPEN_FILES = 32
"""The most that one stream holds open for reading, since some traces have no closes."""
_PIECE_STEPS = 1024
_HELD_EVENTS = 200_000


class Compiler:
    def __init__(self, survey: TraceSurvey, settings: ReplaySettings, abilities: Abilities) -> None:
        self.remarks: Counter[str] = Counter()
        """The calls of one copy that were skipped or emulated, by reason."""
        self._survey, self._settings, self._can = survey, settings, abilities
        self._sizes = {each.number: each.size_bytes for each in survey.inputs()}
        self._known = dict(self._sizes)  # How far each file is payload with no hole.
        self._writing: dict[int, int] = {}  # The end of what each open writer has written.
        self._aside: set[int] = set()
        self._sides: dict[str, int] = {}  # The names that have a side file, and whose it is.
        self._nameless: dict[int, str] = {}
        self._reading: defaultdict[int, dict[int, str]] = defaultdict(dict)
        self._turns: dict[int, tuple[int, int, str]] = {}
        self._steps: list[ReplayStep] = []
        self._pause_ns = 0

    def pieces(self, events: Iterable[Event], scale: float) -> Iterator[Piece]:
        survey, speed = self._survey, self._settings.speed
        is_closed = self._settings.mode == "closed"
        held: defaultdict[int, list[ReplayStep]] = defaultdict(list)
        before_ns: dict[int, int] = {}
        for place, (event, path, target, number, follows) in enumerate(follow(events, scale, [])):
            stream = survey.streams[event.process, event.thread]
            self._steps = held[stream]
            if speed and not follows:
                last_ns = before_ns.get(stream, survey.start_ns)
                self._pause_ns = min(int(max(event.start_ns - last_ns, 0) / speed), 1 << 62)
                before_ns[stream] = max(last_ns, event.start_ns + event.duration_ns * is_closed)
            shared = []
            if path in survey.shared or target in survey.shared:
                shared = [survey.shared[name] for name in {path, target} if name in survey.shared]
            for turn in shared:
                self._wait(turn, event.operation, number, place)
            if survey.files[number].is_folder:
                if not follows:
                    self._on_folder(event.operation, path)
            elif not follows or number in self._sizes:
                self._on_file(event, path, target, number, stream, place)
            for turn in shared:
                self._emit(steps.DONE, turn)
            if self._pause_ns:
                self._emit(steps.PAUSE)
            if len(self._steps) >= _PIECE_STEPS:
                yield _piece(stream, held.pop(stream))
            if place % _HELD_EVENTS == _HELD_EVENTS - 1:
                yield from (_piece(stream, held.pop(stream)) for stream in list(held))
        yield from (_piece(*each) for each in held.items())

    def _emit(
        self, action: int, number: int = 0, offset: int = 0, size_bytes: int = 0, *names: str
    ) -> None:
        self._steps.append((action, self._pause_ns, number, offset, size_bytes, names))
        self._pause_ns = 0

    def _wait(self, turn: int, operation: str, number: int, place: int) -> None:
        """A run of reads may overlap, and so may a run of writes. All else takes turns."""
        kind = "alone" if operation in CHANGES else "read"
        if number not in self._sizes:
            kind = "alone"
        elif operation == "write" and number in self._writing and not self._can.whole_objects:
            kind = "write" if place < self._survey.files[number].last_write else "alone"
        uses, first, last_kind = self._turns.get(turn, (0, 0, "alone"))
        if kind == "alone" or kind != last_kind:
            first = uses
        self._turns[turn] = (uses + 1, first, kind)
        self._emit(steps.WAIT, turn, first)

    def _on_folder(self, operation: str, path: str) -> None:
        if operation == "list":
            self._emit(steps.LIST, 0, 0, 0, folder_of(path))
        elif operation == "stat":
            self._emit(steps.STAT, 0, 0, 0, folder_of(path))
        elif operation == "rename":
            self.remarks[Reason.EMULATED_FOLDER_RENAMES] += 1
        else:
            self.remarks[Reason.SKIPPED_FOLDER_CALLS] += 1

    def _on_file(
        self, event: Event, path: str, target: str, number: int, stream: int, place: int
    ) -> None:
        operation, file = event.operation, self._survey.files[number]
        is_new, path = number not in self._sizes, self._nameless.get(number, path)
        if is_new and file.last_write >= 0 and operation in ("create", "open", "write"):
            self._create(number, path)
        if operation == "stat":
            self._emit(steps.STAT, 0, 0, 0, name_of(path))
        elif operation == "close":
            self._close(number, stream)
        elif number not in self._sizes:
            raise _lost(event, "which it had removed or renamed")
        elif operation == "read":
            self._read(event, path, number, stream)
        elif operation == "write":
            self._write(event, path, number)
        elif operation == "open" and not is_new:
            self._open(path, number, stream)
        elif operation == "sync":
            self._sync(number, is_last=place > file.last_write)
        elif operation in ("remove", "rename"):
            self._move(number, path, target or self._waiting_name(number, place))
        elif operation not in ("create", "open"):
            self.remarks[Reason(f"skipped_{operation}_calls")] += 1
        self._let_go(number, place)

    def _create(self, number: int, path: str) -> None:
        file = self._survey.files[number]
        size_bytes = file.read_end if file.lacks_writes else 0
        if not self._can.whole_objects:
            size_bytes += -size_bytes % self._can.alignment_bytes
        self._sizes[number] = self._known[number] = self._writing[number] = size_bytes
        self._move_side(path, "")
        self._emit(steps.CREATE, number, 0, file.written_end, name_of(path))
        for offset in range(0, size_bytes, FILL_BYTES):
            self.remarks[Reason.EMULATED_WRITES_OF_UNSEEN_DATA] += 1
            self._emit(steps.WRITE, number, offset, min(FILL_BYTES, size_bytes - offset))

    def _waiting_name(self, number: int, place: int) -> str:
        """The name under which a removed file waits for its last use, if that is still to come."""
        file = self._survey.files[number]
        if place < file.last_nameless_use:
            self.remarks[Reason.EMULATED_REMOVALS_OF_OPEN_FILES] += 1
            self._nameless[number] = file.nameless_path(number)
        return self._nameless.get(number, "")

    def _let_go(self, number: int, place: int) -> None:
        file = self._survey.files[number]
        if place >= file.last_write and place >= file.last_sync:
            self._finish(number)
        if place == file.last_nameless_use and number in self._nameless:
            self._move(number, self._nameless.pop(number), "")

    def _sync(self, number: int, *, is_last: bool) -> None:
        if number not in self._writing:
            self.remarks[Reason.SKIPPED_SYNCS_OF_UNWRITTEN_FILES] += 1
        elif self._can.whole_objects and not is_last:
            self.remarks[Reason.SKIPPED_CALLS_ON_UNFINISHED_OBJECTS] += 1
        else:
            self._emit(steps.SYNC, number)

    def _move(self, number: int, path: str, target: str) -> None:
        if self._can.whole_objects:
            self._finish(number)
        names = map(name_of, (path, target) if target else (path,))
        self._emit(steps.RENAME if target else steps.REMOVE, 0, 0, 0, *names)
        if target != path:
            self._move_side(target, "")
            self._move_side(path, target)

    def _move_side(self, path: str, target: str) -> None:
        """A side file goes where its file goes."""
        if (number := self._sides.pop(path, None)) is None:
            return
        if self._can.whole_objects:
            self._finish(number)
        if target:
            self._sides[target] = number
            self._emit(steps.RENAME, 0, 0, 0, name_of(path) + SIDE, name_of(target) + SIDE)
        else:
            self._emit(steps.REMOVE, 0, 0, 0, name_of(path) + SIDE)

    def _finish(self, number: int) -> None:
        if self._writing.pop(number, None) is not None:
            self._emit(steps.FINISH, number)

    def _close(self, number: int, stream: int) -> None:
        if self._reading[stream].pop(number, None):
            self._emit(steps.CLOSE, number)

    def _open(self, path: str, number: int, stream: int) -> None:
        self._close(number, stream)
        if len(reading := self._reading[stream]) >= MAX_OPEN_FILES:
            self._close(next(iter(reading)), stream)
        reading[number] = path
        self._emit(steps.OPEN, number, 0, 0, name_of(path))

    def _read(self, event: Event, path: str, number: int, stream: int) -> None:
        offset, size_bytes = event.offset, event.size_bytes
        if self._can.whole_objects:
            if number in self._writing and number not in self._aside:
                self.remarks[Reason.SKIPPED_CALLS_ON_UNFINISHED_OBJECTS] += 1
                return
            if not size_bytes:
                self.remarks[Reason.SKIPPED_EMPTY_READS_OF_OBJECTS] += 1
                return
        if not size_bytes:
            offset -= offset % self._can.alignment_bytes
        elif offset + size_bytes > self._sizes[number]:
            if (size_bytes := self._sizes[number] - offset) <= 0:
                raise _lost(event, "past all that it had written there")
            self.remarks[Reason.EMULATED_READS_CUT_TO_WRITTEN_DATA] += 1
        if self._reading[stream].get(number) != path:
            self._open(path, number, stream)
        checked = (
            self._settings.verify and size_bytes and offset + size_bytes <= self._known[number]
        )
        self._emit(steps.CHECKED_READ if checked else steps.READ, number, offset, size_bytes)

    def _write(self, event: Event, path: str, number: int) -> None:
        if not event.size_bytes:
            self.remarks[Reason.SKIPPED_EMPTY_WRITES] += 1
            return
        if number not in self._writing:
            self._aside.add(number)
            self._sides[path] = number
            self._writing[number] = 0
            size_bytes = self._survey.files[number].written_end
            self._emit(steps.CREATE, number, 0, size_bytes, name_of(path) + SIDE)
        start, end, block = event.offset, event.offset + event.size_bytes, self._can.alignment_bytes
        remark = ""
        if self._can.whole_objects and start != self._writing[number]:
            start, remark = self._writing[number], Reason.EMULATED_WRITES_AS_APPENDS
            end = start + event.size_bytes
        elif not self._can.whole_objects and (start % block or end % block):
            start, end = start - start % block, end + -end % block
            remark = Reason.EMULATED_WRITES_AS_WHOLE_BLOCKS
        self._writing[number] = max(self._writing[number], end)
        if number in self._aside:
            remark = Reason.EMULATED_REWRITES_IN_A_SIDE_FILE
        else:
            self._sizes[number] = self._writing[number]
            if start <= self._known[number] < end:
                self._known[number] = end
        if remark:
            self.remarks[remark] += 1
        side = [SIDE] if number in self._aside else []
        self._emit(steps.WRITE, number, start, end - start, *side)


def _lost(event: Event, why: str) -> InputError:
    return InputError(
        f"The replay would lose a call: the trace has a {event.operation} of {shown(event.path)}, "
        f"{why}. Record the job again with every process that changes its files."
    )


def _piece(stream: int, some: list[ReplayStep]) -> Piece:
    return Piece(stream, zlib.compress(msgspec.msgpack.encode(some), 1))
