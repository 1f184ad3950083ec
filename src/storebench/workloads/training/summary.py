"""A training run in the official tool's summary.json and per-epoch stats."""

from statistics import fmean, pstdev
from typing import Any

from storebench.results.documents import Epoch, OfficialScores
from storebench.results.run import Run
from storebench.results.scoring.measures import known, rank_duration_s
from storebench.results.scoring.official import window_entry
from storebench.units import GIB, KIB
from storebench.workloads.training import epochs


def summary_keys(run: Run) -> dict[str, Any]:
    windows, parameters = run.windows("epoch"), run.spec.parameters
    cached = any(window.cache and window.cache.state == "cached" for window in windows)
    read_bytes = known(window.read_bytes for window in windows)
    per_host_gib = fmean(read_bytes) / len(run.hosts) / GIB if read_bytes and run.hosts else None
    keys: OfficialScores = {
        "metric": {} if run.failed else _metric(run),
        "num_files_train": run.fact("files") or parameters.get("dataset.num_files_train"),
        "num_files_eval": 0,
        "num_samples_per_file": run.fact("samples_per_file"),
        "epochs": len(windows),
        "data_size_per_host_GB": per_host_gib,
        "potential_caching": [int(cached)] * len(run.hosts),
    }
    return dict(keys)


def _metric(run: Run) -> dict[str, Any]:
    windows = run.windows("epoch")
    au = known(map(epochs.official_au_percent, windows))
    rates = known(epochs.official_samples_per_s(w, run.spec.edition) for w in windows)
    if not au or not rates:
        return {}
    metric = {
        "train_au_percentage": list(au),
        "train_au_mean_percentage": fmean(au),
        "train_au_stdev_percentage": pstdev(au),
        "train_au_meet_expectation": "success"
        if fmean(au) >= epochs.floor_percent(run)
        else "fail",
        "train_throughput_samples_per_second": list(rates),
        "train_throughput_mean_samples_per_second": fmean(rates),
        "train_throughput_stdev_samples_per_second": pstdev(rates),
    }
    if gib_per_s := known(epochs.official_gib_per_s(window, run) for window in windows):
        metric["train_io_mean_MB_per_second"] = fmean(gib_per_s) * KIB
        metric["train_io_stdev_MB_per_second"] = pstdev(gib_per_s) * KIB
    return metric


def epoch_stats(run: Run, rank: int) -> dict[str, Epoch]:
    stats: dict[str, Epoch] = {}
    for window in (window for phase in run.phases for window in phase.windows):
        times, duration_s = window_entry(window, rank), rank_duration_s(window, rank)
        if window.name == "epoch":
            # The official file gives a training duration as text, a checkpoint's as a number.
            times["duration"] = None if duration_s is None else f"{duration_s:.2f}"
            stats[str(len(stats) + 1)] = {
                "start": times["start"],
                "end": times["end"],
                "duration": times["duration"],
                "block1": times,
            }
        elif window.name == "checkpoint" and stats:
            size_gib = (window.written_bytes or 0) / GIB
            times["throughput"] = size_gib / duration_s if duration_s else None
            stats[str(len(stats))]["save_ckpt1"] = times
    return stats
