import gzip
import json
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mutations import mutations
from storebench.errors import InputError
from storebench.reports.trace_stats import FORMATS
from storebench.traces.events import MAX_WARNINGS, Notes
from storebench.traces.limits import is_plausible
from storebench.traces.sources import open_traces
from storebench.traces.stats import analyse

SEEDED = settings(derandomize=True, max_examples=40, deadline=None, database=None)
DOCS = (Path(__file__).parents[2] / "docs/reference/trace-formats.md").read_text()
SPANS = [
    {"id": ts, "name": name, "cat": "POSIX", "pid": 1, "ts": ts, "ph": 1, "args": args | more}
    for args in [{"fhash": 5, "fd": 3, "ret": 3}]
    for ts, (name, more) in enumerate(
        [("open", {"flags": 1024}), ("lseek", {}), ("read", {}), ("mmap", {"length": 9})]
    )
]
TEXTS = {
    "dftracer": "".join(json.dumps(span) + "\n" for span in SPANS),
    "fio": "".join(
        f"fio version 3 iolog\n1 j.{n}.0 open\n5 j.{n}.0 read 0 4096\n9 j.{n}.0 close\n"
        for n in range(2)
    ),
    "strace": (
        '7 10:00:00 (+  0.000000) [ 2] openat(AT_FDCWD</d>, "a", O_APPEND) = 3</d/a> <0.1>\n'
        "7 10:00:00 (+  0.000001) [56] clone(flags=CLONE_FILES <unfinished ...>\n"
        '8 10:00:01 (+  0.900000) [ 1] pwrite64(3</d/a>, ""..., 4, 2) = 4 <0.000001>\n'
        "7 10:00:01 (+  0.000001) [56] <... clone resumed>) = 8\n"
        "7 10:00:01 (+  0.000001) [ 9] mmap(NULL, 9, PROT_READ, MAP_SHARED, 3, 0) = 0x10\n"
        '7 10:00:01 (+  0.000001) [82] rename("/d", "/e") = 0\n'
    ),
    "strace -ff -r": '     0.000000 open("/a", 0) = 3\n     0.100000 read(3, "", 9) = 9\n',
    "storebench": DOCS.split("```json\n")[1].split("```")[0],
}
SAMPLES = {name: text.encode() for name, text in TEXTS.items()}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("damaged") / "trace.7"

    def load(data):
        path.write_bytes(data)
        return list(open_traces([path], notes := Notes())), notes

    return load


@pytest.mark.parametrize("name", SAMPLES)
@SEEDED
@given(st.data())
def test_any_input_gives_figures_or_a_refusal_in_little_memory(load, name, data):
    mutated = data.draw(mutations(SAMPLES[name]))
    tracemalloc.start()
    try:
        events, notes = load(mutated)
    except InputError:
        return
    finally:
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak_bytes < 4 << 20
    assert all(map(is_plausible, events))
    assert json.loads(FORMATS["json"](analyse(events, notes), name))["operations"]


@pytest.mark.parametrize("name", ["dftracer", "fio", "strace", "storebench"])
def test_no_wrong_bit_in_a_gzip_file_changes_an_event(load, name):
    packed = gzip.compress(SAMPLES[name], mtime=0)
    sound = load(packed)
    for at in range(len(packed)):
        with suppress(InputError):
            assert load(packed[:at] + bytes([packed[at] ^ 1 << at % 8]) + packed[at + 1 :]) == sound


def test_the_whole_lines_before_a_damaged_gzip_member_are_kept(load):
    sound = gzip.compress(b"fio version 3 iolog\n1 /a read 0 7\n2 /a read 0 40") + bytes(9)
    last = gzip.compress(b"96\n3 /a read 0 5\n", compresslevel=0)
    assert [e.size_bytes for e in load(sound + last)[0]] == [7, 4096, 5]
    events, notes = load(sound + last.replace(b"96\n", b"97\n"))
    assert ([e.size_bytes for e in events], notes.dropped) == ([7], 1)
    assert ":3: The gzip file is damaged (incorrect data check)" in notes.first_bad


def test_damage_that_hides_the_format_is_named(load):
    with pytest.raises(InputError, match="gzip file is damaged"):
        load(gzip.compress(SAMPLES["fio"] + b"x\n" * 200_000, 0).replace(b"iolog", b"iolof"))


def test_stored_warnings_are_kept_up_to_a_limit(load):
    warnings = json.dumps(list(map(str, range(2 * MAX_WARNINGS)))).encode()
    _, notes = load(SAMPLES["storebench"].replace(b'"warnings":[]', b'"warnings":' + warnings))
    assert len(notes.warnings) == MAX_WARNINGS
