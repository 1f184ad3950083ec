"""Where a rank is in its work, for the progress line. Only the heartbeat does any arithmetic."""

import time
from collections import Counter

from msgspec import Struct

from storebench.ranks.protocol import Stage


class Announcement(Struct, frozen=True):
    """Timed blocks of one name that are about to come."""

    noun: str
    count: int
    """0 if it is not known how many."""
    pause_s: float = 0.0
    """The pause between two blocks."""
    each_s: float | None = None
    """How long one takes, if a schedule sets the pace and not the storage."""
    least_s: float = 0.0
    """How long one takes at the least."""


class Course:
    def __init__(self) -> None:
        self._announced: dict[str, Announcement] = {}
        self._entered: Counter[str] = Counter()
        self._open: dict[tuple[str, int], float] = {}
        self._last = ("", 0.0)
        """The announced block that was left last, and when."""

    def announce(self, name: str, blocks: Announcement) -> None:
        if blocks.count:
            self._entered[name] = 0
        self._announced[name], self._last = blocks, ("", 0.0)

    def enter(self, name: str) -> tuple[str, int]:
        self._entered[name] += 1
        key = (name, self._entered[name])
        self._open[key] = time.monotonic()
        return key

    def leave(self, key: tuple[str, int]) -> None:
        if key[0] in self._announced:
            self._last = (key[0], time.monotonic())
        self._open.pop(key, None)

    def stage(self) -> Stage:
        now_s, blocks = time.monotonic(), self._open.copy()
        if not blocks:
            return self._between(now_s)
        (name, number), began_s = blocks.popitem()
        known = self._announced.get(name, Announcement(name, 0))
        to_come = max(known.count - number, 0)
        due_s = None
        if known.each_s is not None and now_s - began_s < known.each_s:
            due_s = (to_come + 1) * known.each_s - (now_s - began_s)
        return Stage(
            _numbered(known, number),
            paused_s=(number - 1) * known.pause_s,
            pauses_left_s=to_come * known.pause_s,
            least_left_s=to_come * known.least_s + max(known.least_s - (now_s - began_s), 0),
            due_s=due_s,
            is_open_ended=not known.count,
        )

    def _between(self, now_s: float) -> Stage:
        name, left_s = self._last
        known, number = self._announced.get(name), self._entered[name]
        if known is None or number >= known.count:
            return Stage("untimed work" if self._entered else "preparing")
        to_come, rested_s = known.count - number, min(now_s - left_s, known.pause_s)
        is_pause = rested_s < known.pause_s
        return Stage(
            f"{'pause after' if is_pause else 'after'} {_numbered(known, number)}",
            paused_s=(number - 1) * known.pause_s + rested_s,
            pauses_left_s=to_come * known.pause_s - rested_s,
            least_left_s=to_come * known.least_s,
            due_s=known.each_s and to_come * known.each_s,
        )


def _numbered(blocks: Announcement, number: int) -> str:
    if blocks.count > 1 and number <= blocks.count:
        return f"{blocks.noun} {number} of {blocks.count}"
    return f"{blocks.noun} {number}" if number > 1 else blocks.noun
