"""What each rank does to train: wait for a batch, compute, and meet the other ranks."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from time import perf_counter

from msgspec.structs import asdict, replace

from storebench.errors import InputError
from storebench.ranks import spinning
from storebench.ranks.rank import Rank
from storebench.results.records import Window
from storebench.results.spec import Spec
from storebench.results.spending import held_s
from storebench.storage.mapped import share_pages
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.names import namer
from storebench.workloads.datasets.samples import group_samples, has_survey
from storebench.workloads.training.compute import Compute
from storebench.workloads.training.loaders import loader_named
from storebench.workloads.training.loaders.protocol import Effort, Loader
from storebench.workloads.training.sample_order import SamplePlan
from storebench.workloads.training.saving import Saver
from storebench.workloads.training.settings import TrainingSettings
from storebench.workloads.training.shuffle import EpochPlan

READING = ("open", "map", "advise", "read", "retry", "unmap", "close")


def train(
    rank: Rank, spec: Spec, dataset: Dataset, files: int, seed: int, checkpoint_folder: str
) -> None:
    settings = spec.settings(TrainingSettings)
    samples_per_file = dataset.shape.samples_per_file
    steps = _epoch_steps(settings, files * samples_per_file, rank.count)
    saver = Saver(rank, settings, checkpoint_folder, steps)
    samples = settings.epochs * steps * settings.batch
    rank._expect_blocks("epoch", settings.epochs, least_s=steps * settings.compute_s)
    rank.expect(round(samples * _sample_bytes(dataset)) + saver.size_bytes)
    compute = Compute(rank, settings.compute_s)
    seeds = {"seed": str(seed), "random": rank.broadcast(os.urandom(16)).hex()}
    with closing(loader_named(settings.loader)(rank, spec, dataset)) as loader:
        for epoch in range(1, settings.epochs + 1):
            plan = _plan(settings, dataset, files, steps, rank, seeds, epoch)
            if rank.storage.keeps_data:
                _evict(rank, dataset, plan, settings.read_threads)
            _run_epoch(rank, loader, plan, compute, saver, epoch)
            if settings.reads_by_sample:
                loader.release()
                rank.barrier()  # A page that any rank still maps cannot be evicted.
            if saver.follows(epoch):
                saver.save(epoch, steps)
    saver.saves.wait()


def _plan(
    settings: TrainingSettings,
    dataset: Dataset,
    files: int,
    steps: int,
    rank: Rank,
    seeds: dict[str, str],
    epoch: int,
) -> EpochPlan:
    file_seed, order_seed = seeds.get(settings.file_shuffle), seeds.get(settings.sample_shuffle)
    plan = EpochPlan(
        files=files,
        samples_per_file=dataset.shape.samples_per_file,
        batch=settings.batch,
        steps=steps,
        rank=rank.index,
        ranks=rank.count,
        file_key=file_seed and f"files {file_seed} {epoch}",
        order_key=order_seed and f"order {order_seed} {epoch} {rank.index}",
    )
    if not settings.reads_by_sample:
        return plan
    return SamplePlan(
        **asdict(replace(plan, order_key=order_seed and f"samples {order_seed} {epoch}")),
        group_samples=group_samples(dataset.shape),
        surveys=has_survey(dataset),
    )


def _epoch_steps(settings: TrainingSettings, samples: int, ranks: int) -> int:
    full = samples // (settings.batch * ranks)
    if not full:
        raise InputError(
            f"The dataset's {samples} samples do not make one batch of {settings.batch} for each "
            f"of {ranks} ranks. Raise dataset.num_files_train, or use fewer ranks."
        )
    return min(full, settings.total_steps or full)


def _sample_bytes(dataset: Dataset) -> float:
    shape = dataset.shape
    if dataset.size_bytes is None:
        return shape.record_bytes
    return dataset.size_bytes / (shape.files * shape.samples_per_file)


def _evict(rank: Rank, dataset: Dataset, plan: EpochPlan, threads: int) -> None:
    """Evict the files to come, not the last epoch's: any rank of this host may have cached them."""
    storage, name_of = rank.storage.at(dataset.folder), namer(dataset)
    failed = threading.Event()

    def evict_share(thread: int) -> None:
        try:
            for file in plan.files_read(thread, threads):
                if failed.is_set():
                    return
                storage.evict(name_of(file))
        except BaseException:
            failed.set()
            raise

    # On network storage each eviction is a round trip.
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(evict_share, range(threads)))


def _run_epoch(
    rank: Rank, loader: Loader, plan: EpochPlan, compute: Compute, saver: Saver, epoch: int
) -> None:
    saving_steps = saver.steps_in(epoch)
    samples = 0
    compute_s = wait_s = barrier_s = checkpoint_s = 0.0
    with rank.timed("epoch", derive=lambda window: _split(effort, window)):
        began_s, spun_s = perf_counter(), spinning.spent.cpu_s
        loader.start(plan)
        for step in range(1, plan.steps + 1):
            samples += loader.next_batch()
            fed_s = perf_counter()
            if step > 1:  # The accelerator is already computing, so this costs it nothing.
                wait_s += fed_s - began_s
                rank.record_latency("step_wait", fed_s - began_s)
            loader.refill()
            thought_s, idle_s = compute.step(fed_s)
            rank._record_compute(thought_s)  # One span a step, though it may sleep twice.
            compute_s += thought_s
            if step == 1:  # Its barrier is the wait for the slowest rank's first batch.
                wait_s += idle_s
                rank.add("first_step_s", fed_s - began_s + thought_s)
                rank.add("first_compute_s", thought_s)
            else:
                barrier_s += idle_s
            saver.saves.check()
            if step in saving_steps:
                began_s = perf_counter()
                saver.save(epoch, step)
                rank.barrier()
                checkpoint_s += perf_counter() - began_s
            began_s = perf_counter()
        effort = loader.finish()
        if isinstance(plan, SamplePlan):
            share_pages(rank.storage, effort.spare_bytes)
            rank.add("spare_bytes", effort.spare_bytes)
        rank.add("steps", plan.steps)
        rank.add("samples", samples)
        rank.add("compute_s", compute_s)
        rank.add("nominal_compute_s", plan.steps * compute.step_s)
        # This CPU time is left out of `cpu_s`, and so of the tests for a client limit.
        rank.add("spin_cpu_s", spinning.spent.cpu_s - spun_s)
        rank.add("wait_s", wait_s)
        rank.add("barrier_s", barrier_s)
        rank.add("checkpoint_s", checkpoint_s)
        if saving_steps:
            rank.add("saves", len(saving_steps))


def _split(effort: Effort, window: Window) -> dict[str, float]:
    """The loader's busy time, inside and outside storage requests. Unseen time has no value."""
    storage_s = effort.storage_s
    if storage_s is None:
        storage_s = sum(time_s for kind, time_s in held_s(window).items() if kind in READING)
    if effort.busy_s is None:
        return {"storage_s": storage_s} if storage_s else {}
    return {"storage_s": storage_s, "client_s": max(effort.busy_s - storage_s, 0.0)}
