import os
import random

import pytest
from crc32c_rs import crc32c

from storebench.errors import InputError, StorageError
from storebench.storage import buffers
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.small_files import NO_KEY, SmallFiles
from storebench.storage.storage import Storage

pytestmark = pytest.mark.usefixtures("inner_loops")


def read(folder, files):
    """What the check was shown, and what the meter counted."""
    backend, meter, shown = open_backend(str(folder)), Meter(), []
    small = SmallFiles(Storage(backend, meter, "in"), buffers.take(1 << 16))
    small.read(files, lambda *sums: shown.append(sums))
    return shown, meter.finish(backend)


@pytest.fixture
def inside(tmp_path):
    (tmp_path / "in").mkdir()
    opened = len(os.listdir("/proc/self/fd"))
    yield tmp_path / "in"
    assert len(os.listdir("/proc/self/fd")) <= opened


def test_every_file_of_a_long_list_is_summed_and_counted(inside):
    files, expected, rng = [], [], random.Random(2)
    for place in range(100):
        data = rng.randbytes(rng.randrange(9000) * bool(place))
        split, seal = sorted(rng.randint(0, len(data)) for _ in range(2))
        (inside / (name := f"é \udcff{place}")).write_bytes(data)
        key = NO_KEY if place % 3 == 1 else rng.getrandbits(32)
        files.append((name, len(data), key, split, seal))
        if key != NO_KEY:
            sums = crc32c(data[:split], key), crc32c(data[split:seal]), data[seal:]
            expected.append((place, *sums))
    shown, seen = read(inside.parent, files)
    assert shown == expected
    assert (seen.operations, seen.requests["open"].count, seen.requests["read"].count) == (100,) * 3
    assert seen.requests["read"].size_bytes == sum(file[1] for file in files)
    assert seen.verified_bytes == sum(files[place][1] for place, *_ in expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: None, "b: .*(missing|No such file)"),
        (lambda path: path.mkdir(), "b: .*(folder|directory)"),
        (lambda path: path.write_bytes(bytes(9)), "b .*9 bytes"),
        (lambda path: path.write_bytes(bytes(5000)), "b .*5,?000 bytes"),
    ],
)
def test_a_fault_names_its_own_file(inside, spoil, message):
    for name in "ac":
        (inside / name).write_bytes(bytes(10))
    spoil(inside / "b")
    with pytest.raises(StorageError, match=f"{inside}/{message}"):
        read(inside.parent, [(name, 10, 0, 6, 6) for name in "abc"])


@pytest.mark.parametrize("fault", ["missing", "short", "damaged"])
def test_the_first_fault_is_told_and_the_files_before_it_are_counted(inside, fault):
    def check(place, outer, inner, ending):
        if ending != bytes(4):
            raise StorageError(f"{files[place][0]} is damaged")

    files = [(name, 10, 0, 6, 6) for name in "abcd"]
    for name in "ab":
        (inside / name).write_bytes(bytes(10))
    if fault != "missing":
        (inside / "c").write_bytes(b"x" * (9 if fault == "short" else 10))
    backend, meter = open_backend(str(inside)), Meter()
    with pytest.raises(StorageError, match=f"c(: it)? is {fault}"):
        SmallFiles(Storage(backend, meter), buffers.take(4096)).read(files, check)
    seen = meter.finish(backend)
    assert (seen.operations, seen.verified_bytes) == (2, 20)


def test_a_short_read_is_continued_before_the_size_is_blamed(inside):
    (inside / "a").write_bytes(bytes(9))
    backend, meter = open_backend(str(inside)), Meter()
    with pytest.raises(StorageError):
        SmallFiles(Storage(backend, meter), buffers.take(4096)).read([("a", 10, 0, 6, 6)], print)
    reads = meter.finish(backend).requests["read"]
    assert (reads.count, reads.size_bytes) == (2, 9)


@pytest.mark.parametrize("name", ["../outside", "/outside", "a\0b"])
def test_a_name_cannot_lead_out_of_the_storage(inside, name):
    with pytest.raises(InputError, match="not a name inside the storage"):
        read(inside.parent, [(name, 10, 0, 6, 6)])
