import errno

import pytest

from storebench.errors import StorageError
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage
from storebench.workloads.lost_files import confirm_files


@pytest.mark.parametrize(
    ("number", "said"),
    [(errno.ENOENT, "is gone"), (errno.ESTALE, "is gone"), (errno.EACCES, "permission is denied")],
)
def test_the_servers_answer_counts_though_the_client_remembers_the_file(tmp_path, number, said):
    class Remembering(PosixBackend):
        def open(self, name):
            if name == "7":
                raise OSError(number, "the server's answer")
            return super().open(name)

    for index in range(9):
        (tmp_path / str(index)).write_bytes(bytes(index))
    storage = Storage(Remembering(str(tmp_path)))
    confirm_files(storage, range(7), lambda index: [(str(index), index)])
    with pytest.raises(StorageError, match=f"{tmp_path}/7.* {said}"):
        confirm_files(storage, range(9), lambda index: [(str(index), index)])
