import threading
import tracemalloc

import pytest

from storebench.results.histogram import percentiles
from storebench.results.records import Window
from storebench.storage.meter import Meter, Reading
from storebench.storage.null import NullBackend


def test_a_reading_fits_a_window():
    assert set(Reading.__struct_fields__) < set(Window.__struct_fields__)


def test_nothing_is_lost_between_threads():
    meter = Meter()

    def record():
        for _ in range(30_000):
            meter.record("read", 1000, 3)

    threads = [threading.Thread(target=record) for _ in range(4)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        meter.progress()
    tally = meter.finish(NullBackend()).requests["read"]
    assert (tally.count, tally.size_bytes, tally.busy_s) == (120_000, 360_000, 0.12)
    assert sum(tally.latency.values()) == 120_000


def test_a_window_forgets_earlier_counts_but_progress_does_not():
    meter = Meter()
    meter.record("write", 0, 10)
    meter.begin()
    meter.record_timing("step", 2_000_000)
    reading = meter.finish(NullBackend())
    assert reading.requests == {}
    assert percentiles(reading.timings["step"].latency).p50_ms == pytest.approx(2, rel=0.011)
    assert meter.progress() == (2, 10)


def test_memory_does_not_grow_with_the_count():
    meter = Meter()
    tracemalloc.start()
    for elapsed_ns in range(20_000):
        meter.record("read", elapsed_ns, 1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 200_000


def test_a_workers_counts_reach_the_window_once():
    rank, worker = Meter(), Meter()
    rank.record("read", 1_000_000, 1)
    worker.record("read", 2_000_000, 10)
    worker.record_operation(verified_bytes=7)
    for cpu_s in (0.5, 0.25):
        rank.absorb(worker.hand_over(cpu_s))
    reading = rank.finish(NullBackend())
    read = reading.requests["read"]
    assert (read.count, read.size_bytes, percentiles(read.latency).count) == (2, 11, 2)
    assert (reading.operations, reading.verified_bytes, rank.absorbed_cpu_s) == (1, 7, 0.75)


def test_a_time_falls_in_the_same_bucket_with_or_without_compiled_code(inner_loops):
    meter = Meter()
    meter.record_many("read", [0, 1, -5, 1, 1, 1, 1023, 1, 1024, 1, 1024, 1, 2**62, 1])
    tally = meter.finish(NullBackend()).requests["read"]
    assert tally.latency == {0: 3, 319: 1, 320: 2, 1984: 1}
