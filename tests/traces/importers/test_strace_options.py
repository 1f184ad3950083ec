"""One program's figures are the same under each of strace's ways to print a line."""

import shutil
import subprocess

import pytest

from storebench.traces.events import Notes
from storebench.traces.sources import open_traces

MS = 10**6
CALLS = {
    0: 'openat(AT_FDCWD</d>, "a", O_RDONLY) = 3</d/a>',
    400: 'read(3</d/a>, ""..., 4096) = 4096',
    700: 'read(3</d/a>, ""..., 4096) = 4096',
    1900: 'read(3</d/a>, ""..., 4096) = 4096',
    1950: "close(3</d/a>) = 0",
}
TIMES = {
    "-ttt": "{unix:.6f}",
    "-r": "{gap:13.6f}",
    "-r in ns": "{gap:16.9f}",
    "-ttt -r": "{unix:.6f} (+{gap:13.6f})",
    "-t -r": "{day} (+{gap:13.6f})",
    "-tt -r in s": "{day}.{us:06} (+{gap:6.0f})",
    "-ttt in s, -r": "{whole} (+{gap:13.6f})",
}


def log(time, task="", more="", after=""):
    lines, last_ms = [], 0
    for at_ms, call in CALLS.items():
        whole, ms = divmod(at_ms + 500, 1000)
        stamp = time.format(
            unix=1_700_000_000 + whole + ms / 1000,
            whole=1_700_000_000 + whole,
            day=("23:59:59", "00:00:00", "00:00:01")[whole],
            us=ms * 1000,
            gap=(at_ms - last_ms) / 1000,
        )
        lines.append(f"{task}{stamp} {more}{call}{after}\n")
        last_ms = at_ms
    return "".join(lines)


def load(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    notes = Notes()
    return list(open_traces([folder], notes)), notes


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize(
    ("task", "more", "after"),
    [
        ("", "[ 257] ", ""),
        ("1     ", "[00007f0000001000] ", " <0>"),
        ("4100<a\\76 b] [1> ", "[   0] [????????????????] ", "\n > /lib/libc.so.6(f+0x1) [0x2]"),
        ("[pid  4100] ", "", "\n | 00000  61 62  ab |"),
    ],
)
def test_every_start_of_a_line_gives_the_same_times(tmp_path, time, task, more, after):
    events, notes = load(tmp_path, {"log": log(TIMES[time], task, more, after)})
    assert [e.start_ns - events[0].start_ns for e in events] == [ms * MS for ms in CALLS]
    assert [e.offset for e in events if e.operation == "read"] == [0, 4096, 8192]
    assert notes == Notes(source="strace")


def test_gaps_are_known_in_a_log_that_has_lost_its_start(tmp_path):
    rest = log(TIMES["-r"], "4100  ").split("\n", 3)[3]
    events, _ = load(tmp_path, {"log": rest + rest})
    assert [e.start_ns for e in events] == [1200 * MS, 2450 * MS]


@pytest.mark.parametrize(("time", "span_ms"), [("{day}", 2000), ("{gap:6.0f}", 1000)])
def test_whole_seconds_are_named(tmp_path, time, span_ms):
    events, notes = load(tmp_path, {"log": log(time)})
    assert (events[-1].start_ns - events[0].start_ns, len(events)) == (span_ms * MS, 5)
    assert len({e.thread for e in events}) == 1
    assert "in whole seconds" in notes.warnings[0]


def apart(*stamps):
    parent = [
        'open("/a", O_RDONLY) = 3',
        "clone(flags=CLONE_FILES|CLONE_THREAD) = 10",
        'read(3, "", 5) = 5',
        "close(3) = 0",
    ]
    *own, childs = stamps
    return {
        "log.9": "".join(f"{stamp} {call}\n" for stamp, call in zip(own, parent, strict=True)),
        "log.10": f'{childs} read(3, "", 7) = 7\n',
    }


def test_the_logs_of_ff_are_joined_across_midnight(tmp_path):
    stamps = "23:59:58.000000", "23:59:59.000000", "00:00:02.000000", "00:00:03.000000"
    events, notes = load(tmp_path, apart(*stamps, "00:00:01.000000"))
    assert [e[2:8] for e in events[1:3]] == [
        (9, 10, "read", "/a", 0, 7),
        (9, 9, "read", "/a", 7, 5),
    ]
    assert not notes.warnings


def test_ff_with_gaps_keeps_its_counts_and_names_the_doubt(tmp_path):
    events, notes = load(tmp_path, apart("     0.000000", *["     0.100000"] * 4))
    assert {(e.process, e.thread, e.size_bytes) for e in events if e.size_bytes} == {
        (9, 9, 5),
        (9, 10, 7),
    }
    assert "made with -ff, the span" in notes.warnings[0]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
@pytest.mark.extended
@pytest.mark.parametrize(
    "options",
    ["-f -r -i -n", "-f -t -r -Y -y -T", "-ff -tt -r -n", "-f -r -k -e openat,dup2,read,%process"],
)
def test_a_real_strace(tmp_path, options):
    (tmp_path / "data").write_bytes(bytes(300))
    (logs := tmp_path / "logs").mkdir()
    program = "exec <data; head -c 100; sleep 0.2; head -c 200; true"
    command = ["strace", *options.split(), "-o", logs / "log", "sh", "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    if done.returncode:
        pytest.skip(f"strace cannot trace so here: {done.stderr.decode()}")
    events, notes = load(logs, {})
    first, second = (e for e in events if e.operation == "read" and e.path.endswith("data"))
    assert (first[6:8], second[6:8]) == ((0, 100), (100, 200))
    assert first.process != second.process
    assert second.start_ns - first.start_ns >= 200 * MS
    assert notes.dropped == 0
