import signal
import sys
from collections import Counter

import pytest

from product import TINY, wait_for
from storebench.errors import InputError
from storebench.traces.capture import placer, record
from storebench.traces.events import Notes
from storebench.traces.store import read_trace

PROGRAM = """
import mmap, os, threading
file = open("data/a", "w+b", 0)
thread = threading.Thread(target=file.write, args=(b"12",))
thread.start(); thread.join()
if not os.fork():
    file.write(b"345"); os._exit(0)
os.wait()
os.rename("data/a", "data/b")
file.write(b"6")
mmap.mmap(file.fileno(), 0)
open("outside", "w").write("x")
print("hello")
raise SystemExit(3)
"""
RECORD = ("trace", "record", "--under", "data", "-o", "t.sbtrace", "--")


def saved(product):
    return list(read_trace(product.folder / "t.sbtrace", Notes()))


@pytest.mark.extended
def test_a_failing_program_is_recorded_with_its_threads_and_children(product):
    product.write("data/other", "")
    done = product.cli(*RECORD, sys.executable, "-c", PROGRAM)
    assert (done.returncode, done.stdout) == (3, "hello\n")
    assert "mapped b (6 bytes) into memory (mmap)" in done.stderr
    writes = [event for event in saved(product) if event.operation == "write"]
    assert [event[5:8] for event in writes] == [("a", 0, 2), ("a", 2, 3), ("b", 5, 1)]
    assert len({event.thread for event in writes}) == 3
    assert len({event.process for event in writes}) == 2


@pytest.mark.extended
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_recording_is_saved(product, stop):
    product.write("data/other", "")
    program = ["sh", "-c", "echo hi > data/a; : > ready; exec sleep 20"]
    process = product._start([sys.executable, "-m", "storebench.cli", *RECORD, *program], None)
    wait_for((product.folder / "ready").exists)
    process.send_signal(stop)
    assert product.finish(process).returncode == 128 + stop
    assert sum(event.size_bytes for event in saved(product)) == 3


def test_a_missing_or_refused_strace_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="strace is not installed"):
        record([sys.executable], [tmp_path], tmp_path / "t")
    fake = tmp_path / "strace"
    fake.write_text("#!/bin/sh\necho 'PTRACE_TRACEME: Operation not permitted' >&2; exit 1\n")
    fake.chmod(0o755)
    with pytest.raises(InputError, match="ptrace is refused"):
        record([sys.executable], [tmp_path], tmp_path / "t")


def test_several_folders_keep_their_files_apart(tmp_path):
    place = placer([tmp_path / "a/data", tmp_path / "b/data"])
    names = [place(f"{tmp_path}/{name}") for name in ("a/data/x", "b/data/x", "a/data2/x")]
    assert names == ["data/x", "data-2/x", None]


def test_a_runs_own_trace_has_the_operations_and_bytes_of_its_report(product):
    product.write(
        "test_own.py",
        """
        def work(rank):
            rank.storage.write(f"untimed-{rank.index}", b"x")
            with rank.timed("work"):
                for number in range(150):
                    rank.storage.write(f"{rank.index}-{number}", b"x" * number, sync=False)
                    rank.storage.read(f"{rank.index}-{number}")
                rank.think(0.01)

        def test_own(ranks):
            outcome = ranks.run(work)
            print("COUNTED", outcome.operations("work"), outcome.read_bytes("work"),
                  outcome.written_bytes("work"))
        """,
    )
    done = product.pytest("test_own.py", "-s", TINY[0], "--sb-save-trace")
    assert done.returncode == 0, done.output
    (path,) = product.results.rglob("*.sbtrace")
    notes, calls, moved = Notes(), Counter(), Counter()
    events = list(read_trace(path, notes))
    for event in events:
        calls[event.operation] += 1
        moved[event.operation] += event.size_bytes
    assert f"COUNTED {calls['close']} {moved['read']} {moved['write']}\n" in done.output
    assert (calls["create"], calls["open"], calls["compute"]) == (300, 300, 2)
    assert {event.process for event in events if event.path == "1-7"} == {1}
    assert (notes.dropped, notes.warnings) == (0, [])
