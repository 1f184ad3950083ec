"""The one shuffle of all samples that random access follows."""

import tracemalloc
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.workloads.training.sample_order import SamplePlan


def plans(files, per_file, ranks, batch=1, steps=None, **more):
    steps = steps or files * per_file // (batch * ranks)
    sizes = {"files": files, "samples_per_file": per_file, "batch": batch, "steps": steps}
    return [SamplePlan(**sizes, rank=rank, ranks=ranks, **more) for rank in range(ranks)]


def places(parts):
    return [(part.file, part.first_sample) for part in parts]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*(st.integers(1, most) for most in (6, 40, 4, 3, 9)), st.sampled_from([None, "key"]))
def test_ranks_get_equal_shares_and_no_sample_twice(files, per_file, ranks, batch, group, key):
    per_file, taken = max(per_file, group, batch * ranks), Counter()
    for plan in plans(files, per_file, ranks, batch, group_samples=group, order_key=key):
        parts = list(plan.parts())
        assert sum(part.samples for part in parts) == plan.samples
        assert len(parts) == plan.part_count
        assert [list(plan.parts(n, None, 3)) for n in range(3)] == [parts[n::3] for n in range(3)]
        evicted = [file for n in range(2) for file in plan.files_read(n, 2)]
        assert sorted(evicted) == sorted({part.file for part in parts})
        for part in parts:
            taken[part.file, part.first_sample] += part.samples
    for (file, first), samples in taken.items():
        assert file < files
        assert first % group == 0
        assert 0 < samples <= min(group, per_file - first)


def test_a_shuffle_mixes_files_and_ranks_anew_for_each_key():
    one, other = (places(plans(4, 5000, 2, order_key=key)[0].parts()) for key in "ab")
    assert len(set(one)) == 10_000
    assert Counter(file for file, _ in one[:2000]) == pytest.approx(
        dict.fromkeys(range(4), 500), 0.2
    )
    assert len(set(one) & set(other)) == pytest.approx(5000, 0.05)


def test_with_no_shuffle_a_rank_goes_through_its_own_stretch():
    assert places(plans(3, 4, 2, steps=3)[1].parts()) == [(1, 2), (1, 3), (2, 0)]


def test_a_survey_evicts_files_that_give_the_rank_no_sample():
    assert list(plans(9, 4, 2, steps=1, surveys=True)[0].files_read()) == list(range(9))


def test_billions_of_samples_take_little_memory():
    tracemalloc.start()
    try:
        plan = plans(5000, 2_000_000, 8, order_key="key")[7]
        first = places(islice(plan.parts(), 5000))
        assert sum(1 for _ in plan.files_read()) == 5000
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()
    assert len(set(first)) == 5000
