"""The pipeline: each stage is scored as in its own suite, once for each mode that it ran in."""

from collections.abc import Sequence

from msgspec.structs import replace

from storebench.results.modes import block_of, busy_intervals, window_name
from storebench.results.run import JobWindow, PhaseRecord, Run
from storebench.results.scoring import measures
from storebench.results.scoring.attempt import Attempt, Measurement
from storebench.workloads.inference.coldstart import scoring as cold_start
from storebench.workloads.inference.kv import scoring as kv_cache
from storebench.workloads.ingestion.scoring import measure_phases
from storebench.workloads.pipeline.stages import ALONE, INGESTING, SAVING, TOGETHER
from storebench.workloads.training.epochs import au_percent

STAGES = ("ingest", "train", "checkpoint", "restore", "load", "serve")
"""The stages that run in both phases. Publishing the model only prepares for loading it."""


def as_scored(run: Run) -> Run:
    return cold_start.judged_by_host(run.with_windows(_staged))


def _staged(window: JobWindow) -> JobWindow:
    """A record of 0.1.0 has the mode and the stage only in the name."""
    mode, _, rest = window.name.partition(".")
    return replace(window, mode=mode, stage=rest.partition(".")[0])


def measure(attempt: Attempt) -> dict[str, Measurement]:
    phases = attempt.passed
    measured = {
        f"{name}_{mode}": figure
        for mode in (ALONE, SAVING, INGESTING, TOGETHER)
        for name, figure in _figures(phases, mode).items()
    }
    for mode in (SAVING, TOGETHER):
        au = measures.known(measured[f"au_percent_{each}"].value for each in (ALONE, mode))
        measured[f"au_points_lost_{mode}"] = Measurement(au[0] - au[1] if au else None)
    elapsed_s = {k: v for phase in phases for k, v in phase.facts.get("elapsed_s", {}).items()}
    each_s = measures.known(elapsed_s.get(stage) for stage in STAGES)
    measured["sequence_s"] = Measurement(sum(each_s) if each_s else None)
    measured["together_s"] = Measurement(elapsed_s.get("+".join(STAGES)))
    windows = [window for phase in phases for window in phase.windows]
    for mode, stages in ((SAVING, ["train"]), (INGESTING, ["serve"]), (TOGETHER, STAGES)):
        shares = measures.known(overlap_percent(windows, mode, stage) for stage in stages)
        measured[f"overlap_percent_{mode}"] = Measurement(min(shares, default=None))
    return measured


def overlap_percent(windows: Sequence[JobWindow], mode: str, stage: str) -> float | None:
    """The share of a stage's timed time in which another stage was being timed too."""
    own = [window for window in windows if (window.mode, window.stage) == (mode, stage)]
    others = [window for window in windows if window.stage != stage]
    own_s, others_s, either_s = (
        sum(end_s - start_s for start_s, end_s in busy_intervals(group))
        for group in (own, others, own + others)
    )
    return min(max(100 * (own_s + others_s - either_s) / own_s, 0), 100) if own_s else None


def _figures(phases: Sequence[PhaseRecord], mode: str) -> dict[str, Measurement]:
    seen = {stage: _as_in_own_suite(phases, mode, stage) for stage in STAGES}
    epochs, writes, reads = (
        measures.windows_of(seen[stage], name)
        for stage, name in (("train", "epoch"), ("checkpoint", "write"), ("restore", "read"))
    )
    return {
        "au_percent": measures.mean(map(au_percent, epochs)),
        "write_gib_per_s": measures.gib_per_s(writes, "write"),
        "restore_gib_per_s": measures.gib_per_s(reads, "read"),
        "load_s": cold_start.measure(seen["load"])["load_ready_s"],
        "files_per_s": measure_phases(seen["ingest"])["pack_files_per_s"],
        "kv_p99_ms": kv_cache.measure(seen["serve"])["kv_p99_ms"],
    }


def _as_in_own_suite(phases: Sequence[PhaseRecord], mode: str, stage: str) -> list[PhaseRecord]:
    """The phases with only that stage's windows, under their plain names."""
    prefix = window_name(mode, stage)
    return [
        replace(
            phase,
            windows=tuple(replace(w, name=block_of(w)) for w in windows),
            histograms={
                name.removeprefix(prefix): kinds
                for name, kinds in phase.histograms.items()
                if name.startswith(prefix)
            },
        )
        for phase in phases
        if (windows := [w for w in phase.windows if w.name.startswith(prefix)])
    ]
