"""Live progress: one line that is redrawn on a terminal, and plain lines anywhere else."""

import os
import shutil
import sys
import time
from collections import deque
from contextlib import nullcontext

import pytest

from storebench.ranks.protocol import Beat
from storebench.results.run import JobWindow, counted_by, timed_s
from storebench.units import GIB, format_duration, format_size

REDRAW_INTERVAL_S = 0.25
PLAIN_INTERVAL_S = 5.0
RATE_SPAN_S = 5.0


def _rate(moved_bytes: int, duration_s: float) -> str:
    """In GiB/s, unless that would hide the figure."""
    rate = moved_bytes / duration_s
    return f"{rate / GIB:.2f} GiB/s" if rate >= GIB / 10 else f"{format_size(rate)}/s"


class Progress:
    def __init__(self, config: pytest.Config, label: str) -> None:
        self._config = config
        self._label = label
        self._beats: dict[int, Beat] = {}
        self._started_s = time.monotonic()
        self._history: deque[tuple[float, int]] = deque()
        self._next_s = 0.0
        self._on_terminal: bool | None = None

    def hear(self, beat: Beat) -> None:
        self._beats[beat.rank] = beat
        now_s = time.monotonic()
        if now_s < self._next_s:
            return
        moved_bytes = sum(beat.moved_bytes for beat in self._beats.values())
        if not moved_bytes:
            self._started_s = now_s
            self._history = deque([(now_s, 0)])
            self._next_s = now_s + REDRAW_INTERVAL_S
            return
        self._history.append((now_s, moved_bytes))
        while len(self._history) > 2 and now_s - self._history[1][0] >= RATE_SPAN_S:
            self._history.popleft()
        self._show(self._line(now_s, moved_bytes), last=False)
        self._next_s = now_s + (REDRAW_INTERVAL_S if self._on_terminal else PLAIN_INTERVAL_S)

    def close(self, windows: list[JobWindow]) -> None:
        duration_s = timed_s(windows)
        if duration_s and counted_by(windows) == "not measured":
            self._show(f"{duration_s:.2f} s timed, bytes not measured", last=True)
        elif duration_s:
            moved_bytes = sum((w.read_bytes or 0) + (w.written_bytes or 0) for w in windows)
            rate = _rate(moved_bytes, duration_s)
            self._show(f"{format_size(moved_bytes)} in {duration_s:.2f} s timed, {rate}", last=True)
        elif self._on_terminal:
            self._show("stopped", last=True)

    def _line(self, now_s: float, moved_bytes: int) -> str:
        then_s, then_bytes = self._history[0]
        parts = [format_size(moved_bytes)]
        if now_s > then_s:
            parts.append(_rate(moved_bytes - then_bytes, now_s - then_s))
        expected_bytes = sum(beat.expected_bytes for beat in self._beats.values())
        if expected_bytes >= moved_bytes:
            left_s = (now_s - self._started_s) * (expected_bytes - moved_bytes) / moved_bytes
            parts[0] = f"{moved_bytes / expected_bytes:.0%} of {format_size(expected_bytes)}"
            parts.append(f"{format_duration(left_s)} left")
        return ", ".join(parts)

    def _show(self, text: str, last: bool) -> None:
        plugins = self._config.pluginmanager
        reporter = plugins.get_plugin("terminalreporter")
        if reporter is None or hasattr(self._config, "workerinput"):
            return
        capture = plugins.get_plugin("capturemanager")
        line = f"{self._label}: {text}"
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            if self._on_terminal is None:
                self._on_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
                reporter.write("\n")
            if self._on_terminal:
                # Cut from the left: a line that wrapped could not be redrawn.
                shown = line if last else line[1 - shutil.get_terminal_size().columns :]
                sys.stdout.write(f"\r\x1b[K{shown}" + "\n" * last)
                sys.stdout.flush()
            else:
                reporter.write(f"{line}\n", flush=True)
