import random

import pytest
from crc32c_rs import crc32c

DATA = random.Random(1).randbytes(600_000)
EDGES = (0, 8, 256, 512, 768, 6144, 12288, 16384, 32768, 512 << 10)


@pytest.fixture(params=["crc32c", "crc32c_narrow"])
def ours(request, compiled):
    return getattr(compiled, request.param)


def test_the_standards_check_value(ours):
    assert ours(b"123456789") == 0xE3069283


def test_it_equals_the_librarys_at_every_edge_start_and_alignment(ours):
    for size_bytes in (max(edge + more, 0) for edge in EDGES for more in range(-9, 10)):
        for skip, start in ((0, 0), (1, 1), (63, 0xFFFFFFFF), (7, 0x9E3779B1)):
            data = memoryview(DATA)[skip : skip + size_bytes]
            assert ours(data, start) == crc32c(data, start), (size_bytes, skip)
