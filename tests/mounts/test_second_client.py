"""Two clients that do not see each other's `flock` still keep out of each other's way."""

import contextlib
import os
import signal
import time

import pytest

from fuse_mounts import as_host
from product import TINY, counts, wait_for

pytestmark = pytest.mark.extended

WRITE = ("--pyargs", "storebench.suites.checkpointing", "-k", "write", *TINY)
LOCK = ".storebench.lock"
HELD = """
    import os, time

    def wait(rank, go):
        rank.storage.write(f"{rank.index}.pt", b"data")
        while not os.path.exists(go):
            rank.think(0.05)

    def test_wait(ranks):
        ranks.run(wait, go=os.path.abspath("go"))
"""


def hold(mounts, point, prefix=()):
    """A run that goes on until the file `go` is made."""
    mounts.product.write("test_held.py", HELD)
    process = mounts.product.start("test_held.py", f"--sb-storage={point}", prefix=prefix)
    wait_for(lambda: len(mounts.files("*.pt")) == 2)
    return process


def kill(mounts, process):
    mounts.product.kill_processes(signal.SIGSTOP)  # So that none can tidy up after another.
    mounts.product.kill_processes()
    mounts.product.finish(process)


def backdate(mounts):
    for path in (mounts.disk / LOCK, *mounts.disk.glob(f"{LOCK}.beat-*")):
        with contextlib.suppress(FileNotFoundError):
            os.utime(path, (time.time() - 3600,) * 2)


@pytest.mark.parametrize("prefix", [(), as_host("elsewhere"), as_host(os.uname().nodename)])
def test_a_second_client_is_refused_and_the_run_keeps_its_files(mounts, prefix):
    product, first, second = mounts.product, mounts.view("a"), mounts.view("b")
    process = hold(mounts, first)
    for done in (
        product.cli("clean", second, prefix=prefix),
        product.pytest(*WRITE, f"--sb-storage={second}", prefix=prefix),
    ):
        assert done.returncode != 0
        assert f"in use by another storebench run (pid {process.pid} on" in done.output
    product.write("go", "")
    assert product.finish(process).returncode == 0
    assert len(mounts.files("*.pt")) == 2
    assert not mounts.files(f"{LOCK}*")


def test_a_live_lock_holds_though_the_clocks_say_that_it_is_old(mounts):
    process = hold(mounts, mounts.view("a"))
    second = mounts.view("b")
    cleaning = mounts.product.python("-m", "storebench.cli", "clean", second, prefix=as_host("b"))
    while cleaning.poll() is None:
        backdate(mounts)
        time.sleep(0.02)
    assert "in use by another" in mounts.product.finish(cleaning).output
    assert process.poll() is None


@pytest.mark.parametrize("way", ["wait", "delete"])
def test_another_hosts_dead_lock_is_taken_over_as_the_message_says(mounts, way):
    product, second = mounts.product, mounts.view("b")
    kill(mounts, hold(mounts, mounts.view("a"), as_host("elsewhere")))
    said = product.cli("clean", second).output
    assert "on elsewhere" in said
    assert f"taken over 30 s after its last sign of life, or at once if you delete {second}" in said
    backdate(mounts) if way == "wait" else (mounts.disk / LOCK).unlink()
    time.sleep(1.1)  # The view caches names and times for a second.
    done = product.cli("clean", second, "--timeout=2")
    assert done.returncode == 0, done.output
    assert not list(mounts.disk.iterdir())


def test_a_dead_containers_lock_is_taken_over_at_once_on_the_same_mount(mounts):
    kill(mounts, hold(mounts, mounts.disk, as_host("job-1")))
    done = mounts.product.pytest(*WRITE, f"--sb-storage={mounts.disk}", prefix=as_host("job-2"))
    assert done.returncode == 0, done.output


def test_a_run_whose_lock_is_taken_stops_and_leaves_the_new_lock(mounts):
    process = hold(mounts, mounts.view())
    (mounts.disk / LOCK).write_text("elsewhere 4711\n")  # As release 0.1.0 would.
    done = mounts.product.finish(process, timeout=20)
    assert done.returncode == 1
    assert "has lost its lock" in done.output
    assert (mounts.disk / LOCK).read_text() == "elsewhere 4711\n"


def test_a_write_that_lost_its_lock_publishes_nothing(mounts):
    slow = "--sb-param=checkpoint.time_between_checkpoints=50000"
    process = mounts.product.start(*WRITE, slow, *counts(2, 2), f"--sb-storage={mounts.view()}")
    wait_for(lambda: mounts.files("*.pt"))
    (mounts.disk / LOCK).unlink()
    done = mounts.product.finish(process)
    assert done.returncode == 1
    assert "has lost its lock" in done.output
    assert not mounts.files("storebench-manifest.json")
