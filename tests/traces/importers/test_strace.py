import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.errors import InputError
from storebench.traces.events import Notes
from storebench.traces.importers import strace
from storebench.traces.importers.strace_log import Syscall

SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)
LOG = r"""1 1.000001 openat(AT_FDCWD</w>, "a \303\251", O_WRONLY|O_CREAT|O_TRUNC, 0666) = 3</w/a \303\251> <0.000002>
1 1.1 clone(child_stack=NULL, flags=SIGCHLD <unfinished ...>
2 1.2 write(3</w/a \303\251>, ""..., 5) = 5 <0.1>
1 1.3 <... clone resumed>) = 2 <0.2>
1 1.4 writev(3</w/a \303\251>,  <unfinished ...>
2 1.5 write(4<pipe:[7]>, ""..., 1) = 1 <0.1>
1 1.6 <... writev resumed>[...], 2) = 7 <0.2>
2 1.7 +++ exited with 0 +++
1 1.8 unlink("a \303\251") = 0 <0.1>
1 1.9 pwritev2(3</w/a \303\251>(deleted), [...], 2, 100, 0) = 2 <0.1>
1 2.0 openat(AT_FDCWD</w>, "no", O_RDONLY) = -1 ENOENT (No such file or directory) <0.1>
1 2.1 close(3</w/a \303\251>(deleted)) = 0 <0.1>
"""  # noqa: E501


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("strace") / "log"

    def read(text):
        path.write_text(text)
        notes = Notes()
        return list(strace.read(path, notes)), notes

    return read


def test_a_child_shares_the_offset_even_before_its_fork_returns(read):
    events, notes = read(LOG)
    assert strace.recognises(LOG.encode())
    assert {event.path for event in events} == {"/w/a é"}
    assert [(e.process, e.operation, e.offset, e.size_bytes) for e in events] == [
        (1, "create", 0, 0),
        (2, "write", 0, 5),
        (1, "write", 5, 7),
        (1, "remove", 0, 0),
        (1, "write", 100, 2),
        (1, "close", 0, 0),
    ]
    assert events[2][:2] == (1_400_000_000, 200_000_000)
    assert notes.dropped == 0


def test_a_plain_log_is_followed_through_its_opens(read):
    events, notes = read(
        'chdir("/w") = 0\n'
        'open("d/../log", O_WRONLY|O_APPEND) = 3\n'
        "fstat(3, {st_mode=S_IFREG|0644, st_size=40, ...}) = 0\n"
        "clone(flags=CLONE_FILES|CLONE_THREADstrace: Process 9 attached\n) = 9\n"
        "[pid     9] dup2(3, 7) = 7\n"
        '[pid     8] write(7, "a, \\") = 1", 9) = 9\n'
        'write(1, "hello", 5) = 5\n'
        'write(3, "cut sh'
    )
    assert [e[4:8] for e in events if e.size_bytes] == [("write", "/w/log", 40, 9)]
    assert notes.dropped == 1
    assert notes.first_bad.endswith(":9: the call has no result")


@SEEDED
@given(
    st.text('a é,"<>\\()=1[{\n', min_size=1),
    st.lists(st.tuples(st.sampled_from([1, 2]), st.integers(0, 1 << 30), st.booleans())),
)
def test_any_name_and_interleaving_give_the_true_offsets(read, name, calls):
    label = "".join(f"\\{b:03o}" if b > 126 or b in b'"<>\\\n' else chr(b) for b in name.encode())
    lines = [f'1 1.0 open("/{label}", O_RDONLY) = 3</{label}> <0.1>', "1 1.0 fork() = 2 <0.1>"]
    expected, offset = [], 0
    for task, size, split in calls:
        gap = f" <unfinished ...>\n{task} 2.0 <... read resumed>" if split else ""
        lines.append(f'{task} 1.0 read(3</{label}>, {gap}""..., {size}) = {size} <0.1>')
        expected.append((task, "read", f"/{name}", offset, size))
        offset += size
    events, notes = read("\n".join(lines))
    assert [event[3:8] for event in events[1:]] == expected
    assert notes.dropped == 0


@SEEDED
@given(st.integers(0, len(LOG)), st.integers(0, 60), st.text('"<>(),=-\\ 19x\n', max_size=5))
def test_damage_loses_only_what_it_touches(read, start, length, junk):
    events, _ = read(LOG[:start] + junk + LOG[start + length :])
    assert len(events) >= 2
    assert all(event.offset >= 0 and event.size_bytes >= 0 for event in events)


def test_mapped_data_is_named_and_libraries_and_shared_memory_are_not(read):
    def mapping(path, size_bytes=4096, how="PROT_READ, MAP_SHARED", offset="0"):
        return f"mmap(NULL, {size_bytes}, {how}, 3<{path}>, {offset}) = 0x7f0000000000\n"

    _, notes = read(
        mapping("/d/train.bin", 1 << 20, offset="0x100000")
        + mapping("/d/train.bin")
        + mapping("/usr/lib/locale/locale-archive")
        + mapping("/d/venv/lib/python3.11/site-packages/torch/lib/kernels.bin")
        + mapping("/d/plugin", how="PROT_READ|PROT_EXEC, MAP_PRIVATE")
        + mapping("/dev/shm/torch_1_2", how="PROT_READ|PROT_WRITE, MAP_SHARED")
    )
    assert notes.mapped_bytes == {"/d/train.bin": 2 << 20}
    assert "mapped /d/train.bin (2.00 MiB) into" in notes.warnings[-1]


def test_open_files_and_the_working_folder_move_with_a_folder(read):
    events, _ = read(
        'chdir("/w/tmp") = 0\n'
        'open("in/log", O_WRONLY|O_TRUNC|O_APPEND) = 3\n'
        'write(3, "", 5) = 5\n'
        'renameat2(AT_FDCWD, "/w/tmp", AT_FDCWD, "/w/out", RENAME_EXCHANGE) = 0\n'
        'write(3, "", 2) = 2\n'
        'unlink("in/log") = 0\n'
    )
    assert [event[4:7] for event in events[-2:]] == [
        ("write", "/w/out/in/log", 5),
        ("remove", "/w/out/in/log", 0),
    ]


def test_sizes_follow_a_nested_folder_through_two_moves_and_no_others_do(read):
    events, _ = read(
        'stat("/a/b/c/log", {st_mode=S_IFREG|0644, st_size=7, ...}) = 0\n'
        'stat("/a/bb/log", {st_mode=S_IFREG|0644, st_size=9, ...}) = 0\n'
        'rename("/a/b", "/a/d") = 0\n'
        'rename("/a", "/e") = 0\n'
        + "".join(
            f'open("{folder}/log", O_WRONLY|O_APPEND) = 3\nwrite(3, "", 1) = 1\nclose(3) = 0\n'
            for folder in ("/e/d/c", "/e/bb", "/a/b/c")
        )
    )
    assert [event.offset for event in events if event.operation == "write"] == [7, 9, 0]


def test_the_log_gives_straces_time_for_a_call_and_the_calls_that_were_not_kept(read):
    calls = ['open("/a", O_RDONLY) = 3', *["lseek(3, 0, SEEK_SET) = 0", 'read(3, "", 1) = 1'] * 20]
    _, notes = read("".join(f"1.{50 * n:06} {call} <0.000010>\n" for n, call in enumerate(calls)))
    assert (notes.stop_ns, notes.unkept_calls) == (40_000, {"read": 1})


@pytest.mark.parametrize("label", ["", "</a>"])
def test_a_close_under_way_does_not_close_the_next_file_with_its_number(read, label):
    events, notes = read(
        f'1 open("/a", O_RDONLY) = 3{label}\n'
        "1 clone(flags=CLONE_FILES|CLONE_THREAD) = 2\n"
        f"1 close(3{label} <unfinished ...>\n"
        f'2 open("/b", O_RDONLY) = 3{label.replace("a", "b")}\n'
        "1 <... close resumed>) = 0\n"
        '2 read(3, "", 5) = 5\n'
        "2 close(3) = 0\n"
    )
    assert [event[3:6] for event in events[1:]] == [
        (2, "open", "/b"), (1, "close", "/a"), (2, "read", "/b"), (2, "close", "/b"),
    ]  # fmt: skip
    assert notes.dropped == 0


def test_a_long_chain_of_early_children_is_followed(read):
    chain = "".join(f"{task} fork() = {task + 1}\n" for task in range(2, 2000))
    events, _ = read(
        f'1 open("/a", O_RDONLY) = 3\n1 fork( <unfinished ...>\n{chain}'
        '2000 read(3, "", 5) = 5\n1 <... fork resumed>) = 2\n'
    )
    assert events[-1][3:6] == (2000, "read", "/a")


@pytest.mark.parametrize("opening", ["[", "{", '"'])
def test_what_is_never_closed_takes_the_rest_of_the_arguments(opening):
    """Going back to try each later opening would take quadratic time."""
    call = Syscall(1, 1, 0, 0, "read", f"3, {opening}a, b", 0)
    assert call.arguments() == ["3", f"{opening}a, b"]


def test_a_path_that_is_too_deep_costs_no_memory_for_each_folder(read):
    tracemalloc.start()
    events, notes = read(f'open("{"/a" * 10_000}", O_TRUNC) = 3\n')
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (events, notes.dropped) == ([], 1)
    assert peak_bytes < 5 << 20


def test_only_processes_that_never_end_meet_the_limit_on_descriptors(read, monkeypatch):
    monkeypatch.setattr(strace, "MAX_INHERITED_DESCRIPTORS", 2)
    opening, tasks = '1 open("/a", O_RDONLY) = 3\n', (2, 3, 4)
    assert read(opening + "".join(f"1 fork() = {n}\n{n} +++ exited with 0 +++\n" for n in tasks))[0]
    with pytest.raises(InputError, match=r"log:4: .*limit of 2 descriptors"):
        read(opening + "".join(f"1 fork() = {n}\n" for n in tasks))
