"""A phase's line in pytest's output, which another thread can redraw while pytest captures."""

import os
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

import pytest

from storebench.reports.text import printable

SHORTEST_LABEL = 16
OUTCOME_COLUMNS = 9
"""For what pytest adds to the closing line: the test's outcome, and how far the session is."""
_ERASE = "\r\x1b[K"


def fitted(label: str, parts: Sequence[str], columns: int) -> str:
    """Fit the line to the terminal: shorten the label, then drop the amount, label and stage."""
    whole = "".join((label, *parts))
    columns -= sum(unicodedata.east_asian_width(each) in "WF" for each in whole)
    text = ", ".join(parts)
    if (room := columns - len(text) - 2) >= min(len(label), SHORTEST_LABEL):
        return f"{_cut(label, room)}: {text}"
    if len(parts) > 3:
        return fitted(label, [parts[0], *parts[2:]], columns)
    if len(text) <= columns:
        return text
    figures = ", ".join(parts[1:])
    if figures and (room := columns - len(figures) - 2) >= SHORTEST_LABEL // 2:
        return f"{_cut(parts[0], room)}, {figures}"
    return fitted("", parts[1:], columns).removeprefix(": ") if figures else _cut(text, columns)


def _cut(text: str, length: int) -> str:
    """In the middle, since a name begins a label and a count ends it."""
    if len(text) <= length:
        return text
    head = max(length - 3, 0) * 2 // 5
    return f"{text[:head]}...{text[len(text) - (length - 3 - head) :]}"[: max(length, 0)]


class StatusLine:
    def __init__(self, reporter: pytest.TerminalReporter, label: str) -> None:
        self._reporter, self._label = reporter, printable(label)
        with self._uncaptured():
            if reporter.config.get_terminal_writer().width_of_current_line:
                self._reporter.write("\n", flush=True)
            self._encoding = sys.stdout.encoding or "utf-8"
            self._descriptor: int | None = None
            with suppress(OSError, ValueError):  # Another program may have replaced the stream.
                self._descriptor = os.dup(sys.stdout.fileno())
        is_terminal = self._descriptor is not None and os.isatty(self._descriptor)
        self.is_live = is_terminal and os.environ.get("TERM") != "dumb"

    def show(self, parts: Sequence[str]) -> None:
        """Any thread may call this."""
        line = self._line(parts, 1)  # A line that wrapped could not be redrawn.
        self._write(_ERASE + line if self.is_live else f"{line}\n")

    def close(self, parts: Sequence[str]) -> None:
        line = self._line(parts, OUTCOME_COLUMNS)
        if not line.startswith(self._label[:2]):  # A line that stays must say whose it is.
            line = self._line(parts[-1:], OUTCOME_COLUMNS)
        self._write(_ERASE * self.is_live)
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
        with self._uncaptured(), suppress(OSError):
            self._reporter.write(f"{line} ", flush=True)

    def _line(self, parts: Sequence[str], spare_columns: int) -> str:
        parts = list(map(printable, parts))
        if self.is_live and self._descriptor is not None:
            with suppress(OSError):  # The terminal has hung up.
                columns = os.get_terminal_size(self._descriptor).columns or 80
                return fitted(self._label, parts, columns - spare_columns)
        return f"{self._label}: {', '.join(parts)}"

    def _write(self, text: str) -> None:
        if self._descriptor is not None:
            with suppress(OSError):  # A run goes on when nobody reads its output.
                os.write(self._descriptor, text.encode(self._encoding, "replace"))

    @contextmanager
    def _uncaptured(self) -> Iterator[None]:
        capture = self._reporter.config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            yield
