import hashlib
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from storebench.storage.payload import CHUNK_BYTES, Payload

pytestmark = pytest.mark.usefixtures("inner_loops")
quick = settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
offsets = st.builds(
    lambda chunk, skip: chunk * CHUNK_BYTES + skip,
    st.sampled_from([0, 1, 255, 2**26]),
    st.sampled_from([0, 1, 8, 4096, CHUNK_BYTES - 1]),
)
lengths = st.integers(1, 10 * CHUNK_BYTES) | st.sampled_from([n * CHUNK_BYTES for n in (1, 4, 9)])


def made(seed, offset, size_bytes):
    data = bytearray(size_bytes)
    Payload(seed).fill(memoryview(data), offset)
    return data


def mixed(state):
    state %= 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ state >> shift) * factor % 2**64
    return state


def by_the_format(seed, offset, size_bytes):
    name = b"storebench-payload/1"
    pool = int.from_bytes(hashlib.shake_128(name).digest(65536))
    secret = hashlib.shake_128(name + b"\0" + seed.encode()).digest(16)
    first, second = int.from_bytes(secret[:8], "little"), int.from_bytes(secret[8:], "little")
    data = b""
    for chunk in range(offset // 65536, (offset + size_bytes) // 65536 + 1):
        key = (mixed(first + chunk * 0x9E3779B97F4A7C15) ^ second).to_bytes(8, "little")
        data += (pool ^ int.from_bytes(key * 8192)).to_bytes(65536)
    return data[offset % 65536 :][:size_bytes]


def test_stored_bytes_never_change():
    assert mixed(0x9E3779B97F4A7C15) == 0xE220A8397B1DCDAF  # SplitMix64's first value from 0.
    assert made("seed", 0, 12).hex() == "0c372f7eca3d52166f84ac24"
    assert made("seed", 2**40 - 5, 12).hex() == "8ca53c786b7e20bc7f86db42"


@quick
@given(st.lists(st.tuples(offsets, lengths), min_size=1, max_size=3))
def test_any_ranges_in_any_order_follow_the_format(ranges):
    payload = Payload("é")
    for offset, size_bytes in ranges:
        data = bytearray(size_bytes)
        payload.fill(memoryview(data), offset)
        assert data == by_the_format("é", offset, size_bytes)
        assert payload.first_difference(memoryview(data), offset) is None


@quick
@given(offsets, lengths, st.data())
def test_the_first_flipped_bit_is_found(offset, size_bytes, choose):
    data = made("s", offset, size_bytes)
    places = st.integers(0, size_bytes - 1) | st.just(size_bytes - 1)
    bad = choose.draw(st.sets(places, min_size=1, max_size=3))
    for place in bad:
        data[place] ^= 1 << place % 8
    assert Payload("s").first_difference(memoryview(data), offset) == offset + min(bad)


def test_the_same_damage_in_every_chunk_is_found():
    data = made("s", 0, 4 * CHUNK_BYTES)
    for chunk in range(4):
        data[chunk * CHUNK_BYTES + 77] ^= 1
    assert Payload("s").first_difference(memoryview(data), 0) == 77


def test_no_block_repeats_within_or_between_files():
    data = bytes(made("a", 0, 20 << 20) + made("b", 0, 4 << 20))
    blocks = [data[start : start + 4096] for start in range(0, len(data), 4096)]
    assert len(set(blocks)) == len(blocks)


@pytest.mark.skipif(not shutil.which("zstd"), reason="zstd is not installed")
def test_long_window_zstd_saves_nothing():
    data = made("a", 0, 24 << 20) + made("b", 0, 8 << 20)
    packed = subprocess.run(["zstd", "--long=31"], input=data, capture_output=True, check=True)
    assert len(packed.stdout) >= len(data)
