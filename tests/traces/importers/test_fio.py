import shutil
import subprocess

import pytest

from storebench.errors import InputError
from storebench.traces.events import Notes
from storebench.traces.sources import open_traces
from storebench.traces.stats import analyse


@pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
@pytest.mark.extended
def test_two_runs_of_a_real_fio_appended_to_one_log(tmp_path):
    job = ["fio", "--name=j", "--filename=f", "--size=64k", "--bs=4k", "--write_iolog=log"]
    for more in (["--rw=write", "--fsync=8"], ["--rw=read"]):
        subprocess.run([*job, *more], cwd=tmp_path, check=True, capture_output=True)
    notes = Notes()
    events = list(open_traces([tmp_path / "log"], notes))
    assert [(e.operation, e.offset, e.size_bytes) for e in events if e.size_bytes] == [
        (operation, block * 4096, 4096) for operation in ("write", "read") for block in range(16)
    ]
    assert {"open", "sync", "close"} < {e.operation for e in events}
    assert (notes.source, notes.dropped) == ("fio", 0)


def test_version_2_keeps_waits_and_counts_bad_lines(tmp_path):
    (path := tmp_path / "log").write_text(
        "fio version 2 iolog\n/a add\n/a open\n/a wait 99 0\n/a read 0 5\n/a wait 250 0\n"
        f"/a write 5 6\n/a read 7\n/a read 0 {10**19}\n/a close\n"
    )
    notes = Notes()
    assert [(e.start_ns, e.operation, e.size_bytes) for e in open_traces([path], notes)] == [
        (0, "open", 0), (0, "read", 5), (250_000, "write", 6), (250_000, "close", 0),
    ]  # fmt: skip
    assert (notes.dropped, notes.first_bad) == (
        2,
        f"{path}:8: expected PATH ACTION [OFFSET LENGTH]",
    )


def test_each_version_3_log_is_a_process(tmp_path):
    for stamp in (5, 7):
        (tmp_path / str(stamp)).write_text(f"fio version 3 iolog\n{stamp} /a read 0 1\n")
    events = open_traces([tmp_path], Notes())
    assert [(e.start_ns, e.process) for e in events] == [(5000, 0), (7000, 1)]


def job(name):
    reads = "".join(f"{100 + n * 100_000} {name} read {n * 4096} 4096\n" for n in range(10))
    return f"fio version 3 iolog\n20 {name} add\n100 {name} open\n{reads}1000100 {name} close\n"


def figures(path):
    stats = analyse(open_traces([path], notes := Notes()), notes)
    assert "Give each job its own write_iolog" in notes.warnings[-1]
    return stats.reads, stats.concurrency.threads, round(stats.span_s, 2)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("/d/j.2.0 /d/j.0.0 /d/j.1.0", (30, 3, 1)),
        ("j.0.0 j.1.0 j.0.0 j.1.0", (40, 2, 2)),
        ("a.0.0 b.1.0 file file", (40, 1, 4)),
    ],
)
def test_copies_of_a_job_ran_together_and_others_in_turn(tmp_path, names, expected):
    (tmp_path / "log").write_text("".join(map(job, names.split())))
    assert figures(tmp_path / "log") == expected


def test_wherever_two_jobs_cut_into_each_other_the_log_is_refused(tmp_path):
    one, two = job("j.0.0"), job("j.1.0")
    for cut in range(one.index("read 4096"), one.index("read 12288")):
        (tmp_path / "log").write_text(one[:cut] + two[:cut] + one[cut:] + two[cut:])
        with pytest.raises(InputError, match=r"log:\d+: Several fio jobs .* its own write_iolog"):
            list(open_traces([tmp_path / "log"], Notes()))


def test_a_job_that_was_killed_within_a_line_loses_only_that_line(tmp_path):
    killed, notes = job("a"), Notes()
    (tmp_path / "log").write_text(killed[: killed.index("read 12288") + 7] + job("b"))
    reads = [e.path for e in open_traces([tmp_path / "log"], notes) if e.operation == "read"]
    assert (reads, notes.dropped) == (["a"] * 3 + ["b"] * 10, 1)


def test_lines_with_no_header_above_them_are_not_guessed_at(tmp_path):
    (tmp_path / "log").write_text(job("a")[1:] + job("b"))
    notes = Notes()
    assert {e.path for e in open_traces([tmp_path / "log"], notes)} == {"b"}
    assert notes.dropped == 14


@pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
@pytest.mark.extended
def test_real_jobs_that_share_a_log(tmp_path):
    jobs = ["fio", "--name=j", "--numjobs=3", "--bs=512", "--rw=read", "--ioengine=null"]
    for more in (
        "--size=5k --write_iolog=short",
        "--size=500k --rate_iops=5000 --write_iolog=long",
    ):
        subprocess.run([*jobs, *more.split()], cwd=tmp_path, check=True, capture_output=True)
    assert figures(tmp_path / "short")[:2] == (30, 3)
    with pytest.raises(InputError, match="cut into each other's lines"):
        figures(tmp_path / "long")
