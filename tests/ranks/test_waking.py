"""The step loop on a made-up clock, whose sleeps end late by a long-tailed amount."""

import random
import sys
import threading
import time
from contextlib import nullcontext
from itertools import cycle
from statistics import mean
from types import SimpleNamespace

import pytest

from storebench.ranks import rank as rank_module
from storebench.ranks import spinning, waking
from storebench.ranks.rank import Activity, Rank
from storebench.ranks.waking import HostLoad, Waker, limit_timer_slack, margin_s
from storebench.storage.null import NullBackend
from storebench.workloads.training import compute

STEP_S = 0.0035


class Host:
    """Stands in for the modules `time` and `spinning`."""

    def __init__(self):
        self.now_s = self.work_cores = self.aside_share = 0.0
        self.is_quiet = False
        self.spent = spinning.Spun()
        self._random = random.Random(1)

    def perf_counter(self):
        return self.now_s

    def sleep(self, duration_s):
        late_s = 0 if self.is_quiet else 150e-6 * self._random.lognormvariate(0, 1.2)
        self.now_s += duration_s + 70e-6 + late_s

    def work_cpu_s(self):
        return self.now_s * self.work_cores

    def spin(self, until_s):
        spun_s = max(until_s - self.now_s, 0)
        self.now_s += spun_s
        self.spent.cpu_s += spun_s * (1 - self.aside_share)
        self.spent.aside_s += spun_s * self.aside_share

    def overshoots_s(self, waker, step_s=STEP_S, steps=1000):
        found = []
        for _ in range(steps):
            due_s = self.now_s + step_s
            waker.sleep(step_s)
            found.append(self.now_s - due_s)
        return found

    @property
    def spinning_share(self):
        return (self.spent.cpu_s + self.spent.aside_s) / self.now_s


@pytest.fixture
def host(monkeypatch):
    host = Host()
    for module, name in ((waking, "time"), (waking, "spinning"), (rank_module, "time")):
        monkeypatch.setattr(module, name, host)
    monkeypatch.setattr(compute, "perf_counter", host.perf_counter)
    return host


def waker(step_s=STEP_S, cores=1, is_full=False):
    return Waker(step_s, cores, lambda: is_full)


def test_steps_end_on_time_and_never_early(host):
    asleep, awake = host.overshoots_s(waker(cores=0)), host.overshoots_s(waker())
    assert mean(asleep) > 0.09 * STEP_S
    assert mean(awake) < 0.015 * STEP_S
    assert min(awake) > -1e-9


@pytest.mark.parametrize(
    ("state", "given"),
    [
        ({"is_quiet": True}, {}),
        ({}, {"step_s": 0.323}),
        ({}, {"cores": 0.5}),
        ({}, {"is_full": True}),
        ({"work_cores": 0.6}, {}),
        ({"work_cores": 0.9}, {"cores": 16}),
    ],
    ids=["quiet host", "long steps", "shared core", "full host", "busy core", "busy interpreter"],
)
def test_there_is_no_spinning(host, state, given):
    vars(host).update(state)
    host.overshoots_s(waker(**given), given.get("step_s", STEP_S))
    assert host.spinning_share == 0


def test_spinning_ends_once_the_host_is_quiet_again(host):
    host.overshoots_s(own := waker())
    assert own.early_s
    host.is_quiet = True
    assert min(host.overshoots_s(own, steps=300)) > -1e-9
    assert not own.early_s


def test_spinning_gives_way_while_others_need_the_core(host):
    host.aside_share = 0.7
    host.overshoots_s(own := waker(), steps=5000)
    assert 0 < host.spinning_share < 0.03
    host.aside_share = 0
    host.overshoots_s(own, steps=1100)
    assert own.early_s


def test_the_margin_leaves_the_lateness_that_is_aimed_for():
    late_s = [0.1] + [2e-3] * 9 + [1e-3] * 10 + [0.0] * 80
    assert 9 * (2e-3 - margin_s(late_s, STEP_S)) / 100 == pytest.approx(0.002 * STEP_S)
    assert margin_s([0.1] + [70e-6] * 15, STEP_S) == 0
    assert 0.7 * STEP_S < margin_s([0.1] * 16, STEP_S) <= 0.8 * STEP_S


@pytest.mark.parametrize("others_late_s", [(0,), (0, 100e-6, 5e-3)])
def test_a_step_is_credited_only_time_that_passed(host, monkeypatch, others_late_s):
    waits_s, awake = cycle(others_late_s), []

    def barrier(awake_s, is_timed):
        awake.append(awake_s)
        host.now_s += next(waits_s)

    monkeypatch.setattr(compute, "own_cores", lambda *_: 1)
    monkeypatch.setattr(waking, "core_counts", dict)
    world = SimpleNamespace(rank=0, size=2, cpu_lists={}, barrier=barrier, spans_hosts=False)
    steps = compute.Compute(Rank(Activity(world), NullBackend(), "", print), STEP_S)
    credited_s = 0
    for _ in range(600):
        fed_s = host.now_s
        thought_s, idle_s = steps.step(fed_s)
        assert idle_s >= 0
        assert thought_s + idle_s == pytest.approx(host.now_s - fed_s)
        credited_s += thought_s
    assert credited_s == pytest.approx(600 * STEP_S, rel=0.002)
    assert awake[0] == 0 < awake[-1]


def test_a_host_is_full_by_its_latest_counts(host, monkeypatch):
    counts = ({"busy_s": busy_s, "cores_s": n} for n, busy_s in enumerate((0, 0.99, 1.5)))
    monkeypatch.setattr(waking, "core_counts", counts.__next__)
    load, seen = HostLoad(nullcontext), []
    for host.now_s in (0.1, 0.5, 0.6, 1):
        seen.append(load.is_full())
    assert seen == [False, True, True, False]


def test_spinning_lets_other_threads_have_the_interpreter():
    go, ran, interval_s = threading.Event(), [], sys.getswitchinterval()
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    thread.start()
    sys.setswitchinterval(60)  # The thread cannot take the lock by force.
    try:
        go.set()
        assert spinning.spin(time.perf_counter() + 10, lambda: bool(ran))
    finally:
        sys.setswitchinterval(interval_s)
        thread.join()


def test_spinning_is_not_a_blocks_cpu_time():
    events, before_s = [], spinning.spent.cpu_s
    world = SimpleNamespace(rank=0, size=1, barrier=lambda *_: None, spans_hosts=False)
    world.meet = world.barrier
    with Rank(Activity(world), NullBackend(), "", events.append).timed("epoch"):
        until_s = time.thread_time() + 0.05
        spinning.spin(time.perf_counter() + 30, lambda: time.thread_time() > until_s)
    window = events[-1].window
    assert window.cpu_s == pytest.approx(window.contention.process_s - 0.05, abs=0.02)
    assert spinning.spent.cpu_s - before_s == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(("inherited", "left"), [("2000000\n", "50000"), ("1000\n", "1000\n")])
def test_only_a_large_timer_slack_is_reduced(tmp_path, inherited, left):
    (file := tmp_path / "timerslack_ns").write_text(inherited)
    limit_timer_slack(file)
    assert file.read_text() == left
