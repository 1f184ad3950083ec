"""A trace's figures, for a terminal, as JSON and as a page."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping

from tabulate import tabulate

from storebench.inputs.utf8 import readable_json
from storebench.reports.html.canvas import Chart
from storebench.reports.html.charts import bars, lines
from storebench.reports.html.page import Card, Section, Tile, render_page
from storebench.reports.tables import Table
from storebench.reports.text import printable, wrapped
from storebench.reports.trace_notes import note_lines
from storebench.traces.distribution import Distribution
from storebench.traces.stats import TraceStats
from storebench.units import MIB, decimals, fitting_unit, plain

Show = Callable[[float], str]

LABELLED_BARS = 10
"""A chart of more bars has no room to name each."""


def render_json(stats: TraceStats, title: str) -> str:
    return readable_json(stats, indent=1) + "\n"


def render_table(stats: TraceStats, title: str) -> str:
    totals = Table((), [(tile.label, tile.value) for tile in _tiles(stats)])
    blocks = [printable(title)]
    for table in (totals, _pattern(stats), _spreads(stats), _operations(stats), _busiest(stats)):
        rows = [list(map(printable, row)) for row in table.rows]
        blocks.append(tabulate(rows, table.headings, "plain", disable_numparse=True))
    if notes := note_lines(stats.notes):
        blocks.append("\n".join(["Notes", *(x for note in notes for x in wrapped(note, "  - "))]))
    return "\n\n".join(blocks) + "\n"


def render_html(stats: TraceStats, title: str) -> str:
    step_s = stats.timeline.step_s
    moved = {"Read": stats.timeline.bytes_read, "Written": stats.timeline.bytes_written}
    peak = max((size for sizes in moved.values() for size in sizes), default=0) / (step_s or 1)
    factor, unit = fitting_unit(peak / MIB, "MiB/s")
    rates = {
        name: [(index * step_s, factor * size / step_s / MIB) for index, size in enumerate(sizes)]
        for name, sizes in moved.items()
    }
    activity = [
        lines("Data requested over time", rates, "Time (s)", unit),
        bars("Operations", _commonest(stats.operations), "Kind", "Count"),
    ]
    spreads = [_histogram(*entry) for entry in _distributions(stats)]
    sections = [
        Section("Notes", note_lines(stats.notes)),
        Section("Activity", charts=activity, tables=[_pattern(stats), _operations(stats)]),
        Section("Sizes and times", charts=spreads, tables=[_spreads(stats)]),
        Section("Busiest files", tables=[_busiest(stats)]),
    ]
    return render_page("I/O trace", [Card(title=title, tiles=_tiles(stats), sections=sections)])


FORMATS = {"table": render_table, "json": render_json, "html": render_html}


def _tiles(stats: TraceStats) -> list[Tile]:
    return [
        Tile("Reads", f"{stats.reads:,}"),
        Tile("Data read", _size(stats.bytes_read)),
        Tile("Writes", f"{stats.writes:,}"),
        Tile("Data written", _size(stats.bytes_written)),
        Tile("Files", f"{stats.files:,}"),
        Tile("Span", _time(stats.span_s * 1e9)),
    ]


def _pattern(stats: TraceStats) -> Table:
    calls, reuse = stats.concurrency, stats.reuse
    rows = [
        ("Sequential reads", _percent(stats.sequential_read_share)),
        ("Sequential writes", _percent(stats.sequential_write_share)),
        ("Metadata, of all calls", _percent(stats.metadata_share)),
        ("Metadata, of the time in calls", _percent(stats.metadata_time_share)),
        ("Processes", f"{calls.processes:,}"),
        ("Threads", f"{calls.threads:,}"),
        ("Calls in flight, peak", f"{calls.peak_calls:,}"),
        (
            "Calls in flight, mean while busy",
            f"{calls.mean_calls:.2f}" if calls.mean_calls else "-",
        ),
        ("Bytes read again, at least", _percent(reuse.reread_share)),
        ("Files read again, at least", f"{reuse.files_read_again:,} of {reuse.files_read:,}"),
    ]
    return Table(("Pattern", "Value"), rows)


def _distributions(stats: TraceStats) -> list[tuple[str, Distribution, Show]]:
    every: list[tuple[str, Distribution, Show]] = [
        ("Read size", stats.read_size_bytes, _size),
        ("Write size", stats.write_size_bytes, _size),
        ("File size", stats.file_size_bytes, _size),
        ("Think time", stats.think_time_ns, _time),
        ("Compute span", stats.compute_time_ns, _time),
    ]
    return [entry for entry in every if entry[1].count]


def _spreads(stats: TraceStats) -> Table:
    rows = [
        (name, f"{d.count:,}", *(show(v or 0) for v in figures))
        for name, d, show in _distributions(stats)
        for figures in [(d.min, d.p50, d.p95, d.p99, d.max, d.total)]
    ]
    return Table(("", "Count", "Least", "P50", "P95", "P99", "Most", "Total"), rows)


def _operations(stats: TraceStats) -> Table:
    return Table(("Operation", "Count"), [(k, f"{n:,}") for k, n in stats.operations.items()])


def _busiest(stats: TraceStats) -> Table:
    rows = [(_size(f.bytes_read), _size(f.bytes_written), f.path) for f in stats.busiest_files]
    return Table(("Read", "Written", "File"), rows)


def _histogram(name: str, spread: Distribution, show: Show) -> Chart:
    counts = dict(spread.histogram)
    powers = range(min(counts).bit_length(), max(counts).bit_length() + 1)
    bounds = [1 << power >> 1 for power in powers]
    width = math.ceil(len(bounds) / LABELLED_BARS)
    bins = [bounds[start : start + width] for start in range(0, len(bounds), width)]
    values = [
        (re.sub(r"\.\d+| ", "", show(some[0])), sum(counts.get(bound, 0) for bound in some))
        for some in bins
    ]
    return bars(name, values, "From this value up to the next", "Count")


def _commonest(operations: Mapping[str, int]) -> list[tuple[str, int]]:
    counts = Counter(operations).most_common()
    if len(counts) <= LABELLED_BARS:
        return counts
    named, rest = counts[: LABELLED_BARS - 1], counts[LABELLED_BARS - 1 :]
    return [*named, ("others", sum(count for _, count in rest))]


def _size(size_bytes: float) -> str:
    return _scaled(size_bytes, 1024, ("B", "KiB", "MiB", "GiB", "TiB", "PiB"))


def _time(time_ns: float) -> str:
    return _scaled(time_ns, 1000, ("ns", "µs", "ms", "s"))


def _scaled(value: float, base: int, units: tuple[str, ...]) -> str:
    power = sum(value >= base**exponent for exponent in range(1, len(units)))
    value /= base**power
    return f"{value:.0f} {units[power]}" if value >= 100 else f"{plain(value, 3)} {units[power]}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{decimals(100 * share, 1)}%"
