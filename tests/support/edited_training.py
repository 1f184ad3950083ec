"""Edits to the records of a real training series, for cases too large or slow for a test."""

from msgspec.structs import replace

from edited_runs import renamed, timed, with_phase, with_spec
from storebench.results.records import CacheEvidence
from storebench.workloads.draft import Request
from storebench.workloads.training.definition import WORKLOAD as TRAINING

RUN_S, GAP_S = 600, 5


def with_facts(run, **facts):
    return with_phase(run, facts=run.phases[0].facts | facts)


def with_epochs(run, **changes):
    windows = run.phases[0].windows
    edited = (replace(w, **changes) if w.name == "epoch" else w for w in windows)
    return with_phase(run, windows=tuple(edited))


def at_au(run, au_percent, **counters):
    """Each rank takes 101 steps of 10 samples and 1 s, the first in 3 s, and waits for the rest."""
    duration_s, ranks = 3 + 100 * 100 / au_percent, run.spec.ranks
    each = {
        "steps": 101,
        "samples": 1010,
        "compute_s": 101,
        "nominal_compute_s": 101,
        "first_step_s": 3,
        "first_compute_s": 1,
        "wait_s": duration_s - 103,
        "barrier_s": 0,
        "checkpoint_s": 0,
        "storage_s": 90,
        "client_s": 10,
    } | counters
    return with_epochs(
        run,
        duration_s=duration_s,
        rank_durations_s=(duration_s,) * ranks,
        values={name: (value,) * ranks for name, value in each.items() if value is not None},
        client_limit=None,
        core_wait=None,
        cache=CacheEvidence(state="cold"),
    )


def in_turn(runs, start_s=0, label="run"):
    """The runs as separate commands, one closely after another."""
    origin, step_s = runs[0].started_at, RUN_S + GAP_S
    return [
        timed(
            renamed(run, f"{label}{i}"), origin, start_s + i * step_s, start_s + i * step_s + RUN_S
        )
        for i, run in enumerate(runs)
    ]


def at_full_size(real_runs, *, hosts=1, memory_gib=64, limit_gib=None, ranks=2, **options):
    """The real datagen and six runs, as if at full size on their own disk, at 95% AU."""
    clients = tuple(
        replace(
            real_runs[0].hosts[0],
            name=f"host{index}",
            ranks=tuple(range(index, ranks, hosts)),
            machine_id="",
            memory_bytes=memory_gib << 30,
            memory_limit_bytes=limit_gib and limit_gib << 30,
        )
        for index in range(hosts)
    )
    request = {"scale": 1.0, "storage": "/data", "results": "/results"}
    spec = TRAINING.resolve(Request(**request | options, ranks=ranks, hosts=clients))
    storage = replace(real_runs[0].storage, shares_results_filesystem=False, filesystem="xfs")
    files = spec.parameters["dataset.num_files_train"]
    runs = []
    for real in real_runs:
        run = replace(real, spec=spec, hosts=clients, storage=storage)
        run = at_au(with_facts(run, files=files, dataset_files=files), 95)
        if run.windows("epoch") and spec.parameters["workflow.checkpoint"]:
            saved = replace(real_runs[0].windows("datagen")[0], name="checkpoint")
            run = with_phase(run, windows=(*run.phases[0].windows, saved))
        runs.append(run)
    return in_turn(runs)


def as_probes(run, au_by_ranks, limit=16):
    probes = []
    for ranks, au_percent in au_by_ranks.items():
        probe = replace(run, spec=replace(run.spec, ranks=ranks))
        probes.append(with_facts(at_au(probe, au_percent), search="s1", search_limit=limit))
    probes[-1] = with_facts(probes[-1], search_done=True)
    return in_turn(probes, label="probe")


def with_real_samples(run):
    """As if the trial's samples were the model's own size."""
    size_bytes = run.spec.parameters["dataset.record_length_bytes"]
    return with_spec(run, parameters=run.spec.parameters | {"sizing.record_bytes": size_bytes})


def as_official(run, au_percent):
    """What the official tool's summary.json tells of a run."""
    values = {"official_au_percent": (au_percent,), "official_samples_per_s": (20.0,)}
    windows = tuple(type(w)(name="epoch", values=values) for w in run.windows("epoch"))
    run = with_phase(run, windows=windows, histograms={}, facts={}, data_id=None)
    return replace(run, tool="mlpstorage")
