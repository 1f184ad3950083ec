import gzip
import json
import random
from itertools import pairwise

import pytest

from storebench.cli.main import main
from storebench.traces.distribution import Occurrences
from storebench.traces.events import Event, Notes
from storebench.traces.store import read_trace, write_trace

MS = 10**6
A, B, C = "/secret/set/a.jpg", "/secret/out/<script>\x1b[2J", "/secret/settings"
EVENTS = [
    Event((5000 + start) * MS, duration * MS, process, 7, *rest)
    for start, duration, process, *rest in [
        (0, 10, 41, "open", A),
        (10, 20, 41, "read", A, 0, 100),
        (20, 30, 42, "read", A, 50, 50),
        (40, 20, 41, "read", A, 100, 100),
        (60, 0, 41, "read", A, 200, 0),
        (70, 10, 41, "close", A),
        (80, 100, 41, "compute"),
        (100, 10, 42, "rename", C, 0, 0, "/secret/old"),
        (200, 40, 41, "write", B, 0, 1000),
        (240, 10, 41, "sync", B),
    ]
]


@pytest.fixture
def trace(tmp_path):
    path = tmp_path / "in" / "job.sbtrace"
    path.parent.mkdir()
    notes = Notes(
        dropped=2, first_bad="/secret/log:3", warnings=["secret map"], mapped_bytes={C: 9}
    )
    write_trace(path, EVENTS, notes)
    return path


def run(*words):
    return main(["trace", *map(str, words)])


def test_figures_match_those_worked_out_by_hand(trace, capsys):
    assert run("stats", trace, "--format=json") == 0
    out, err = capsys.readouterr()
    stats = json.loads(out)
    expected = {
        "reads": 4,
        "writes": 1,
        "bytes_read": 250,
        "bytes_written": 1000,
        "files": 2,
        "span_s": 0.25,
        "sequential_read_share": 2 / 3,
        "sequential_write_share": 1,
        "metadata_share": 3 / 9,
        "metadata_time_share": 30 / 150,
        "concurrency": {
            "processes": 2,
            "threads": 2,
            "peak_calls": 2,
            "mean_calls": 150 / 130,
            "busy_s": 0.13,
        },
        "reuse": {"files_read": 1, "files_read_again": 1, "reread_share": 50 / 250},
    }
    assert {key: stats[key] for key in expected} == expected
    think = stats["think_time_ns"]  # 0, 10, 0, 10, 120 and 0 ms; and 50 in the other process.
    assert (think["count"], think["total"], think["median"]) == (7, 190 * MS, 10 * MS)
    assert stats["compute_time_ns"]["total"] == 100 * MS
    assert stats["read_size_bytes"]["histogram"] == [[0, 1], [32, 1], [64, 2]]
    assert (stats["file_size_bytes"]["min"], stats["file_size_bytes"]["max"]) == (200, 1000)
    timeline = stats["timeline"]
    assert sum(timeline["bytes_read"]) == 250
    assert timeline["bytes_written"].index(1000) == int(0.2 / timeline["step_s"])
    assert stats["notes"]["dropped"] == 2
    assert "Dropped 2" in err
    assert "/secret/log:3" in err
    assert "secret map" in err


def test_percentiles_are_within_one_percent():
    chance, tally = random.Random(1), Occurrences()
    values = [int(2 ** chance.uniform(0, 40)) for _ in range(2000)]
    for value in values:
        tally.add(value)
    values.sort()
    found = tally.summary()
    assert (found.min, found.max, found.total) == (values[0], values[-1], sum(values))
    expected = values[999], values[1899], values[1979]
    assert (found.p50, found.p95, found.p99) == pytest.approx(expected, rel=0.01)
    assert (found.count, found.median) == (2000, found.p50)


def test_the_table_gives_each_percentile_beside_its_count(trace, capsys):
    assert run("stats", trace) == 0
    words = " ".join(capsys.readouterr().out.split())
    assert "Count Least P50 P95 P99 Most Total Read size 4 0 B 50 B 100 B 100 B" in words


@pytest.mark.parametrize(("form", "shown"), [("html", "&lt;script&gt;?"), ("table", "<script>?")])
def test_paths_stay_text(trace, capsys, form, shown):
    assert run("stats", trace, "--format", form) == 0
    assert f"/secret/out/{shown}[2J" in capsys.readouterr().out


def test_import_keeps_every_event(trace, tmp_path):
    assert run("import", trace, "-o", tmp_path / "out") == 0
    assert list(read_trace(tmp_path / "out", Notes())) == EVENTS


def test_anonymising_keeps_only_the_folder_structure(trace, tmp_path):
    out, notes = tmp_path / "out", Notes()
    assert run("import", trace, "-o", out, "--anonymize") == 0
    assert b"secret" not in gzip.decompress(out.read_bytes())
    events = list(read_trace(out, notes))
    names = {A: "/n0/n1/n2", C: "/n0/n3", B: "/n0/n5/n6", "": ""}
    assert [event.path for event in events] == [names[event.path] for event in EVENTS]
    assert (events[0].start_ns, events[0].process, notes.dropped) == (0, 0, 2)
    assert notes.mapped_bytes == {names[C]: 9}
    assert run("export", trace, "-o", out, "--anonymise") == 0
    assert "secret" not in out.read_text()


def test_under_keeps_one_folder_and_refuses_an_unused_one(trace, tmp_path, capsys):
    out = tmp_path / "out"
    assert run("import", trace, "-o", out, "--under", "/secret/set/") == 0
    assert run("import", trace, "-o", out, "--under", "/secret/se") == 2
    assert "nothing under /secret/se." in capsys.readouterr().err
    assert list(read_trace(out, notes := Notes())) == EVENTS[:7]
    assert not notes.mapped_bytes


def test_exported_spans_never_overlap_on_a_track(tmp_path):
    chance, source, out = random.Random(2), tmp_path / "in.sbtrace", tmp_path / "out.json"
    events = [Event(i * MS, chance.randrange(9) * MS, i % 2, 1, "read", B, i, 1) for i in range(99)]
    write_trace(source, events, Notes())
    assert run("export", source, "-o", out) == 0
    spans = [r for r in json.loads(out.read_text())["traceEvents"] if r["ph"] == "X"]
    times = [(span["ts"] * 1000, span["dur"] * 1000) for span in spans]
    assert times == [event[:2] for event in events]
    for a, b in pairwise(sorted(spans, key=lambda span: span["tid"])):
        assert a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"]


@pytest.mark.parametrize("command", ["stats", "import", "export"])
def test_inputs_and_records_are_never_replaced(trace, tmp_path, capsys, command):
    link, record, before = tmp_path / "link", tmp_path / "summary.json", trace.read_bytes()
    link.symlink_to(trace)
    record.write_text("{}")
    for source, output in [(trace, trace), (trace, link), (trace.parent, trace), (trace, record)]:
        assert run(command, source, "-o", output) == 2
        assert "would be lost" in capsys.readouterr().err
    assert (trace.read_bytes(), record.read_text()) == (before, "{}")
