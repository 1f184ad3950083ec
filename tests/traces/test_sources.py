import gzip
import json
import re
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.errors import InputError
from storebench.traces.events import Event, Notes, Operation
from storebench.traces.limits import is_plausible
from storebench.traces.ordering import in_order
from storebench.traces.sources import open_traces
from storebench.traces.store import BATCH_EVENTS, read_trace, write_trace

SEEDED = settings(derandomize=True, max_examples=30, deadline=None, database=None)
COUNTS, NAMES = st.integers(0, 2**40), st.sampled_from(["", "/a", 'é "\n', "../b"])
EVENTS = st.lists(
    st.tuples(
        st.integers(-3, 3) | st.integers(0, 2**61), COUNTS, COUNTS, COUNTS,
        st.sampled_from(get_args(Operation)), NAMES, COUNTS, COUNTS, NAMES,
    ).map(Event._make),
    max_size=12,
)  # fmt: skip
SPAN = {"id": 1, "name": "pread", "cat": "POSIX", "pid": 1, "tid": 1, "ts": 5, "dur": 1, "ph": 1}
DOCS = (Path(__file__).parents[2] / "docs/reference/trace-formats.md").read_text()
SAMPLES = {
    "dftracer": json.dumps(SPAN | {"args": {"fname": "/a", "ret": 4, "offset": 2}}) + "\n",
    "fio 2": "fio version 2 iolog\n/a wait 500 0\n/a read 0 4\n",
    "fio 3": "fio version 3 iolog\n5 /a read 0 4\n",
    "strace": '7 1700000000.000001 pread64(3</a>, ""..., 4, 2) = 4 <0.000001>\n',
    "storebench": DOCS.split("```json\n")[1].split("```")[0],
}
JUNK = st.sampled_from(["-1", "9" * 19, "9" * 5000, "1e999", "null", "[" * 5000, "\n", '"x"', ""])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("traces") / "trace"


@SEEDED
@given(EVENTS)
def test_events_and_notes_survive_storing(path, events):
    stored, found = Notes(source="fio", dropped=2, first_bad="x", warnings=["w"]), Notes()
    stored.mapped_bytes, stored.stop_ns, stored.unkept_calls = {"a": 1}, 5, {"read": 0.5}
    assert write_trace(path, events, stored) == len(events)
    assert (list(read_trace(path, found)), found) == (events, stored)


@SEEDED
@given(EVENTS, st.integers(1, 6))
def test_spilling_sorts_as_a_stable_sort_does(events, run_events):
    assert list(in_order(events, run_events)) == sorted(events, key=lambda e: e.start_ns)


@pytest.mark.parametrize("name", SAMPLES)
@SEEDED
@given(st.lists(st.tuples(st.integers(0, 40), JUNK | st.text(max_size=4)), max_size=3))
def test_a_mangled_copy_does_not_spoil_the_sound_lines(path, name, edits):
    path.write_text(SAMPLES[name])
    sound = list(open_traces([path], Notes()))
    parts = re.split(r"(\d+)", SAMPLES[name].replace("storebench-trace/1", ""))
    for place, junk in edits:
        parts[place % len(parts)] = junk
    path.write_text(SAMPLES[name] + "".join(parts).replace('"header"', '"other"'))
    events = list(open_traces([path], Notes()))
    assert set(sound) <= set(events)
    assert all(map(is_plausible, events))
    assert events == sorted(events, key=lambda e: e.start_ns)


def test_a_truncated_file_gives_its_whole_batches(path):
    events = [Event(n * n, 1, 1, 1, "read", "/a", n, 1) for n in range(2 * BATCH_EVENTS)]
    write_trace(path, events, Notes())
    path.write_bytes(path.read_bytes()[:-2000])
    notes = Notes()
    assert list(open_traces([path], notes)) == events[:BATCH_EVENTS]
    assert (notes.dropped, notes.first_bad.split(": ")[0]) == (1, f"{path}:3")


def test_a_folder_may_hold_a_broken_file(tmp_path):
    (tmp_path / "a").write_text(SAMPLES["dftracer"])
    (tmp_path / "b").write_bytes(gzip.compress(SAMPLES["dftracer"].encode())[:14])
    notes = Notes()
    assert len(list(open_traces([tmp_path, tmp_path / "a"], notes))) == 1
    assert "Skipped 1 of the files" in notes.warnings[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "is empty"),
        ("a,b\n", "no known trace format"),
        ("fio version 3 iolog\nx\n", "no usable I/O.*trace:2"),
        ('{"type":"header","schema":"storebench-trace/2"}', "Upgrade"),
        pytest.param(SAMPLES["dftracer"] + "x" * (2 << 20), "longer than the limit", id="long"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_reason(path, text, reason):
    path.write_text(text)
    with pytest.raises(InputError, match=reason):
        list(open_traces([path], Notes()))
