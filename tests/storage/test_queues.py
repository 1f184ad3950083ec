import errno
import os
import subprocess
import sys

import pytest

from forbidding import forbidding
from storebench import Storage, native
from storebench.storage import queues
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter


@pytest.fixture
def io_uring():
    if lack := queues.lack_of_io_uring():
        pytest.skip(lack)


@pytest.mark.parametrize(
    ("calls", "instead"),
    [(["io_uring_setup"], "Linux AIO takes"), (["io_uring_setup", "io_setup"], "Threads take")],
)
def test_a_seccomp_filter_is_named(io_uring, calls, instead):
    code = "from storebench.storage import queues; print(queues.lack_of_io_uring())"
    said = subprocess.check_output([*forbidding(*calls), sys.executable, "-c", code], text=True)
    assert said.startswith(f"a seccomp filter or a security module forbids it. {instead} its place")


@pytest.mark.parametrize(
    ("number", "switch", "said"),
    [
        (errno.EPERM, "2\n", "kernel.io_uring_disabled is 2"),
        (errno.EINVAL, "0\n", "older than Linux 5.15"),
        (errno.ENOSYS, "0\n", "the kernel lacks it"),
        (errno.ENOMEM, "0\n", "no room"),
    ],
)
def test_a_refusal_is_explained_and_a_lasting_one_is_not_tried_again(
    io_uring, monkeypatch, tmp_path, number, switch, said
):
    asked = []

    def refuse(engine, depth):
        asked.append(engine)
        raise OSError(number, "refused")

    queues._idle.clear()
    (tmp_path / "switch").write_text(switch)
    monkeypatch.setattr(queues, "_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(queues, "_refused", {})
    monkeypatch.setattr(native.compiled, "new_queue", refuse)
    assert said in queues.lack_of_io_uring()
    assert said in queues.lack_of_io_uring()
    assert asked.count(native.ring.ENGINE) == (2 if number == errno.ENOMEM else 1)


def test_a_missing_library_is_named(compiled, monkeypatch):
    monkeypatch.setattr(native, "ring", None)
    assert queues.lack_of_io_uring().startswith("liburing was missing")


def test_a_forked_child_and_its_parent_have_their_own_queues(tmp_path, io_engine):
    meter, backend = Meter(), open_backend(str(tmp_path), direct=True)
    storage, places = Storage(backend, meter), [(0, 4096), (0, 0)]
    storage.write_payload("a", 8192, sync=False)
    meter.finish(backend)
    with storage.open_payloads({"a": 8192}) as files:
        word = files.read(places, 4096)
        assert meter.finish(backend).io_engines == (io_engine,)
        if not (child := os.fork()):
            try:
                os._exit(any(files.read(places, 4096) != word for _ in range(50)))
            finally:
                os._exit(1)
        assert all(files.read(places, 4096) == word for _ in range(50))
        assert os.waitpid(child, 0)[1] == 0
