"""Tells a job's pauses from the time that strace adds between its calls.

strace stops a program twice for each call. That adds some tens of microseconds to every gap, and on
busy cores a wait of milliseconds for the scheduler to some. Quick calls suffer those waits as often
as gaps do, so their durations show how many long gaps to expect from a job that never pauses.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import median

from msgspec import Struct

from storebench.traces.events import Event, Notes

USUAL_STOP_NS = 50_000
"""For a trace that has no calls close enough together to measure it."""
_LONGEST_STOP_NS = 200_000
_FEWEST_GAPS = 16
# A longer run of calls that are not kept is the job's other work, such as an import.
_LONGEST_UNKEPT_RUN = 8
_QUICK_READ_BYTES = 128 << 10
_LONGEST_STALL_NS = (1 << 27) - 1
# The longest waits are too rare for the calls to show how many to expect.
_LONG_STALL_SHARE = 0.05
# Where this share of quick calls is held up, gaps of this many times the usual are common too.
_BUSY_SHARE, _BUSY_STRETCH = 0.01, 8
_KEPT_PAUSES = 4096
_PAUSES_COMPARED = 32

Stream = tuple[int, int]


class Stops:
    """Measures strace's time for a call from a whole log, in which most calls follow at once."""

    def __init__(self) -> None:
        self._gaps_us: Counter[int] = Counter()
        self._ends_ns: dict[int, int] = {}
        self._runs: Counter[int] = Counter()
        self._kept: Counter[str] = Counter()
        self._unkept: Counter[str] = Counter()

    def add(self, task: int, start_ns: int, duration_ns: int, events: Sequence[Event]) -> None:
        if (end_ns := self._ends_ns.get(task)) is not None:
            self._gaps_us[min(max(start_ns - end_ns, 0), _LONGEST_STOP_NS) // 1000] += 1
        self._ends_ns[task] = start_ns + duration_ns
        if not events:
            self._runs[task] += 1
            return
        operation, run = events[0].operation, self._runs.pop(task, 0)
        self._kept[operation] += 1
        if 0 < run <= _LONGEST_UNKEPT_RUN:
            self._unkept[operation] += run

    @property
    def stop_ns(self) -> int | None:
        """The lower quartile of the gaps, unless that is too long to be strace's."""
        if (left := self._gaps_us.total()) < _FEWEST_GAPS:
            return None
        for gap_us in sorted(self._gaps_us):
            if (left := left - self._gaps_us[gap_us]) <= 0.75 * self._gaps_us.total():
                break
        return gap_us * 1000 if gap_us * 1000 < _LONGEST_STOP_NS else None

    def note(self, notes: Notes) -> None:
        if notes.stop_ns is None:
            notes.stop_ns = self.stop_ns
            notes.unkept_calls = {
                name: round(count / self._kept[name], 3) for name, count in self._unkept.items()
            }


def stop_ns_of(events: Iterable[Event], notes: Notes) -> int:
    """0 for a tracer that does not stop the program. `events` serve a trace that does not say."""
    if "strace" not in notes.source:
        return 0
    if notes.stop_ns is not None:
        return notes.stop_ns
    stops = Stops()
    for event in events:
        stops.add(event.thread, event.start_ns, event.duration_ns, ())
    return USUAL_STOP_NS if stops.stop_ns is None else stops.stop_ns


class Idle(Struct, frozen=True):
    """The time between readers' calls, summed over the readers."""

    job_s: float
    tracer_s: float
    """Left out as strace's, along with any pause of the job's that looks the same."""
    gaps: int


class _Place:
    """The gaps at one place in a reader's loop, such as between a close and the next open."""

    def __init__(self, overhead_ns: int) -> None:
        self.overhead_ns = overhead_ns
        self.count = 0
        self.long: Counter[int] = Counter()  # By the bits in their length.
        self.long_ns: Counter[int] = Counter()
        self.turns: Counter[Stream] = Counter()
        self.pauses: list[tuple[Stream, int, int]] = []

    def add(self, stream: Stream, gap_ns: int) -> None:
        self.count += 1
        self.turns[stream] += 1
        if gap_ns > 3 * self.overhead_ns:  # A shorter gap cannot be told from strace's time.
            self.long[gap_ns.bit_length()] += 1
            self.long_ns[gap_ns.bit_length()] += gap_ns - self.overhead_ns
            if len(self.pauses) < _KEPT_PAUSES:
                self.pauses.append((stream, self.turns[stream], gap_ns - self.overhead_ns))

    def job_ns(self, stalls: Counter[int], probes: int) -> float:
        """The gaps of each length count, unless waits for the scheduler explain their number."""
        total_ns, rate = 0, self.count / max(probes, 1)
        least_bits = self._least_bits(stalls, probes)
        long = {bits: count for bits, count in self.long.items() if bits >= least_bits}
        waits = {bits: count for bits, count in stalls.items() if bits >= least_bits - 1}
        if stalls and sum(long.values()) > 3 * rate * sum(waits.values()) + 8:
            # The job pauses here so often that the waits only add to it.
            long_ns = sum(self.long_ns[bits] for bits in long)
            waited_ns = rate * sum(0.75 * count * 2**bits for bits, count in waits.items())
            return max(long_ns - waited_ns, long_ns / 2)
        for bits, count in long.items():
            alike = sum(n for length, n in stalls.items() if length >= bits - 1)
            explained = 2 * rate * alike + 2 if alike else 0
            if bits <= _LONGEST_STALL_NS.bit_length():
                explained += _LONG_STALL_SHARE * rate * stalls.total()
            if count > explained:
                total_ns += self.long_ns[bits]
        return max(total_ns, self._regular_ns(least_bits)) if stalls else total_ns

    def _least_bits(self, stalls: Counter[int], probes: int) -> int:
        """Busy cores stretch many gaps a little, but only the job stretches most of them."""
        if stalls.total() <= _BUSY_SHARE * probes or 2 * self.long.total() > self.count:
            return 0
        return (_BUSY_STRETCH * self.overhead_ns).bit_length() + 1

    def _regular_ns(self, least_bits: int) -> float:
        """A pause after every so many calls is a step, even among as many waits of its length."""
        pauses = sorted(p for p in self.pauses if p[2].bit_length() >= least_bits)
        periods: defaultdict[int, list[int]] = defaultdict(list)
        for first, (stream, turn, _) in enumerate(pauses):
            for other, later, gap_ns in pauses[first + 1 : first + 1 + _PAUSES_COMPARED]:
                if other == stream:
                    periods[later - turn].append(gap_ns)
        sampled = self.count * len(self.pauses) / max(self.long.total(), 1)
        by_chance = len(pauses) ** 2 / max(sampled, 1)
        for period, gaps_ns in sorted(periods.items()):
            if len(gaps_ns) - by_chance >= max(0.7 * sampled / period, 5 * sqrt(by_chance), 6):
                return median(gaps_ns) * self.count / period
        return 0


class Gaps:
    def __init__(self, stop_ns: int, unkept_calls: dict[str, float]) -> None:
        self._stop_ns, self._unkept = stop_ns, unkept_calls
        self._places: dict[tuple[str, str, bool], _Place] = {}
        self._total_ns = self._count = 0
        self._probes: Counter[str] = Counter()
        self._stalls: defaultdict[str, Counter[int]] = defaultdict(Counter)

    def add(self, before: Event, event: Event) -> None:
        """Two calls of one stream that follow each other."""
        gap_ns = max(0, event.start_ns - before.start_ns - before.duration_ns)
        self._total_ns += gap_ns
        self._count += 1
        if not self._stop_ns:
            return
        operation = event.operation
        goes_on = event.path == before.path and event.offset == before.offset + before.size_bytes
        if (place := self._places.get(key := (before.operation, operation, goes_on))) is None:
            # A call that was not kept adds its gap, and a duration of about half that.
            stops = 1 + 1.5 * self._unkept.get(operation, 0)
            place = self._places[key] = _Place(int(stops * self._stop_ns))
        place.add((event.process, event.thread), gap_ns)
        if operation in ("read", "stat", "close") and event.size_bytes <= _QUICK_READ_BYTES:
            self._probes[operation] += 1
            if 3 * self._stop_ns < event.duration_ns < _LONGEST_STALL_NS:
                self._stalls[operation][event.duration_ns.bit_length()] += 1

    def idle(self) -> Idle:
        job_ns: float = self._total_ns
        if self._stop_ns:
            # Where calls are often slow, it is the storage that they wait for.
            quick = [name for name, n in self._probes.items() if self._stalls[name].total() < n / 4]
            stalls = sum((self._stalls[name] for name in quick), Counter[int]())
            probes = sum(self._probes[name] for name in quick)
            job_ns = sum(place.job_ns(stalls, probes) for place in self._places.values())
            job_ns = min(job_ns, self._total_ns)
        return Idle(job_ns / 1e9, (self._total_ns - job_ns) / 1e9, self._count)
