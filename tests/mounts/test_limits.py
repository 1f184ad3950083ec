"""Mounts that lack something: what can run does, the result says so, and `doctor` agrees."""

import pytest

from product import QUICK_TRAINING, TINY, counts, refused
from storebench.storage.locks.folder import lock_folder

pytestmark = pytest.mark.extended

MOUNTPOINT = ("rename=ENOSYS", "truncate=EPERM", "chmod=EPERM", "utimens=EPERM", "append-only")


def checkpoint(mounts, point, *arguments):
    small = (*TINY, *counts(2, 2))
    return mounts.product.suite("checkpointing", *small, f"--sb-storage={point}", *arguments)


def doctor(mounts, point):
    done = mounts.product.cli("doctor", f"--storage={point}")
    assert "Traceback" not in done.output
    return done, {line[6:21].strip(): line.split()[0] for line in done.stdout.splitlines()}


@pytest.mark.parametrize(
    ("limits", "lacks"),
    [
        (MOUNTPOINT, ["rename", "random writes"]),
        (["fsync=EINVAL", "rename=EXDEV", "statfs=ENOSYS"], ["fsync", "rename"]),
    ],
)
def test_checkpointing_and_training_run_and_say_what_is_missing(mounts, limits, lacks):
    product, point = mounts.product, mounts.limited(*limits)
    done, statuses = doctor(mounts, point)
    assert done.returncode == 0, done.output
    assert [n for n in ("fsync", "rename", "random writes") if statuses[n] == "warn"] == lacks
    for done in (
        checkpoint(mounts, point, "--sb-runs=2"),
        product.suite("training", *QUICK_TRAINING, f"--sb-storage={point}"),
    ):
        assert done.returncode == 0, done.output
        said = " ".join(done.stdout.split())
        assert "the mount has no rename" in said
        assert ("nothing was synced" in said) == ("fsync" in lacks)
    assert all(r["storage"]["lacks"] == lacks for r in product.records("*_metadata.json"))
    window = product.records("summary.json")[0]["phases"][0]["windows"][0]
    assert window["requests"].get("fsync", 0) == (0 if "fsync" in lacks else 4)
    assert product.cli("clean", point).returncode == 0
    assert not list(mounts.disk.iterdir())


@pytest.mark.parametrize("limit", ["rename=EIO", "fsync=EOPNOTSUPP", "rmdir=EPERM"])
def test_whichever_error_a_mount_gives_for_what_it_lacks_the_run_works(mounts, limit):
    done = checkpoint(mounts, mounts.limited(limit))
    assert done.returncode == 0, done.output


@pytest.mark.parametrize(
    "limit",
    ["unlink=EPERM", "mkdir=EPERM", "readdir=EIO:probe", "read=EIO", "fsync=EIO", "flush=EIO"],
)
def test_doctor_fails_where_a_run_does(mounts, limit):
    point = mounts.limited(limit)
    assert doctor(mounts, point)[0].returncode == 1
    assert str(point) in refused(mounts.product, checkpoint(mounts, point))


@pytest.mark.parametrize(
    ("suite", "arguments", "lack"),
    [
        ("ingestion", [], "rename"),
        ("pipeline", [], "rename"),
        ("vector", ["--sb-param=vector.engine=lancedb"], "rename"),
        ("vector", ["--sb-param=vector.engine=pgvector"], "rename"),
        ("replay", ["--sb-trace=renames.log"], "rename"),
        ("checkpointing", [*TINY, "--sb-param=checkpoint.write_streams=2"], "random writes"),
    ],
)
def test_a_suite_that_needs_what_is_missing_is_refused_before_it_writes(
    mounts, suite, arguments, lack
):
    mounts.product.write(
        "renames.log",
        """\
        1 1.000000 openat(AT_FDCWD</d>, "/d/a", O_WRONLY|O_CREAT|O_TRUNC, 0666) = 3</d/a> <0.00001>
        1 1.000100 write(3</d/a>, ""..., 100) = 100 <0.00001>
        1 1.000200 close(3</d/a>) = 0 <0.00001>
        1 1.000300 rename("/d/a", "/d/b") = 0 <0.00001>
        """,
    )
    done = mounts.product.suite(suite, *arguments, f"--sb-storage={mounts.limited(*MOUNTPOINT)}")
    assert f"the mount has no {lack}" in refused(mounts.product, done)
    assert not list(mounts.disk.iterdir())


def test_direct_io_that_needs_a_truncate_fails_in_doctor_too(mounts):
    point = mounts.limited("truncate=ENOSYS")
    assert doctor(mounts, point)[1]["direct I/O"] == "warn"
    said = refused(mounts.product, checkpoint(mounts, point, "--sb-direct"))
    assert "the mount cannot truncate the file" in said


def test_a_lock_that_fails_on_close_costs_no_traceback(mounts):
    done = checkpoint(mounts, mounts.limited("flush=EIO:.storebench.lock"))
    assert "Input/output error" in refused(mounts.product, done)
    assert not mounts.files()


def test_running_out_of_inodes_is_named_and_can_be_cleaned(mounts):
    point, seen = mounts.tmpfs("size=1g,nr_inodes=30")
    done = mounts.product.suite("checkpointing", *TINY, f"--sb-storage={point}")
    assert "run out of inodes" in refused(mounts.product, done)
    mine = []
    with pytest.raises(OSError, match="No space"):  # noqa: PT012
        for number in range(30):
            (seen / f"mine-{number}").touch()
            mine.append(seen / f"mine-{number}")
    done, _ = doctor(mounts, point)
    assert (done.returncode, "inode" in done.stdout) == (1, True)
    with lock_folder(str(seen)):  # A run that only reads.
        assert "in use by another" in mounts.product.cli("clean", point).output
    assert mounts.product.cli("clean", point).returncode == 0
    assert set(seen.iterdir()) == set(mine)


def test_storage_with_no_byte_free_can_be_cleaned(mounts):
    point, seen = mounts.tmpfs("size=8m")
    assert checkpoint(mounts, point).returncode == 0
    with pytest.raises(OSError, match="No space"):
        (seen / "mine").write_bytes(bytes(8 << 20))
    assert checkpoint(mounts, point, "-k", "read").returncode == 0
    assert mounts.product.cli("clean", point).returncode == 0
    assert [path.name for path in seen.iterdir()] == ["mine"]


def test_direct_writes_reach_an_append_only_mount_in_order(mounts):
    point = mounts.limited("append-only")
    streams = [f"--sb-param=checkpoint.{p}" for p in ("request_bytes=131072", "read_streams=1")]
    done = checkpoint(mounts, point, "--sb-direct", *streams)
    assert done.returncode == 0, done.output
    engines = {
        phase["name"]: {name for window in phase["windows"] for name in window["io_engines"]}
        for summary in mounts.product.records("summary.json")
        for phase in summary["phases"]
    }
    assert not engines["write"]
    assert engines["read"]
