"""What a user is told when the storage fails under the real library."""

from importlib import import_module
from threading import Event, current_thread, main_thread

import pytest

from storebench.errors import StorageError
from storebench.storage.files import Reader, Writer
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage

pytestmark = [
    pytest.mark.extended,
    pytest.mark.filterwarnings("ignore:torch.distributed is disabled"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning"),
]


@pytest.fixture
def library(tmp_path):
    """Saves or loads two tensors. With two threads, each has a file of its own."""
    torch = pytest.importorskip("torch")
    dcp = import_module("torch.distributed.checkpoint")
    files = import_module("storebench.workloads.checkpointing.dcp.library_files")
    state = {"a": torch.ones(20_000), "b": torch.ones(10_000)}

    def call(action, **options):
        side = (dcp.FileSystemWriter if action == "save" else dcp.FileSystemReader)(
            tmp_path, **options
        )
        side.fs = files.MeteredFiles({})
        with side.fs.opened_in(Storage(PosixBackend(str(tmp_path))), action):
            if action == "save":
                dcp.save(state, storage_writer=side)
            else:
                dcp.load(state, storage_reader=side)

    return call


@pytest.mark.parametrize("threads", [1, 2])
def test_a_failed_write_fails_the_save_whichever_thread_made_it(library, monkeypatch, threads):
    write, has_failed = Writer.write, Event()

    def failing(file, data, offset):
        if threads > 1 and current_thread() is main_thread():
            assert has_failed.wait(60)  # So that the other thread gets a file.
        elif len(data) > 30_000 and not has_failed.is_set():
            has_failed.set()
            raise StorageError("The disk is full.")
        return write(file, data, offset)

    monkeypatch.setattr(Writer, "write", failing)
    with pytest.raises(StorageError, match=r"^The disk is full"):
        library("save", sync_files=False, thread_count=threads)


def test_a_failed_read_keeps_its_cause(library, monkeypatch):
    library("save", sync_files=False)
    read_into = Reader.read_into

    def failing(file, data, offset):
        if len(data) > 30_000:
            raise StorageError("The server has gone.")
        return read_into(file, data, offset)

    monkeypatch.setattr(Reader, "read_into", failing)
    with pytest.raises(StorageError, match=r"^The server has gone"):
        library("load")


@pytest.mark.parametrize(
    ("name", "said"), [(".metadata", "was truncated"), ("__0_0.distcp", "central directory")]
)
def test_a_cut_or_missing_file_is_explained(library, tmp_path, name, said):
    library("save", sync_files=False)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
    with pytest.raises(StorageError, match=rf"^PyTorch could not load .*{said}. Check the st"):
        library("load")
    (tmp_path / name).unlink()
    with pytest.raises(StorageError, match=rf"^Cannot read \S+/{name}: it is missing"):
        library("load")
