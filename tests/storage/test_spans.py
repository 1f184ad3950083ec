import random

import pytest

from storebench.errors import StorageError
from storebench.storage.meter import Meter
from storebench.storage.payload import Payload, shows_moved_payload
from storebench.storage.posix import PosixBackend
from storebench.storage.spans import SpanMover
from storebench.storage.storage import Storage
from storebench.storage.traced import traced

BUFFER = 128 << 10
# Small ones, large ones that fit beside each other or just do not, and one beyond the buffer.
SIZES = (700, 40_000, 50_000, 9, 63_000, 65_000, 66_000, BUFFER, 20_000, 300_001, 30_000, 5)
SPANS = [(sum(SIZES[:n]), size) for n, size in enumerate(SIZES)]
TOTAL = sum(SIZES)


def written(folder, backend=None, meter=None):
    storage = Storage(backend or PosixBackend(str(folder)), meter)
    with storage.writer("file") as file:
        SpanMover(BUFFER).write(file, "seed", SPANS)
    return storage


def read(storage, verify="all"):
    with storage.reader("file") as file:
        SpanMover(BUFFER).read(file, "seed", TOTAL, SPANS, verify)
    return file.verified_bytes


def test_each_span_is_one_request_of_payload_unless_it_outgrows_the_buffer(tmp_path):
    events = []
    storage = written(tmp_path, traced(PosixBackend(str(tmp_path)), lambda *e: events.append(e)))
    Payload("seed").fill(memoryview(wanted := bytearray(TOTAL)), 0)
    assert (tmp_path / "file").read_bytes() == wanted
    assert read(storage) == TOTAL
    for kind in ("write", "read"):
        sizes = [event[4] for event in events if event[1] == kind]
        assert sizes == [*SIZES[:9], 100_001, 100_001, 99_999, *SIZES[10:]]


def test_less_is_verified_on_request(tmp_path):
    storage = written(tmp_path, meter=Meter())
    assert read(storage, "none") == 0
    assert read(storage, "sample") == pytest.approx(TOTAL / 16, rel=0.01)


@pytest.mark.parametrize(("offset", "size"), SPANS)
def test_a_wrong_byte_is_found_in_any_span(tmp_path, offset, size):
    storage = written(tmp_path)
    data = bytearray((tmp_path / "file").read_bytes())
    data[offset + size - 1] ^= 1
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(StorageError, match=f"corrupted at byte offset {offset + size - 1}:"):
        read(storage)


@pytest.mark.parametrize("offset", [0, 3, 65_530, 65_500, 10**12 + 1])
def test_payload_is_known_without_its_offset(offset):
    Payload("any").fill(memoryview(data := bytearray(64)), offset)
    assert shows_moved_payload(bytes(data))
    assert not any(map(shows_moved_payload, (random.Random(offset).randbytes(64), bytes(64), b"")))
