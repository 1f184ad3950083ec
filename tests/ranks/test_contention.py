import contextlib
import os
import threading
import time

import pytest

from busy_cores import busy_cores
from storebench.ranks.contention import ContentionWatch, note_ending_thread, run_queue_s
from storebench.ranks.control_groups import throttled_s
from storebench.results.client_limit import rival, starvation
from storebench.results.records import Contention
from storebench.results.run import CoreWait, JobWindow


def test_the_wait_of_a_thread_that_has_ended_counts():
    def work():
        while time.thread_time() < 0.1:
            pass
        waits_s.append(run_queue_s())
        note_ending_thread()

    if run_queue_s() is None:
        pytest.skip("this kernel does not count waits in its run queues")
    waits_s, watch = [], ContentionWatch((), contextlib.nullcontext)
    with busy_cores(), watch.watching():
        (thread := threading.Thread(target=work)).start()
        thread.join()
    seen = watch.contention(0, 0)
    assert seen.run_queue_s >= waits_s[0] > 0
    assert 0 < seen.busy_s <= seen.cores_s + 1e-6
    assert run_queue_s(f"{os.getpid()}/task/0") is None


@pytest.mark.parametrize("line", ["throttled_usec 1500000", "throttled_time 1500000000"])
def test_throttling_is_read_in_the_unit_of_each_version(tmp_path, line):
    (tmp_path / "cpu.stat").write_text(f"nr_throttled 3\n{line}\n")
    assert throttled_s(tmp_path) == 1.5


@pytest.mark.parametrize(
    ("counts", "others_share", "words"),
    [
        ({"throttled_s": 0.3}, 0, "quota"),
        ({"steal_s": 0.5}, 0, "hypervisor"),
        ({}, 0.7, "other work took 70%"),
        ({}, 0.05, None),
    ],
)
def test_what_took_the_cores_is_named(counts, others_share, words):
    seen = Contention(cores_s=2, **counts)
    said = rival([CoreWait(host="a", share=0.5, others_s=2 * others_share, contention=seen)])
    assert words in said if words else said is None


def test_a_long_idle_block_does_not_hide_a_starved_one():
    def window(name, duration_s, share):
        wait = CoreWait(host="a", share=share, others_s=1.8, contention=Contention(cores_s=2))
        return JobWindow(name=name, duration_s=duration_s, core_wait=wait)

    assert "starved" in starvation([window("load", 100, 0), window("serve", 1, 0.5)])
    assert starvation([window("serve", 100, 0), window("serve", 1, 0.5)]) is None


def test_a_spinning_threads_standing_aside_comes_off_its_own_wait_alone():
    if run_queue_s() is None:
        pytest.skip("this kernel does not count waits in its run queues")
    watch = ContentionWatch((), contextlib.nullcontext)
    with watch.watching():
        watch.note_thread(aside_s=1000)
    assert watch.contention(elsewhere_s=0.25, cpu_s=0).run_queue_s >= 0.25
