import statistics
from itertools import pairwise
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.errors import InputError
from storebench.workloads.draft import Request
from storebench.workloads.inference.requests import generator
from storebench.workloads.inference.requests.generator import generate
from storebench.workloads.registry import built_in


def test_a_seed_fixes_the_requests():
    items = generate(1, 200, 2, 256).items
    assert (items[-1].arrival_s, sum(r.input_tokens for r in items)) == (93.709784, 1467674)
    assert items != generate(2, 200, 2, 256).items


def test_rate_and_count_leave_the_prompts_alone():
    slow, fast = generate(1, 50, 1, 256).items, generate(1, 80, 10, 256).items[:50]
    assert [r.blocks for r in slow] == [r.blocks for r in fast]
    assert slow[-1].arrival_s == pytest.approx(10 * fast[-1].arrival_s, abs=1e-4)


def test_gaps_are_exponential_and_four_turns_in_five_continue():
    with patch.multiple(generator, USERS=1, MAX_TOKENS=10**6):
        items = generate(3, 5000, 20, 256).items
    gaps = [b.arrival_s - a.arrival_s for a, b in pairwise(items)]
    assert (statistics.fmean(gaps), statistics.pstdev(gaps)) == pytest.approx((0.05, 0.05), 0.06)
    continued = [b.blocks[:3] == a.blocks[:3] for a, b in pairwise(items) if len(a.blocks) > 3]
    assert statistics.fmean(continued) == pytest.approx(0.8, abs=0.02)
    assert len({r.blocks[:2] for r in items}) == 3


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.integers(), st.integers(64, 2000), st.integers(0, 1000), st.integers(1001, 20_000))
def test_equal_ids_mean_an_equal_prefix(seed, size, system, most):
    meaning = {}
    with patch.multiple(generator, USERS=3, SYSTEM_TOKENS=system, MAX_TOKENS=most):
        items = generate(seed, 60, 5, size).items
    for r in items:
        assert (len(r.blocks) - 1) * size < r.input_tokens <= min(len(r.blocks) * size, most)
        for index, (before, block) in enumerate(pairwise((None, *r.blocks))):
            prefix = before, min(r.input_tokens, (index + 1) * size)
            assert meaning.setdefault(block, prefix) == prefix


@pytest.mark.parametrize(
    ("key", "text"),
    [("requests", "0"), ("requests", "1e7"), ("requests_per_s", "nan"), ("block_tokens", "0")],
)
def test_senseless_settings_never_reach_the_generator(key, text):
    with pytest.raises(InputError, match=f"kv.{key} must be"):
        built_in("inference").resolve(Request(parameters={f"kv.{key}": text}))
