"""The figures of landing, listing and packing."""

from collections.abc import Sequence

from storebench.results.run import PhaseRecord
from storebench.results.scoring import measures
from storebench.results.scoring.attempt import Measurement

_LATENCIES = {
    "create": ("land", "open"),
    "fsync": ("land", "fsync"),
    "list": ("list", "list"),
    "stat": ("list", "stat"),
    "open": ("pack", "open"),
    "rename": ("pack", "rename"),
}
"""The window and the kind of request behind each metric."""


def measure_phases(passed: Sequence[PhaseRecord]) -> dict[str, Measurement]:
    land, listing, pack = (measures.windows_of(passed, name) for name in ("land", "list", "pack"))
    listing = [window for window in listing if window.total("files")]  # null:// lists nothing.
    measured = {
        f"{name}_files_per_s": measures.rate(
            (window.total("files") for window in windows), (window.duration_s for window in windows)
        )
        for name, windows in (("land", land), ("list", listing), ("pack", pack))
    }
    for name, (window_name, kind) in _LATENCIES.items():
        measured[f"{name}_p99_ms"] = measures.p99_ms(passed, window_name, kind)
    return measured | {
        "land_gib_per_s": measures.gib_per_s(land, "write"),
        "pack_read_gib_per_s": measures.gib_per_s(pack, "read"),
        "pack_write_gib_per_s": measures.gib_per_s(pack, "write"),
        "raw_files": measures.mean(window.total("files") for window in land),
        "raw_gib": measures.mean(measures.moved_gib(window, "write") for window in land),
        "output_ratio": measures.rate(
            (window.written_bytes for window in pack), (window.read_bytes for window in pack)
        ),
    }
