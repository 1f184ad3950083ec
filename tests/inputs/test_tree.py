"""A user's folder is seen whole through its links, with each file once."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.inputs.tree import DANGLING, LOOP, TWICE, UNREADABLE, PassedOver, files_below


def lay_out(root, entries):
    """Each entry is a file's name, or `link>target`."""
    for entry in entries.split():
        name, _, target = entry.partition(">")
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target) if target else path.write_text(name)


def seen(top, *arguments, **options):
    found = list(files_below(str(top), *arguments, **options))
    passed = {os.path.relpath(e.path, top): e.cause for e in found if isinstance(e, PassedOver)}
    return " ".join(sorted(each for each in found if isinstance(each, str))), passed


@pytest.mark.parametrize(
    ("entries", "names", "passed_over"),
    [
        ("d/a/1 p/b/2 d/b>../p/b", "a/1 b/2", {}),
        ("p/1 d>p", "1", {}),
        ("d/1 d/self>. d/up>.. d/root>/", "1", dict.fromkeys(["self", "up", "root"], LOOP)),
        ("p/b/1 p/other d/b>../p/b p/b/up>..", "b/1", {"b/up": LOOP}),
        ("q/d/1 other d>q/d q/d/up>../..", "1", {"up": LOOP}),
        ("p/1 q/2 d/p>../p p/q>../q q/p>../p", "p/1 p/q/2", {"p/q/p": LOOP}),
        ("p/1 d/b>../p d/a>../p", "a/1", {"b": TWICE}),
        ("d/z/1 d/a>z", "z/1", {"a": TWICE}),
        ("p/1 p/in/2 d/a>../p/in d/b>../p", "a/2 b/1", {}),
        ("p/1 d/a>../p/1 d/b>a d/c>../p/./1", "a", {"b": TWICE, "c": TWICE}),
        ("p/1 d/a>../p/1 d/z>../p", "z/1", {"a": TWICE}),
        ("d/.store/1 d/.2 d/a>.store d/b>.2 d/.c>nowhere", "a/1 b", {}),
        ("d/1 d/a>gone d/b>b d/c>1/x", "1", dict.fromkeys("abc", DANGLING)),
        ("d>gone", "", {".": DANGLING}),
        ("d/1 d/null>/dev/null", "1", {}),
        ("other", "", {}),
    ],
)
def test_links_are_followed_or_passed_over(tmp_path, entries, names, passed_over):
    lay_out(tmp_path, entries)
    assert seen(tmp_path / "d") == (names, passed_over)


def test_a_hugging_face_cache_gives_its_shards_by_the_names_that_are_wanted(tmp_path):
    lay_out(tmp_path, "blobs/ab12 snapshots/main/0.tar>../../blobs/ab12")
    assert seen(tmp_path, lambda name: name.endswith(".tar")) == ("snapshots/main/0.tar", {})


def test_a_ladder_of_diamonds_costs_a_step_for_each_folder_and_link(tmp_path):
    lay_out(tmp_path, " ".join(f"{n}/f {n}/a>../{n + 1} {n}/b>../{n + 1}" for n in range(30)))
    steps = []
    names, _ = seen(tmp_path / "0", on_step=lambda: steps.append(1))
    assert (len(names.split()), len(steps)) == (30, 90)


def test_an_unreadable_folder_is_named_and_any_other_fault_is_raised(tmp_path, monkeypatch):
    lay_out(tmp_path, "1 shut/2 lost+found/3")
    scandir, fault = os.scandir, PermissionError(13, "denied")

    def guarded(path):  # Modes do not keep root out.
        if path != str(tmp_path):
            raise fault
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert seen(tmp_path) == ("1", {"shut": UNREADABLE})
    fault = OSError(5, "I/O error")
    with pytest.raises(OSError, match="I/O error"):
        seen(tmp_path)


FOLDERS = st.sampled_from(["d", "d/a", "d/a/b", "p", "p/c", "q"])


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.tuples(FOLDERS, FOLDERS, st.sampled_from(["", "/f", "/l0", "/.."])), max_size=8))
def test_any_links_give_each_file_once(tmp_path_factory, links):
    root = tmp_path_factory.mktemp("tree")
    lay_out(root, "d/f d/a/f d/a/b/f p/f p/c/f q/f")
    for number, (folder, target, rest) in enumerate(links):
        (root / folder / f"l{number}").symlink_to(f"{root}/{target}{rest}")
    contents = [(root / "d" / name).read_text() for name in seen(root / "d")[0].split()]
    assert len(contents) == len(set(contents))
    assert {"d/f", "d/a/f", "d/a/b/f"} <= set(contents)
    assert {f"{t}/f" for f, t, rest in links if f[0] == "d" and rest in ("", "/f")} <= set(contents)
