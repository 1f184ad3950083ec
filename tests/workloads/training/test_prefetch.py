from concurrent.futures import ThreadPoolExecutor, wait
from itertools import accumulate, chain, count, repeat

import pytest

from storebench.errors import StorageError
from storebench.workloads.training.loaders import prefetch as module
from storebench.workloads.training.loaders import run_length
from storebench.workloads.training.loaders.prefetch import Prefetch, prefetch_batches
from storebench.workloads.training.shuffle import EpochPlan


def prefetch_of(batches, per_file=1, threads=1):
    plan = EpochPlan(files=20, samples_per_file=per_file, batch=2, steps=10, rank=0, ranks=1)
    return Prefetch(plan, batches, threads, run_length.RunLength())


def is_blocked(future):
    return not wait([future], timeout=0.05).done


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor(1)
    yield pool
    pool.shutdown(wait=False)


@pytest.mark.parametrize(("prefetch", "threads", "batches"), [(2, 4, 4), (5, 4, 8), (0, 3, 6)])
def test_the_depth_is_that_of_pytorchs_workers(prefetch, threads, batches):
    assert prefetch_batches(prefetch, threads) == batches


def test_readers_wait_until_a_step_makes_room(pool):
    prefetch = prefetch_of(batches=2)
    parts = chain.from_iterable(prefetch.whole_parts())
    assert [next(parts).file for _ in range(4)] == [0, 1, 2, 3]
    fifth = pool.submit(next, parts)
    assert is_blocked(fifth)
    assert prefetch.take_batch() == 2
    prefetch.refill()
    assert fifth.result(10).file == 4


def test_a_reader_of_a_long_file_waits_too_and_can_be_stopped(pool):
    prefetch = prefetch_of(batches=2, per_file=100)
    assert prefetch.deliver(3)
    fourth = pool.submit(prefetch.deliver, 1)
    assert is_blocked(fourth)
    prefetch.stop()
    assert fourth.result(10) is False


def test_one_slow_file_holds_up_its_batch(pool):
    prefetch = prefetch_of(batches=4, threads=2)
    slow, fast = prefetch.whole_parts(), chain.from_iterable(prefetch.whole_parts())
    next(slow)
    for _ in range(5):
        next(fast)
    batch = pool.submit(prefetch.take_batch)
    assert is_blocked(batch)
    next(slow)
    assert batch.result(10) == 2


def test_an_error_overtakes_the_batches_that_are_ready():
    prefetch = prefetch_of(batches=4, per_file=100, threads=2)
    prefetch.deliver(4)
    prefetch.leave(StorageError("damaged"))
    with pytest.raises(StorageError, match="damaged"):
        prefetch.take_batch()
    assert prefetch.next_part() is None


def test_files_that_end_early_are_an_error_not_a_hang():
    prefetch = prefetch_of(batches=4, per_file=100)
    prefetch.deliver(1)
    prefetch.leave(None)
    with pytest.raises(StorageError, match="ended after 1 samples"):
        prefetch.take_batch()


def run_lengths(monkeypatch, durations_s, batches=1000, threads=1, cores=()):
    """The runs that one reader takes, if each lasts as long and keeps as many cores busy as given.

    A second passes between runs, so that each has a look of its own at the CPU time.
    """
    clock = chain.from_iterable((0, duration_s) for duration_s in [*durations_s, 0])
    monkeypatch.setattr(module, "perf_counter", clock.__next__)
    monkeypatch.setattr(run_length, "perf_counter", count().__next__)
    cpu_s = accumulate(chain([0], cores, repeat(1)), initial=0)
    monkeypatch.setattr(run_length, "work_cpu_s", cpu_s.__next__)
    plan = EpochPlan(files=2000, samples_per_file=1, batch=2, steps=1000, rank=0, ranks=1)
    runs = Prefetch(plan, batches, threads, run_length.RunLength()).whole_parts()
    taken = [next(runs) for _ in range(len(durations_s) + 1)]
    assert all(part.file == file for part, file in zip(chain(*taken), count()))
    return [len(run) for run in taken]


def test_runs_grow_while_files_are_quick_and_end_when_they_turn_slow(monkeypatch):
    assert run_lengths(monkeypatch, [1e-5] * 6 + [1, 1]) == [1, 2, 4, 8, 16, 32, 32, 1, 1]


def test_slow_files_are_taken_one_at_a_time(monkeypatch):
    assert run_lengths(monkeypatch, [2.6e-3] * 3) == [1, 1, 1, 1]


def test_a_rank_with_cpu_time_to_spare_takes_even_quick_files_one_at_a_time(monkeypatch):
    cores = [0.1, 0.7, 1, 2, 0.7]
    assert run_lengths(monkeypatch, [1e-5] * 5, cores=cores) == [1, 1, 1, 2, 4, 1]


@pytest.mark.parametrize(("cpu_s", "length"), [(0.1, 1), (1, 2)])
def test_an_epoch_begins_as_busy_as_the_last_one_ended(monkeypatch, cpu_s, length):
    monkeypatch.setattr(run_length, "perf_counter", iter([0, 1, 50, 50]).__next__)
    monkeypatch.setattr(run_length, "work_cpu_s", iter([0, cpu_s, cpu_s]).__next__)
    lengths = run_length.RunLength()
    lengths.after(1, 1e-5)
    lengths.begin_epoch(8)
    assert lengths.after(1, 1e-5) == length


def test_a_run_may_be_too_quick_for_the_clock(monkeypatch):
    assert run_lengths(monkeypatch, [0, 0]) == [1, 2, 4]


def test_runs_leave_room_for_every_reader_and_end_at_the_depth(monkeypatch):
    assert run_lengths(monkeypatch, [1e-5] * 5, batches=8, threads=2) == [1, 2, 4, 4, 4, 1]
