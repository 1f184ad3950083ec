"""Today's read phases verify the data of every release where it lies, and `clean` removes it."""

import json

import pytest

from .release import each_case, each_read, extended_unless

OLDEST_OF_EACH_READ = {row[1:]: row for row in reversed(each_read())}


def identities(paths):
    """Data that was made again has the same names, and may have the same bytes."""
    return [(path.stat().st_ino, path.stat().st_mtime_ns, path.read_bytes()) for path in paths]


def phases_in(summaries):
    return [phase for path in summaries for phase in json.loads(path.read_text())["phases"]]


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("release", "name", "read"), extended_unless(each_read()), ids=str)
def test_every_byte_verifies_and_nothing_is_made_again(release, name, read, stored):
    case = stored(release, name)
    files, earlier = case.files_of(read), set(case.product.results.rglob("summary.json"))
    before = identities(files)

    done = case.run(case.reads[read]["command"])

    assert done.returncode == 0, done.output
    assert identities(case.files_of(read)) == before
    phases = phases_in(set(case.product.results.rglob("summary.json")) - earlier)
    windows = [window for phase in phases for window in phase["windows"]]
    verified_bytes = sum(window["verified_bytes"] for window in windows)
    assert verified_bytes == sum(window["read_bytes"] for window in windows)
    assert verified_bytes >= sum(path.stat().st_size for path in files) > 0


@pytest.mark.extended
@pytest.mark.parametrize(("release", "name", "read"), [*OLDEST_OF_EACH_READ.values()], ids=str)
def test_one_flipped_bit_fails_the_read(release, name, read, stored):
    """Shows that the test above can fail. Once for each kind of data is enough for that."""
    case = stored(release, name)
    victim = case.files_of(read)[-1]
    content = bytearray(victim.read_bytes())
    content[len(content) * 2 // 3] ^= 1
    victim.write_bytes(content)

    done = case.run(case.reads[read]["command"])

    assert done.returncode == 1, done.output
    assert victim.name in done.output
    assert victim.read_bytes() == content


@pytest.mark.parametrize(
    ("release", "name"),
    extended_unless(
        [(release, name) for release, name in each_case() if name != "faults"],
        {"checkpointing", "training", "own-folder"},
    ),
    ids=str,
)
def test_clean_removes_the_data_and_keeps_a_users_files(release, name, stored):
    case = stored(release, name)
    storage = case.product.storage
    assert list(storage.rglob("storebench-manifest.json"))
    # All that is in .storebench-work is storebench's, so users keep nothing there.
    folders = {path.parent for path in files_in(storage) if ".storebench-work" not in path.parts}
    notes = {folder / "notes.txt" for folder in (storage, *folders)}
    for path in notes:
        path.write_text("mine")

    done = case.run("storebench clean storebench-data")

    assert done.returncode == 0, done.output
    assert files_in(storage) == notes
    assert {path.read_text() for path in notes} == {"mine"}
