import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mutations import mutations
from storebench.errors import InputError, InputWarning
from storebench.workloads.inference.requests import traces
from storebench.workloads.inference.requests.request import Prompt, Prompts, blocks_for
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
        (CSV, "2024-03-16", "03/04/24", "t:4: TIMESTAMP is .* the day or the month"),
        (CSV, "2024-03-15 23:59:59.5000000", "3/15/2024 23:59", "t:2: .* with its seconds"),
        (CSV, ",256", ",2.565E+02", "t:3: ContextTokens is '2.565E.02'. Give a whole"),
        (JSONL, "1100", "1100.0000000000000001", "t:3: .*Give a whole number"),
        (JSONL, "1100", "1e999", "t:3: .*Give a whole number"),
        (JSONL, "[2]", "[1.23E+18]", "t:2: .*lacks its last digits"),
        (JSONL, "[2]", "[2, 7, 8]", "t:2: .*needs 1 hash_ids, not 3.* of 512 tokens\\.$"),
        (JSONL, "hash_ids", "hashIds", "t:1: .*'hashIds' but no hash_ids"),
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


def json_trace(folder, *requests, **more):
    lines = (
        {"timestamp": 100 * n, "input_length": tokens, "output_length": 8, **more}
        | ({"hash_ids": ids[0]} if ids else {})
        for n, (tokens, *ids) in enumerate(requests)
    )
    (folder / "t").write_text("\n".join(map(json.dumps, lines)))
    return folder / "t"


@pytest.mark.parametrize(
    ("size", "asked", "is_default"),
    [(16, 16, False), (16, 256, True), (1, 256, True), (48, 48, False)],
)
def test_blocks_may_have_any_size(tmp_path, size, asked, is_default):
    requests = [(tokens, list(range(blocks_for(tokens, size)))) for tokens in (48, 64, 40, 20)]
    trace = read_requests(json_trace(tmp_path, *requests), asked, is_default=is_default)
    assert trace.block_tokens == size
    assert [list(r.blocks) for r in trace.items] == [ids for _, ids in requests]


def test_where_several_sizes_fit_the_users_wins_over_mooncakes_and_that_over_the_default(tmp_path):
    path = json_trace(tmp_path, (100, [0]))
    assert read_requests(path, 256).block_tokens == 256
    assert read_requests(path, 256, is_default=True).block_tokens == 512


def test_a_size_that_the_trace_leaves_open_is_asked_for(tmp_path):
    with pytest.raises(InputError, match=r"set kv\.block_tokens .* from 34 to 49"):
        read_requests(json_trace(tmp_path, (100, [0, 1, 2])), 256, is_default=True)


@pytest.mark.filterwarnings("ignore:.*hash_ids are missing")
def test_a_request_with_no_ids_has_new_blocks(tmp_path):
    bare = read_requests(
        json_trace(tmp_path, (600,), (256, None), (1000, [])), 256, is_default=True
    )
    assert [r.blocks for r in bare.items] == [(0, 1, 2), (3,), (4, 5, 6, 7)]
    mixed = read_requests(json_trace(tmp_path, (20,), (20, [0, 5])), 16)
    assert [r.blocks for r in mixed.items] == [(6, 7), (0, 5)]


@pytest.mark.parametrize(
    ("more", "arrival_s"), [({"chat_id": 1, "type": "text", "turn": 1}, 100), ({}, 0.1)]
)
def test_only_bailians_times_are_in_seconds(tmp_path, more, arrival_s):
    path = json_trace(tmp_path, (20, [0, 1]), (20, [0, 2]), parent_chat_id=-1, **more)
    assert read_requests(path, 16).items[1].arrival_s == arrival_s


def test_ids_that_may_be_lost_or_misnamed_draw_a_warning(tmp_path):
    with pytest.warns(InputWarning, match=":2: hash_ids are missing from 1 of the 2"):
        read_requests(json_trace(tmp_path, (20, [0, 1]), (20, [])), 16)
    line = {"timestamp": 0, "input_length": 20, "output_length": 1, "block_ids": [0, 1]}
    (tmp_path / "t").write_text(json.dumps(line))
    with pytest.warns(InputWarning, match="If 'block_ids' holds them"):
        read_requests(tmp_path / "t", 16)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (CSV, ",600", ",6.00E+02"),
        (CSV, ",600", ',"6,00E+02"'),
        (CSV, "2024-03-15", "15.03.2024"),
        (JSONL, "600", "6.00E+02"),
        (JSONL, "600", '"6e2"'),
        (JSONL, "600", "600.000"),
        (JSONL, "[2]", "[2.00E+00]"),
    ],
)
def test_what_a_spreadsheet_writes_has_the_same_value(tmp_path, name, old, new):
    (tmp_path / "t").write_text((SAMPLES / name).read_text().replace(old, new))
    assert read_requests(tmp_path / "t", 256) == read_requests(SAMPLES / name, 256)


@pytest.mark.parametrize("name", [JSONL, CSV])
def test_a_count_that_may_have_been_rounded_is_read_with_a_warning(tmp_path, name):
    (tmp_path / "t").write_text((SAMPLES / name).read_text().replace("1100", "1.10E+03"))
    with pytest.warns(InputWarning, match=r"t:\d: \w+ is 1.10E\+03, which is read as 1100"):
        assert read_requests(tmp_path / "t", 256) == read_requests(SAMPLES / name, 256)


@pytest.mark.filterwarnings("ignore::storebench.errors.InputWarning")
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.one_of(mutations((SAMPLES / name).read_bytes()) for name in (JSONL, CSV)))
def test_a_damaged_trace_is_read_in_order_or_refused(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged-trace"
    path.write_bytes(data)
    try:
        trace, message = read_requests(path, 256), None
    except InputError as error:
        trace, message = None, str(error)
    if trace is None:
        assert message.startswith(str(path))
        return
    times = [r.arrival_s for r in trace.items]
    assert (times, times[0]) == (sorted(times), 0)
    assert all(len(r.blocks) == blocks_for(r.input_tokens, trace.block_tokens) for r in trace.items)
