"""The lock of a folder, against release 0.1.0's, other users' and racing ones."""

import fcntl
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from storebench.errors import StorageError
from storebench.storage.locks import LOCK_NAME
from storebench.storage.locks.folder import lock_folder
from storebench.storage.locks.holder import Holder

HOST = os.uname().nodename
NO_PID = 2**22 + 1
NOBODY = 65534


def refusal(folder):
    with pytest.raises(StorageError, match="in use by another") as caught, lock_folder(str(folder)):
        pass
    return str(caught.value)


def is_taken_over(folder):
    with lock_folder(str(folder)) as hold:
        hold.check()
    return not os.listdir(folder)


def test_the_flock_of_release_0_1_0_is_respected(tmp_path):
    with (tmp_path / LOCK_NAME).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        refusal(tmp_path)


@pytest.mark.parametrize(
    "holder", ["elsewhere 4711", f"{HOST} {os.getppid()}"], ids=["far", "near"]
)
def test_so_is_its_file_where_that_flock_cannot_be_seen(tmp_path, holder):
    (tmp_path / LOCK_NAME).write_text(f"{holder}\n")
    os.utime(tmp_path / LOCK_NAME, (0, 0))  # It is never renewed, so its age says nothing.
    assert f"If that run is gone, delete {tmp_path / LOCK_NAME}." in refusal(tmp_path)


def test_release_0_1_0_finds_the_flock_taken_and_can_read_the_holder(tmp_path):
    with lock_folder(str(tmp_path)), (tmp_path / LOCK_NAME).open("rb+") as file:
        assert file.read(256).decode().strip() == f"{HOST} {os.getpid()}"
        with pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize(
    "text",
    [
        f"{HOST} {NO_PID}\n".encode(),
        f"{HOST} {10**30}\n".encode(),
        replace(Holder.of_this_command(), started="1").encode(),
        b"",
    ],
    ids=["0.1.0", "impossible pid", "pid used again", "unsigned"],
)
def test_a_dead_runs_lock_on_this_host_is_taken_over_at_once(tmp_path, text):
    (tmp_path / LOCK_NAME).write_bytes(text)
    assert is_taken_over(tmp_path)


def test_a_host_of_the_same_name_is_not_taken_for_this_one(tmp_path):
    twin = replace(Holder.of_this_command(), pid=str(NO_PID), boot="another")
    (tmp_path / LOCK_NAME).write_bytes(twin.encode())
    assert "its lock is taken over" in refusal(tmp_path)


def test_racing_runs_are_never_inside_together(tmp_path):
    program = """
import os, sys, time
from storebench.errors import StorageError
from storebench.storage.locks.folder import lock_folder
entered = 0
while entered < 25:
    try:
        with lock_folder(sys.argv[1]) as hold:
            os.mkdir(sys.argv[1] + "/inside")
            time.sleep(0.001)
            os.rmdir(sys.argv[1] + "/inside")
            entered += 1
            hold.check()
    except StorageError as error:
        assert "in use" in str(error), error
        time.sleep(0.001)
"""
    (tmp_path / LOCK_NAME).write_text(f"{HOST} {NO_PID}\n")
    racers = [subprocess.Popen([sys.executable, "-c", program, tmp_path]) for _ in range(4)]
    assert [racer.wait(60) for racer in racers] == [0] * 4
    assert not os.listdir(tmp_path)


@contextmanager
def as_nobody():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.extended
@pytest.mark.parametrize("mode", [0o777, 0o1777], ids=["plain", "sticky"])
def test_a_dead_lock_of_roots_blocks_no_other_user(mode):
    if os.geteuid():
        pytest.skip("acting as another user needs root")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, mode)
        Path(folder, LOCK_NAME).write_text(f"{HOST} {NO_PID}\n")
        with as_nobody(), lock_folder(folder) as hold:
            refusal(folder)
            os.seteuid(0)
            refusal(folder)  # Root can remove the dead file, and must still see the live one.
            hold.check()
        umask = os.umask(0o077)
        try:
            with lock_folder(folder), as_nobody():
                assert f"pid {os.getpid()}" in refusal(folder)
        finally:
            os.umask(umask)
