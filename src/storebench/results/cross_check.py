"""Finds what a run with no inventory has lost, by what its records repeat of each other.

Each rank's record holds its part in the summary's phases, windows and counters.

These losses go unseen without an inventory, because no other record repeats them:

- A whole ruling of a user's workload, since a rule that returned None leaves the same record.
- Anything that is gone from every record, or a stage's setting in a pipeline run of one phase.
- A figure that a user's workload reported, or a pipeline stage's elapsed time.
- The mark that a run failed the gate, so that the run can then serve as a baseline.
- The mark that a search was finished, so that the search is then INCOMPLETE.
- Other facts, a rank's own tallies, the per-epoch entries, and the copies for the official tool.
"""

from collections.abc import Iterator, Sequence

from storebench.results.documents import Metadata, RankOutput, RankPhase, Summary
from storebench.results.inventory import ITEM, KeyPath
from storebench.results.records import Window
from storebench.results.run import UNFINISHED, JobWindow, PhaseRecord


def lost_from_metadata(metadata: Metadata, outputs: Sequence[RankOutput]) -> Iterator[KeyPath]:
    placed = {rank for host in metadata.hosts for rank in host.ranks or ()}
    names = [host.name for host in metadata.hosts]
    for output in (output for output in outputs if output.rank not in placed):
        within = (names.index(output.hostname), "ranks") if output.hostname in names else ()
        yield "hosts", *within, ITEM


def lost_from_summary(
    summary: Summary, metadata: Metadata | None, outputs: Sequence[RankOutput]
) -> Iterator[KeyPath]:
    phases = summary.phases
    has_failed = "failed" in (summary.status, metadata and metadata.status)
    if (has_failed and all(phase.status == "passed" for phase in phases)) or any(
        len(output.phases) > len(phases) for output in outputs
    ):
        yield "phases", ITEM
        return
    for place, phase in enumerate(phases):
        yield from (("phases", place, *path) for path in _lost_histograms(phase))
    for output in outputs:
        for place, phase, own in _finished(phases, output):
            lost = _lost_windows(phase, own, output.rank)
            yield from (("phases", place, *path) for path in lost)


def lost_from_rank(output: RankOutput, phases: Sequence[PhaseRecord]) -> Iterator[KeyPath]:
    """For a run that passed. The ranks' records of any other may lag behind its summary."""
    if len(output.phases) < len(phases):
        yield "phases", ITEM
    for place, phase, own in _finished(phases, output):
        if len(own.windows) < len(phase.windows):
            yield "phases", place, "windows", ITEM
        elif len(own.windows) == len(phase.windows):
            for number, (job, part) in enumerate(zip(phase.windows, own.windows, strict=True)):
                for name, by_rank in job.values.items():
                    is_due = len(by_rank) == len(job.rank_durations_s) > output.rank >= 0
                    if is_due and by_rank[output.rank] and name not in part.values:
                        yield "phases", place, "windows", number, "values", name


def _finished(
    phases: Sequence[PhaseRecord], output: RankOutput
) -> Iterator[tuple[int, PhaseRecord, RankPhase]]:
    for place, (phase, own) in enumerate(zip(phases, output.phases, strict=False)):
        if phase.name == own.name and phase.error != UNFINISHED:
            yield place, phase, own


def _lost_windows(phase: PhaseRecord, own: RankPhase, rank: int) -> Iterator[KeyPath]:
    if len(own.windows) > len(phase.windows):
        yield "windows", ITEM
    elif len(own.windows) == len(phase.windows):
        for number, (job, part) in enumerate(zip(phase.windows, own.windows, strict=True)):
            yield from (("windows", number, *path) for path in _lost_parts(job, part, rank))


def _lost_parts(job: JobWindow, part: Window, rank: int) -> Iterator[KeyPath]:
    yield from (("values", name) for name in part.values if name not in job.values)
    yield from (("requests", kind) for kind in part.requests if kind not in job.requests)
    timed = (kind for kind, tally in (part.requests | part.timings).items() if tally.latency)
    yield from (("latency", kind) for kind in timed if kind not in job.latency)
    yield from (("values", name, ITEM) for name, each in job.values.items() if len(each) <= rank)
    if len(job.rank_durations_s) <= rank:
        yield "rank_durations_s", ITEM


def _lost_histograms(phase: PhaseRecord) -> Iterator[KeyPath]:
    """A histogram counts every time that the windows of its name have counted."""
    due: dict[tuple[str, str], int] = {}
    for window in phase.windows:
        for kind, latency in window.latency.items():
            due[window.name, kind] = due.get((window.name, kind), 0) + latency.count
    for (name, kind), count in due.items():
        if name not in phase.histograms:
            yield "histograms", name
        elif kind not in phase.histograms[name]:
            yield "histograms", name, kind
        elif sum(phase.histograms[name][kind].values()) < count:
            yield "histograms", name, kind, ITEM
