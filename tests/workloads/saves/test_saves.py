"""One real rank, in this process, on a real folder."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from storebench.errors import StorageError
from storebench.ranks.protocol import Timed
from storebench.ranks.rank import Activity, Rank
from storebench.results.combine import combine
from storebench.results.run import JobWindow
from storebench.results.spending import UPKEEP_S
from storebench.storage import lanes
from storebench.storage.posix import PosixBackend
from storebench.units import MIB
from storebench.workloads.saves import staging
from storebench.workloads.saves.figures import LEAD_S, STAGE_S, WAIT_S, measure_saves
from storebench.workloads.saves.policy import SavePolicy
from storebench.workloads.saves.saves import Contents, Saves


class Job:
    def __init__(self, folder, before_write=lambda: None, after_write=lambda: None, **policy):
        alone = SimpleNamespace(
            rank=0, size=1, barrier=lambda *_: None, meet=lambda *_: None, spans_hosts=False
        )
        self.events = []
        self.rank = Rank(Activity(alone), PosixBackend(str(folder)), "", self.events.append)

        def write(name):
            before_write()
            self.rank.storage.write_payload(f"{name}/state", 5000, seed="s")
            after_write()

        contents = Contents(share_bytes=5000, write=write, names=lambda _: ["state"])
        self.saves = Saves(self.rank, self.rank.storage, SavePolicy(**policy), contents)

    def windows(self):
        return [combine({0: e.window}, []) for e in self.events if isinstance(e, Timed)]


@pytest.fixture(autouse=True)
def threads_are_followed_as_on_a_rank(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", threading.Thread.start)
    monkeypatch.setattr(ThreadPoolExecutor, "submit", ThreadPoolExecutor.submit)
    lanes.follow_threads.__wrapped__(lambda: None)


def folders(path):
    return sorted(each.name for each in path.iterdir())


@pytest.mark.parametrize("is_async", [False, True])
def test_the_oldest_goes_only_after_the_commit_of_the_newest(tmp_path, is_async):
    seen = []
    job = Job(
        tmp_path,
        after_write=lambda: seen.append(folders(tmp_path)),
        is_async=is_async,
        keep=1,
        commit="rename",
    )
    for name in "abc":
        job.saves.save(name)
    job.saves.wait()
    assert seen == [["a.storebench-tmp"], ["a", "b.storebench-tmp"], ["b", "c.storebench-tmp"]]
    assert folders(tmp_path) == ["c"]
    job.rank.storage.read_payload("c/state", 5000, seed="s")
    upkeep = [window for window in job.windows() if window.name != "write"]
    assert [list(w.requests) for w in upkeep] == [["rename"], *[["rename"], ["remove"]] * 2]
    assert not any(window.client_limit for window in upkeep)


def test_a_deletion_leaves_a_file_that_someone_else_put_there(tmp_path):
    job = Job(tmp_path, keep=1)
    job.saves.save("a")
    (tmp_path / "a/notes").write_text("mine")
    job.saves.save("b")
    assert folders(tmp_path / "a") == ["notes"]


def test_a_background_save_outlasts_a_block_and_the_next_one_waits_for_it(tmp_path):
    may_write = threading.Event()
    job = Job(tmp_path, may_write.wait, is_async=True)
    with job.rank.timed("epoch"):
        job.saves.save("a")
    assert folders(tmp_path) == []
    threading.Timer(0.05, may_write.set).start()
    with job.rank.timed("epoch"):
        job.saves.save("b")
        assert "a" in folders(tmp_path)
        job.saves.wait()
    moved = sorted((window.name, window.written_bytes) for window in job.windows())
    assert moved == [("epoch", 0)] * 2 + [("write", 5000)] * 2


def test_a_failed_background_save_ends_the_steps_and_commits_nothing(tmp_path):
    job = Job(tmp_path, is_async=True, commit="rename")
    (tmp_path / "a.storebench-tmp/state").mkdir(parents=True)
    job.saves.save("a")
    with pytest.raises(StorageError, match=r"a\.storebench-tmp/state"):
        job.saves.compute(3600)
    assert (folders(tmp_path), job.windows()) == (["a.storebench-tmp"], [])


def test_staging_copies_the_whole_share_within_its_buffer(monkeypatch):
    copies = []
    monkeypatch.setattr(staging.ctypes, "memmove", lambda *call: copies.append(call))
    staging.Staging(1000 * MIB + 1)()
    assert sum(size for _, _, size in copies) == 1000 * MIB + 1
    assert max(to + size - source for to, source, size in copies) == staging.STAGING_BYTES


def figures(*windows):
    return {name: found.value for name, found in measure_saves(windows).items()}


COMMIT = JobWindow(name="commit", duration_s=3, values={UPKEEP_S: (2, 0)})
DELETE = JobWindow(name="delete", duration_s=5, values={UPKEEP_S: (4, 0)})


def test_a_synchronous_save_blocks_for_all_of_its_work():
    write = JobWindow(name="write", duration_s=10)
    assert figures(write, COMMIT, write, COMMIT, DELETE) == {
        "blocked_s": 14,
        "blocked_wait_s": None,
        "blocked_staging_s": None,
        "durable_s": 12,
        "commit_s": 2,
        "delete_s": 4,
    }


def test_a_background_save_blocks_for_the_slowest_ranks_wait_and_staging():
    values = {WAIT_S: (5, 4), STAGE_S: (1, 3), LEAD_S: (7.5, 7.25)}
    found = figures(JobWindow(name="write", duration_s=10, values=values), COMMIT, DELETE)
    assert list(found.values()) == [7, 4, 3, 19.5, 2, 4]


def test_a_background_save_that_ends_first_leaves_an_eviction_to_the_next_read(tmp_path):
    may_write = threading.Event()
    job = Job(tmp_path, may_write.wait, is_async=True)
    job.rank.storage.write_payload("samples", 8192, seed="s")
    job.saves.save("one")
    job.rank.storage.evict("samples")
    may_write.set()
    job.saves.wait()
    with job.rank.timed("epoch"):
        job.rank.storage.read_payload("samples", 8192, seed="s")
    assert job.events[-1].window.cache.evicted_bytes == 8192
