"""Each stage runs alone, and then against the others. Each is an MPI job of its own."""

from functools import partial

from storebench import Folders, Ranks
from storebench.workloads.pipeline.definition import WORKLOAD as WORKLOAD
from storebench.workloads.pipeline.jobs import Jobs, misfit, stage_settings
from storebench.workloads.pipeline.stages import ALONE, INGESTING, SAVING, TOGETHER


def test_sequence(ranks: Ranks, folders: Folders) -> None:
    spec, name = ranks.spec, f"pipeline-{ranks.spec.name}"
    with (
        folders.new(f"{name}-scratch") as scratch,
        folders.new(name, size_bytes=spec.parameters["sizing.storage_bytes"], seeded=True) as kept,
    ):
        kept.facts["stages"], jobs = stage_settings(spec), Jobs(spec, kept, scratch)
        for stage in ("ingest", "train", "checkpoint"):
            ranks.together(ALONE, jobs.of(stage))
        ranks.together(SAVING, jobs.of("train", "checkpoint"))
        for stage in ("restore", "publish", "load", "serve"):
            ranks.together(ALONE, jobs.of(stage))
        for call in jobs.confirmations():
            ranks.run(call.func, **call.keywords)


def test_together(ranks: Ranks, folders: Folders) -> None:
    name = f"pipeline-{ranks.spec.name}"
    kept = folders.find(name, misfit=partial(misfit, ranks.spec))
    with folders.new(f"{name}-scratch") as scratch:
        jobs = Jobs(ranks.spec, kept, scratch)
        ranks.together(INGESTING, jobs.of("serve", "ingest"))
        ranks.together(
            TOGETHER, jobs.of("ingest", "train", "checkpoint", "restore", "load", "serve")
        )
