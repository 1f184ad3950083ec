import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from storebench.cli.main import main
from storebench.traces.events import Notes
from storebench.traces.importers import darshan
from storebench.traces.importers.dftracer_records import records
from storebench.traces.sources import open_traces

PUBLIC = Path(__file__).parents[3] / "shared" / "traces"
pytestmark = pytest.mark.skipif(not PUBLIC.is_dir(), reason="../shared/traces is absent")

# Records, POSIX calls, span in seconds and compute spans; then what `transfers` gives.
DFTRACER = {
    "unet3d-hdf5": ((18_279, 10_581, 56.695, 200), (7_200, 117_265_568_800, 1, 11_420, 161)),
    "unet3d-npz-2023.pfw.gz": ((93_894, 88_090, 105.256, 5), (5_734, 21_455_286_649, 0, 0, 99)),
    "posix-small-2023.pfw": ((1_012, 1_012, 1.898, 0), (1_000, 131_072_000, 1, 3_276_800, 1)),
}


def transfers(events):
    reads, writes = ([e.size_bytes for e in events if e.operation == o] for o in ("read", "write"))
    files = {e.path for e in events if e.operation in ("read", "write")}
    return len(reads), sum(reads), len(writes), sum(writes), len(files)


@pytest.mark.parametrize("name", DFTRACER)
def test_dftracer_traces_give_their_counted_figures(name):
    path, notes = PUBLIC / f"dftracer-{name}", Notes()
    events = list(open_traces([path], notes))
    files = path.iterdir() if path.is_dir() else [path]
    lines = [record for file in files for _, record in records(file, notes)]
    spans = [r for r in lines if r.ts]
    span_us = max(r.ts + r.dur for r in spans) - min(r.ts for r in spans)
    posix, computes = sum(r.cat == "POSIX" for r in lines), sum(not e.path for e in events)
    counted = (len(lines), posix, round(span_us / 1e6, 3), computes)
    assert (counted, transfers(events)) == DFTRACER[name]
    assert notes == Notes(source="dftracer")


@pytest.mark.parametrize(
    ("name", "span_s"), [("unet3d-hdf5", 55.367), ("posix-small-2023.pfw", 1.898)]
)
def test_the_span_of_the_stats_covers_only_calls_and_compute(name, span_s, capsys):
    """The counted span of the first, 56.695 s, includes the program's other spans."""
    assert main(["trace", "stats", str(PUBLIC / f"dftracer-{name}"), "--format", "json"]) == 0
    assert round(json.loads(capsys.readouterr().out)["span_s"], 3) == span_s


@pytest.mark.skipif(not find_spec("darshan"), reason="the extra 'darshan' is not installed")
def test_the_darshan_log_gives_its_counted_figures(monkeypatch):
    path, notes = PUBLIC / "darshan-unet3d-dxt.darshan", Notes()
    job, *segments = read_once = list(darshan.records(path, notes))
    monkeypatch.setattr(darshan, "records", lambda *_: read_once)  # PyDarshan is slow to start.
    events = list(open_traces([path], notes))
    file_records = sum(each.operation == "read" for each in segments)
    assert (file_records, len(events), job.has_dxt) == (969, 1_953, True)
    assert transfers(events) == (1_952, 14_007_376, 1, 11_420, 122)
    assert notes.dropped == 0
