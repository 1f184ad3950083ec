import gzip
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.errors import InputError
from storebench.workloads.inference.requests import traces
from storebench.workloads.inference.requests.request import Prompt, Prompts
from storebench.workloads.inference.requests.traces import read_requests

SAMPLES = Path(__file__).parent / "samples"
PUBLIC = Path(__file__).parents[5] / "shared" / "traces"
JSONL, CSV = "mooncake.jsonl", "azure.csv"


def test_mooncake_keeps_its_own_blocks():
    items = (
        Prompt(0, 600, 20, (0, 1)),
        Prompt(0.25, 512, 7, (2,)),
        Prompt(2.5, 1100, 31, (0, 3, 4)),
    )
    assert read_requests(SAMPLES / JSONL, 256) == Prompts(512, items)


def test_azure_blocks_are_all_new():
    items = (
        Prompt(0, 600, 20, (0, 1)),
        Prompt(0.25, 256, 7, (2,)),
        Prompt(2.500001, 1100, 31, (3, 4, 5)),
    )
    assert read_requests(SAMPLES / CSV, 400) == Prompts(400, items)


@pytest.mark.parametrize(
    ("name", "figures", "blocks"),
    [
        (
            "mooncake-conversation.jsonl.gz",
            (12031, 144793823, 4122048, 3536.999),
            (288500, 182790, 105710),
        ),
        ("mooncake-synthetic.jsonl.gz", (3993, 61194628, 595432, 1022.025), (121877, 43924, 77953)),
        ("azure-llm-2023-code.csv", (8819, 18059974, 245896, 3435.948), None),
        ("azure-llm-2023-conv.csv", (19366, 22361870, 4088665, 3501.722), None),
    ],
)
def test_public_traces_give_their_counted_figures(name, figures, blocks):
    if not PUBLIC.is_dir():
        pytest.skip("The public traces are not in ../shared/traces.")
    items = read_requests(PUBLIC / name, 256).items
    tokens = sum(r.input_tokens for r in items), sum(r.output_tokens for r in items)
    assert (len(items), *tokens, round(items[-1].arrival_s, 3)) == figures
    seen, hits = set(), 0
    for r in items:
        hits += next((i for i, block in enumerate(r.blocks) if block not in seen), len(r.blocks))
        seen.update(r.blocks)
    references = sum(len(r.blocks) for r in items)
    assert (references, len(seen), hits) == (blocks or (references, references, 0))


@pytest.mark.parametrize("name", [JSONL, CSV])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, name, encoding):
    text = (SAMPLES / name).read_text().replace("\n", "\r\n\r\n")
    (tmp_path / "t").write_bytes(text.encode(encoding))
    assert read_requests(tmp_path / "t", 256) == read_requests(SAMPLES / name, 256)


def test_unsorted_times_are_sorted(tmp_path):
    lines = (SAMPLES / JSONL).read_bytes().splitlines(keepends=True)
    (tmp_path / "t").write_bytes(gzip.compress(b"".join(reversed(lines))))
    assert read_requests(tmp_path / "t", 1) == read_requests(SAMPLES / JSONL, 1)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (JSONL, "[2]}", "[2]", "t:2: .*not a Mooncake request"),
        (JSONL, "[2]", "[2, 9]", "t:2: .*needs 1 hash_ids, not 2"),
        (JSONL, "1250", '"nan"', "t:2: .*timestamp"),
        (JSONL, "1100", "10000001", "t:3: .*<= 10000000"),
        (CSV, ",256", ",-256", "t:3: ContextTokens is '-256'"),
        (CSV, ",256", ",1.000", "t:3: ContextTokens is '1.000'"),
        (CSV, ",31", "", "t:4: GeneratedTokens is empty"),
        (CSV, "2024-03-16", "03/16/24", "t:4: TIMESTAMP is"),
        (CSV, "Generated", "Other", "t:1: The column GeneratedTokens is missing"),
        (CSV, "Context", "Other", "t:1: This is not a request trace"),
        (
            CSV,
            ",256,7",
            ",10000000,7\n2024-01-01 00:00,10000000,1",
            "t:4: .*limit of 20,000,000 blocks",
        ),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, name, old, new, message):
    text = (SAMPLES / name).read_text().replace(old, new)
    (tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match=message):
        read_requests(tmp_path / "t", 1)


@pytest.mark.parametrize("name", [JSONL, CSV])
def test_too_many_requests_are_refused(monkeypatch, name):
    monkeypatch.setattr(traces, "MAX_REQUESTS", 2)
    with pytest.raises(InputError, match="limit of 2 "):
        read_requests(SAMPLES / name, 256)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.sampled_from([JSONL, CSV]), st.integers(0, 250), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_trace_is_read_in_order_or_refused(tmp_path_factory, name, at, cut, put):
    data = (SAMPLES / name).read_bytes()
    path = tmp_path_factory.getbasetemp() / "damaged-trace"
    path.write_bytes(data[:at] + put + data[at + cut :])
    try:
        times, message = [r.arrival_s for r in read_requests(path, 256).items], None
    except InputError as error:
        times, message = None, str(error)
    assert message.startswith(str(path)) if message else times == sorted(times) and times[0] == 0
