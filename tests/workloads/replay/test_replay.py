import re
import zlib
from collections import Counter

import msgspec
import pytest

from edited_runs import finding_of, result_of
from s3_runs import aim
from storebench.errors import InputError
from storebench.results.reader import read_results
from storebench.results.run import PhaseRecord, Run
from storebench.traces.events import Event, Notes
from storebench.traces.store import write_trace
from storebench.workloads.draft import Request
from storebench.workloads.replay import steps
from storebench.workloads.replay.definition import WORKLOAD as REPLAY
from storebench.workloads.replay.program import Compiler
from storebench.workloads.replay.settings import ReplaySettings
from storebench.workloads.replay.survey import TraceSurvey

FAST = "--sb-param=replay.speed=max"


def job(outside="/outside"):
    """Stream 2 reads what stream 1 publishes, and would get there first if it did not wait."""
    calls = [
        *((1, "read", "../../../in", 3000 * n, 3000) for n in range(100)),
        (1, "read", "../../../in", 300_000, 0),
        (1, "create", "/out/tmp"),
        *((1, "write", "/out/tmp", 5000 * n, 5000) for n in range(20)),
        (1, "write", "/out/tmp", 10, 100),
        (1, "sync", "/out/tmp"),
        (1, "close", "/out/tmp"),
        (1, "rename", "/out/tmp", 0, 0, "/out/final"),
        (2, "open", "/out/./final"),
        (2, "read", "/out/final", 0, 100_000),
        (2, "close", "/out/final"),
        (1, "remove", "/out/final"),
        (3, "read", outside, 0, 70_000),
        (3, "write", outside, 5, 7),
        (3, "truncate", outside),
        (3, "list", "/out"),
        (3, "remove", outside),
    ]
    return [Event(n * 100_000, 1000, 1, *call) for n, call in enumerate(calls)]


def moved(events, operation):
    return [event.size_bytes for event in events if event.operation == operation]


def replayed(product, events, *options, **how):
    write_trace(product.folder / "job.sbtrace", events, Notes())
    done = product.suite("replay", "--sb-trace=job.sbtrace", *options, **how)
    assert done.returncode == 0, done.output
    phases = [phase for run in read_results([product.results]).runs for phase in run.phases]
    return [window for phase in phases for window in phase.windows if window.name == "replay"]


def test_four_copies_move_four_times_the_bytes_and_stay_inside_the_storage(product):
    mine = product.write("mine.txt", "mine")
    events = job(str(mine))
    (window,) = replayed(product, events, FAST, "--sb-param=replay.copies=4")
    assert window.read_bytes == 4 * sum(moved(events, "read"))
    assert window.written_bytes == 4 * sum(moved(events, "write"))
    assert sum(window.values["skipped_truncate_calls"]) == 4
    assert mine.read_text() == "mine"
    names = {path.name for path in product.folder.iterdir()} - {".pytest_cache"}
    assert names == {"mine.txt", "job.sbtrace", product.storage.name, product.results.name}


@pytest.mark.extended
def test_a_folders_calls_on_a_file_are_counted_under_their_own_names(product):
    calls = [("read", "/data/a", 0, 4096), ("list", "/data/a"), ("mkdir", "/data/a")]
    events = [Event(n * 100_000, 1000, 1, 1, *call) for n, call in enumerate(calls)]
    (window,) = replayed(product, events, FAST)
    assert [window.total(f"skipped_{call}_calls") for call in ("list", "mkdir")] == [1, 1]


@pytest.mark.extended
def test_a_host_that_cannot_see_the_trace_replays_its_copy(cluster):
    options = (FAST, "--sb-param=replay.copies=2", "--sb-hosts=alpha:1,beta:1")
    (window,) = replayed(cluster.product, job(), *options, prefix=cluster.prefix())
    assert window.read_bytes == 2 * sum(moved(job(), "read"))
    assert cluster.product.report()["results"][0]["hosts"] == 2
    assert not cluster.survivors()


@pytest.mark.extended
def test_a_traced_replay_has_the_reads_and_writes_of_its_source(product):
    events = [event for event in job() if event.thread != 3]
    replayed(product, events, "-k", "test_prepare")
    calls = "trace=pread64,preadv,preadv2,pwrite64,read,write"
    strace = ("strace", "-ff", "--seccomp-bpf", "-y", "-s0", "-e", calls, "-o", "seen")
    replayed(product, events, "-k", "test_replay", FAST, prefix=strace)
    text = "".join(path.read_text() for path in product.folder.glob("seen.*"))
    seen = re.findall(r"^p?(read|write)\w*\(\d+<[^>]*/[0-9a-f]{24}>.* = (\d+)$", text, re.M)
    wanted = [(kind, str(size)) for kind in ("read", "write") for size in moved(events, kind)]
    assert Counter(seen) == Counter(wanted)


@pytest.mark.extended
@pytest.mark.parametrize(
    "option", ["--sb-storage=null://", "--sb-direct", "--sb-param=replay.mode=schedule"]
)
def test_a_replay_can_be_repeated_in_any_setting(product, option):
    windows = replayed(product, job(), option, "--sb-runs=2")
    assert [window.read_bytes for window in windows] == [sum(moved(job(), "read"))] * 2
    assert ("lateness" in windows[0].latency) == ("schedule" in option)


@pytest.mark.extended
def test_a_damaged_input_fails_the_replay(product):
    replayed(product, job(), "-k", "test_prepare")
    (path,) = product.storage.rglob(steps.name_of("../../../in"))
    path.write_bytes(bytes(path.stat().st_size))
    done = product.suite("replay", "--sb-trace=job.sbtrace", "-k", "test_replay")
    assert done.returncode == 1
    assert "corrupted" in done.output


def test_streams_that_share_a_changed_file_stay_together_and_wait_their_turn():
    survey = TraceSurvey(job())
    assert sorted(sorted(group.streams) for group in survey.groups) == [[0, 1], [2]]
    compiler = Compiler(survey, ReplaySettings(trace=""), steps.Abilities())
    programs = {
        piece.stream: msgspec.msgpack.decode(zlib.decompress(piece.packed))
        for piece in compiler.pieces(job(), 1)
    }
    waits = {n: [step[3] for step in each if step[0] == steps.WAIT] for n, each in programs.items()}
    assert waits == {0: [0, 4], 1: [1, 1, 1], 2: []}


@pytest.mark.parametrize("path", ["../../x", "/etc/passwd", "a/../..", "/", "", "a\0b", "\udcff"])
def test_nothing_of_a_recorded_path_is_kept(path):
    assert re.fullmatch("[0-9a-f]{24}/[0-9a-f]{24}", steps.name_of(path))


def test_a_bad_trace_is_refused_as_the_case_is_resolved(tmp_path):
    (tmp_path / "notes").write_text("not a trace\n")
    with pytest.raises(InputError, match="notes"):
        REPLAY.resolve(Request(model=str(tmp_path / "notes")))


@pytest.mark.extended
def test_on_s3_a_rewrite_becomes_an_append_and_the_bytes_stay(product, s3_prefix):
    aim(product, s3_prefix, s3_prefix.server.endpoint)
    (window,) = replayed(product, job(), FAST)
    assert window.read_bytes == sum(moved(job(), "read"))
    assert window.written_bytes == sum(moved(job(), "write"))
    assert sum(window.values["emulated_writes_as_appends"]) == 1


def test_what_a_trace_lacks_draws_a_warning():
    phase = PhaseRecord(name="replay", status="passed", facts={"trace_warnings": ["cut short"]})
    spec = REPLAY.resolve(Request(model="nlp", scale=0.01))
    result = result_of(Run(path="run", stamp="", spec=spec, phases=(phase,)))
    assert (finding_of(result, "trace-whole").outcome, result.verdict) == ("warn", "UNRATED")
