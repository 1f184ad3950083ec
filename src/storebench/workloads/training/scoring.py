"""Training: each figure is worked out for one run, and the score is the mean over measured runs."""

from collections.abc import Sequence

from msgspec.structs import replace

from storebench.results.metrics import Metric
from storebench.results.run import Curve, JobWindow, Run
from storebench.results.scoring import measures
from storebench.results.scoring.attempt import MEASURED, Attempt, Measurement
from storebench.rules.rule import is_judged_when_whole
from storebench.units import GIB, count_of
from storebench.workloads import searches
from storebench.workloads.saves.figures import measure_saves, save_headlines
from storebench.workloads.training import epochs
from storebench.workloads.training.epochs import floor_percent, holds_floor, total
from storebench.workloads.training.fetching import measure_fetching
from storebench.workloads.training.saving import AFTER_EPOCH, BETWEEN_STEPS
from storebench.workloads.training.series import DATAGEN, probes, runs_in
from storebench.workloads.training.trial import shrunken

CURVE_METRICS = ("au_percent", "samples_per_s", "read_gib_per_s", "needed_gib_per_s")
CURVE_LABELS = ("AU %", "Samples/s", "GiB/s", "Each needs GiB/s", "Holds floor")
LEAST_WHOLE_SHARE = 2 / 3
"""The share of the floor that the AU must reach with step 1 included. Below that, reading ahead
during step 1 hid the storage's pace."""
_TRIAL_RANKS = Metric(
    label="Most ranks in this trial", better="higher", headline=True, phase="train"
)
_AS_RELEASED = Metric(label="Count that 0.1.0 gave", better="higher", phase="train")


def measure(attempt: Attempt) -> dict[str, Measurement]:
    runs = () if attempt.failures else runs_in(attempt, MEASURED)
    each = [_run_figures(run) for run in runs]
    measured = {
        name: _over_runs([figures[name] for figures in each]) for name in _run_figures(attempt.lead)
    }
    phases = [phase for run in runs for phase in run.phases]
    for kind in ("step_wait", "read"):
        measured[f"{kind}_p99_ms"] = measures.p99_ms(phases, "epoch", kind)
    made = [w for run in runs_in(attempt, DATAGEN) if not run.failed for w in run.windows(DATAGEN)]
    size_bytes = attempt.lead.fact("dataset_bytes")
    if shrunken(attempt.spec) and runs and not probes(attempt):
        remark = "the AU is for shrunken data, not for real accelerators"
        measured["au_percent"] = replace(measured["au_percent"], remark=remark)
    measured |= save_headlines(measured)
    measured |= _counts(runs) | {
        "max_accelerators": _max_accelerators(attempt),
        **_trial_ranks(attempt),
        **measure_fetching(attempt, runs),
        "measured_runs": Measurement(len(runs)),
        "dataset_gib": Measurement(None if size_bytes is None else size_bytes / GIB),
        "datagen_gib_per_s": measures.gib_per_s(made, "write"),
    }
    headlines = ("au_percent", "samples_per_s", "read_gib_per_s")
    return measured | measures.stand_ins(measured, "_official", *headlines)


def _run_figures(run: Run) -> dict[str, Measurement]:
    windows, edition = () if run.failed else run.windows("epoch"), run.spec.edition
    slowest_s = [window.duration_s for window in windows]
    read_gib = [measures.moved_gib(window, "read") for window in windows]
    return {
        "au_percent": measures.mean(map(epochs.au_percent, windows)),
        "samples_per_s": measures.rate((total(w, "samples") for w in windows), slowest_s),
        "read_gib_per_s": measures.rate(read_gib, slowest_s),
        "au_percent_official": measures.mean(map(epochs.official_au_percent, windows)),
        "samples_per_s_official": measures.mean(
            epochs.official_samples_per_s(window, edition) for window in windows
        ),
        "read_gib_per_s_official": measures.mean(
            epochs.official_gib_per_s(window, run) for window in windows
        ),
        "needed_gib_per_s": measures.rate(
            read_gib, (total(window, "nominal_compute_s") for window in windows)
        ),
        "checkpoint_s": measures.mean(window.duration_s for window in run.windows(AFTER_EPOCH)),
        **_saves(run),
    }


def _saves(run: Run) -> dict[str, Measurement]:
    between_steps = bool(run.windows(BETWEEN_STEPS))
    windows = () if run.failed else [window for phase in run.phases for window in phase.windows]
    figures = measure_saves(windows, BETWEEN_STEPS if between_steps else AFTER_EPOCH)
    if between_steps or not (saving := [w for w in windows if "saves" in w.values]):
        return figures
    # These saves had no blocks of their own, and the steps stood still for the whole of each.
    each = measures.mean(max(w.values["checkpoint_s"]) / w.values["saves"][0] for w in saving)
    return figures | {"blocked_s": each, "durable_s": each}


def _over_runs(figures: Sequence[Measurement]) -> Measurement:
    value = measures.mean(figure.value for figure in figures).value
    by_epoch = tuple(sample for figure in figures for sample in figure.samples)
    return Measurement() if value is None else Measurement(value, by_epoch)


def _counts(runs: Sequence[Run]) -> dict[str, Measurement]:
    windows = [(run, window) for run in runs for window in run.windows("epoch")]
    counts = {
        "steps_per_epoch": (min(w.values.get("steps", ()), default=None) for _, w in windows),
        "samples_per_epoch": (total(window, "samples") for _, window in windows),
        "samples_left_over": (_left_over(run, window) for run, window in windows),
    }
    means = {name: measures.mean(values) for name, values in counts.items()}
    return {
        name: mean if mean.value is None else Measurement(round(mean.value), mean.samples)
        for name, mean in means.items()
    }


def _left_over(run: Run, epoch: JobWindow) -> float | None:
    files, each = run.fact("files"), run.fact("samples_per_file")
    delivered = total(epoch, "samples")
    return None if None in (files, each, delivered) else float(files * each - delivered)


def _max_accelerators(attempt: Attempt) -> Measurement:
    """What a search found, and the same in words."""
    tried, best = probes(attempt), attempt.lead
    if not tried:
        return Measurement()
    if attempt.failures or not searches.is_done(tried):
        return Measurement(remark="the search did not finish")
    ranks, floor = best.spec.ranks, f"the AU floor of {floor_percent(best):g}%"
    if why := doubt_of(best):
        remark = f"no count of accelerators: {why}"
        if is_judged_when_whole(attempt) and holds_floor(best):  # Keep what 0.1.0 reported.
            return Measurement(ranks, remark=remark, metric=_AS_RELEASED)
        return Measurement(remark=remark)
    who = count_of(ranks, "accelerator")
    if not holds_floor(best):
        return Measurement(remark=f"no count held {floor}, not even {who}")
    end = "; the search reached its limit there, so more may hold it"
    if above := [run.spec.ranks for run in tried if run.spec.ranks > ranks]:
        end = f", and {above[0]} did not"
    return Measurement(ranks, remark=f"{who} held {floor}{end}")


def _trial_ranks(attempt: Attempt) -> dict[str, Measurement]:
    """It says nothing of accelerators, but a gate can still compare two such searches."""
    best, is_done = attempt.lead, searches.is_done(probes(attempt)) and not attempt.failures
    if is_done and doubt_of(best) and holds_floor(best):
        return {"max_trial_ranks": Measurement(best.spec.ranks, metric=_TRIAL_RANKS)}
    return {}


def doubt_of(run: Run) -> str | None:
    """Why the run gives no count of real accelerators, even if its ranks held the floor."""
    if why := shrunken(run.spec):
        return why
    ranks = [rank for epoch in run.windows("epoch") for rank in epochs.rank_epochs(epoch)]
    least_s = LEAST_WHOLE_SHARE * floor_percent(run) / 100 * sum(r.duration_s for r in ranks)
    if holds_floor(run) and sum(rank.nominal_compute_s for rank in ranks) < least_s:
        return "step 1, which AU leaves out, did much of the reading (raise --sb-scale)"
    return None


def curve(attempt: Attempt) -> Curve | None:
    points = []
    for run in probes(attempt):
        figures = _run_figures(run)
        values = {name: figures[name].value for name in CURVE_METRICS}
        points.append({"accelerators": run.spec.ranks, **values, "holds_floor": holds_floor(run)})
    counted = "Ranks" if shrunken(attempt.spec) else "Accelerators"
    return Curve((counted, *CURVE_LABELS), tuple(points)) if points else None
