import pytest

from storebench.storage.overlap_trial import OverlapTrial

CACHED_NS, SLOW_NS = 3_000, 20_000_000


@pytest.mark.parametrize(
    ("times_ns", "size_bytes", "has_failed"),
    [
        ([SLOW_NS] * 4, 4096, True),
        ([CACHED_NS] + [SLOW_NS] * 3, 4096, True),
        ([60_000] * 64, 4096, True),
        ([SLOW_NS] * 2 + [CACHED_NS] * 62, 4096, False),
        ([400_000] * 64, 1 << 20, False),
    ],
    ids=["slow", "one-cached", "quick-mount", "preempted", "large-copies"],
)
def test_the_median_read_decides_with_the_last_of_these(times_ns, size_bytes, has_failed):
    trial = OverlapTrial()
    for time_ns in times_ns:
        assert trial.is_on
        trial.weigh(time_ns, size_bytes)
    assert (trial.is_on, trial.has_failed) == (False, has_failed)


def test_one_overlap_passes_for_good():
    trial = OverlapTrial()
    trial.note_overlap()
    for _ in range(4):
        trial.weigh(SLOW_NS, 4096)
    assert not trial.has_failed
