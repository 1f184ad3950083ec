"""A replay's rates, and how near it came to its source."""

from msgspec.structs import replace

from storebench.results.metrics import Metric
from storebench.results.run import JobWindow
from storebench.results.scoring import measures
from storebench.results.scoring.attempt import Attempt, Measurement
from storebench.rules.rule import Finding, rule, warned


def _total(window: JobWindow, prefix: str) -> float:
    return sum(sum(each) for name, each in window.values.items() if name.startswith(prefix))


def measure(attempt: Attempt) -> dict[str, Measurement]:
    passed = attempt.passed
    windows = measures.windows_of(passed, "replay")

    def totals(prefix: str) -> list[float]:
        return [_total(window, prefix) for window in windows]

    times_s = [window.duration_s for window in windows]
    done = [_total(w, "source_operations") - _total(w, "skipped_") for w in windows]
    measured: dict[str, Measurement] = {
        "operations_per_s": measures.rate(done, times_s),
        "elapsed_s": measures.mean(times_s),
        "elapsed_ratio": measures.rate(times_s, totals("source_s")),
        "operations_ratio": measures.rate(done, totals("source_operations")),
        "read_bytes_ratio": measures.rate(
            (window.read_bytes for window in windows), totals("source_read_bytes")
        ),
        "written_bytes_ratio": measures.rate(
            (window.written_bytes for window in windows), totals("source_written_bytes")
        ),
        "operations": measures.mean(done),
        **{name: measures.mean(totals(name)) for name in ("skipped", "emulated", "dropped_lines")},
    }
    for direction in ("read", "write"):
        measured[f"{direction}_gib_per_s"] = measures.gib_per_s(windows, direction)
    for kind in ("read", "write", "open", "fsync", "stat", "lateness"):
        measured[f"{kind}_p99_ms"] = measures.p99_ms(passed, "replay", kind)
    for name in sorted({name for window in windows for name in window.values}):
        if name.startswith(("skipped_", "emulated_")):
            metric = Metric(label=name.replace("_", " ").capitalize(), phase="replay")
            measured[name] = replace(measures.mean(totals(name)), metric=metric)
    return measured


@rule("trace-whole", is_evidence=True)
def trace_whole(attempt: Attempt) -> Finding | None:
    """A replay warns if its trace has unreadable lines, or lacks I/O that the tracer missed."""
    said = (text for part in attempt.parts for text in part.phase.facts.get("trace_warnings", ()))
    if not (warnings := list(dict.fromkeys(said))):
        return None
    return warned("; ".join(warnings[:3]), "The replay lacks that part of the job.")
