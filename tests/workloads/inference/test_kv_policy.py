from pathlib import Path

import pytest

from storebench.errors import InputError
from storebench.workloads.draft import Request
from storebench.workloads.inference.definition import WORKLOAD
from storebench.workloads.inference.kv.policy import steps
from storebench.workloads.inference.kv.scoring import Replay
from storebench.workloads.inference.kv.search import highest
from storebench.workloads.inference.kv.settings import KvSettings
from storebench.workloads.inference.requests.generator import generate
from storebench.workloads.inference.requests.request import Prompt
from storebench.workloads.inference.requests.traces import read_requests

MOONCAKE = Path(__file__).parents[4] / "shared/traces/mooncake-conversation.jsonl.gz"


def run(prompts, memory=0, storage=None):
    return list(steps([Prompt(0, 0, 0, blocks) for blocks in prompts], memory, storage))


def resolved(scale=1.0, **parameters):
    typed = {f"kv.{key}": str(value) for key, value in parameters.items()}
    return WORKLOAD.resolve(Request(parameters=typed, scale=scale)).parameters


@pytest.mark.skipif(not MOONCAKE.exists(), reason="the Mooncake trace is not beside the checkout")
def test_an_unbounded_cache_gives_the_counted_hits_of_the_mooncake_trace():
    done = list(steps(read_requests(MOONCAKE, 512).items, 100, None))
    assert (sum(s.hits for s in done), sum(s.references for s in done)) == (105_710, 288_500)
    assert sum(len(s.writes) for s in done) == 182_790


def test_only_leading_blocks_are_hits():
    assert [step.hits for step in run([(1, 2, 3), (1, 9, 3)])] == [0, 1]


def test_memory_hits_read_nothing():
    step = run([(1, 2, 3), (1, 2, 3)], memory=2)[1]
    assert (step.hits, step.reads, step.writes) == (3, (2,), ())


def test_the_end_of_the_least_recently_used_prompt_goes_first():
    done = run([(1, 2), (3, 4), (1, 2), (5,), (3, 4)], storage=4)
    assert done[3].writes == ((4, 3),)
    assert (done[4].hits, done[4].writes) == (1, ((5, 1),))


@pytest.mark.parametrize("capacity", [1, 7, 100])
def test_the_bound_holds_and_no_request_removes_what_it_uses(capacity):
    files = set()
    for step in steps(generate(1, 300, 1.0, 256).items, 3, capacity):
        assert files >= set(step.reads)
        for file, victim in step.writes:
            assert victim not in step.reads
            files = files - {victim} | {file}
            assert len(files) <= capacity
    assert len(files) == capacity


@pytest.mark.parametrize("ranks", [1, 3, 7, 64])
def test_the_slices_add_up_to_the_block(ranks):
    settings = KvSettings(block_bytes=10 * 4096)
    assert sum(settings.slice_bytes(rank, ranks) for rank in range(ranks)) == 10 * 4096


def test_a_block_has_the_models_bytes_and_a_trial_shrinks_it():
    assert resolved()["kv.block_bytes"] == 32 << 20
    trial = resolved(0.001, storage_bytes="unbounded")
    assert (trial["kv.block_bytes"], trial["kv.requests"]) == (32 << 10, 40)
    assert trial["kv.storage_bytes"] == "unbounded"


def test_a_tier_that_holds_no_block_is_refused():
    with pytest.raises(InputError, match="holds no block"):
        resolved(storage_bytes="1MiB")


def test_a_malformed_trace_is_refused_with_its_line(tmp_path):
    line = '{"timestamp": 0, "input_length": 9, "output_length": 1, "hash_ids": [0]}\n'
    (tmp_path / "t.jsonl").write_text(line + '{"timestamp": "soon"}\n')
    with pytest.raises(InputError, match=r"t\.jsonl:2"):
        resolved(trace=tmp_path / "t.jsonl")


def test_a_trace_gives_the_size_of_its_blocks_unless_another_was_set(tmp_path):
    line = '{"timestamp": 0, "input_length": 48, "output_length": 1, "hash_ids": [0, 1, 2]}\n'
    (path := tmp_path / "t.jsonl").write_text(line)
    assert resolved(trace=path)["kv.block_tokens"] == 16
    with pytest.raises(InputError, match="has blocks of 16 tokens, not 8"):
        resolved(trace=path, block_tokens=8)


@pytest.mark.parametrize(("limit", "found"), [(5.3, 5.0), (0.3, 0.28125), (1, 1), (0.1, None)])
def test_the_search_finds_the_highest_rate_that_holds(limit, found):
    assert highest(lambda boost: boost <= limit) == found


def test_a_request_waits_for_its_slowest_rank():
    replay = Replay.of({"requests": (2, 0), "wait_s.0": (0.5, 0.25), "wait_s.1": (0.125, 1.0)})
    assert (replay.requests, replay.waits_ms) == (2, [500, 1000])
