import bz2
import struct
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.errors import InputError
from storebench.traces import compressed
from storebench.traces.compressed import DamageError
from storebench.traces.events import Notes
from storebench.traces.importers.darshan_check import check
from storebench.traces.sources import open_traces

WHOLE = Path(__file__).with_name("whole.darshan").read_bytes()
"""Two ranks, each with 64 reads of 64 KiB in a stream of its own."""
HEADER_BYTES, DXT_SLOT = 1328, 10


def example(name):
    if (spec := find_spec("darshan")) is None:
        pytest.skip("the extra 'darshan' is not installed")
    return Path(spec.origin).parent / "examples" / "example_logs" / name


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "darshan", None)
    (tmp_path / "log").write_bytes(b"3.41\0\0\0\0" + (6567223).to_bytes(8, "little"))
    with pytest.raises(InputError, match=r"storebench\[darshan\]"):
        list(open_traces([tmp_path / "log"], Notes()))


@pytest.mark.extended
def test_a_log_of_counters_is_explained():
    with pytest.raises(InputError, match="DXT_ENABLE_IO_TRACE=1"):
        list(open_traces([example("example.darshan")], Notes()))


@pytest.mark.extended
def test_dropped_records_are_explained(tmp_path):
    data = bytearray(example("dxt.darshan").read_bytes())
    data[20:24] = b"\xff" * 4  # The header's partial flags, one bit for each module.
    (tmp_path / "log").write_bytes(data)
    notes = Notes()
    assert list(open_traces([tmp_path / "log"], notes))
    assert "lacks some of the job's I/O" in notes.warnings[0]


@pytest.mark.extended
@pytest.mark.parametrize("kept", [slice(100), slice(-3000)])
def test_a_truncated_log_is_not_taken_for_whole(tmp_path, kept):
    (tmp_path / "log").write_bytes(example("dxt.darshan").read_bytes()[kept])
    with pytest.raises(InputError, match="cut short"):
        list(open_traces([tmp_path / "log"], Notes()))


def flipped(at, bits):
    return WHOLE[:at] + bytes([WHOLE[at] ^ bits]) + WHOLE[at + 1 :]


def made(method, pack, order="<"):
    job, names, dxt = map(pack, (b"job", b"names", bytes(1 << 20)))
    places = [0] * 130
    places[:2] = HEADER_BYTES + len(job), len(names)
    places[2 + 2 * DXT_SLOT : 4 + 2 * DXT_SLOT] = sum(places), 2 * len(dxt)
    header = struct.pack(f"{order}8sqB15x130Q256x", b"3.41", 6567223, method, *places)
    return header + job + names + 2 * dxt


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    path = tmp_path_factory.mktemp("darshan") / "log"

    def checked(data):
        path.write_bytes(data)
        return check(path)

    return checked


@pytest.mark.extended
def test_a_damaged_log_costs_a_folder_only_its_own_records(tmp_path):
    example("")
    for name, data in enumerate([WHOLE, flipped(3294, 4), flipped(2708, 4)]):
        (tmp_path / str(name)).write_bytes(data)
    notes = Notes()
    sizes = [event.size_bytes for event in open_traces([tmp_path], notes)]
    assert (sizes, notes.dropped) == ([65_536] * 128, 2)
    assert "incorrect data check" in notes.first_bad


@pytest.mark.extended
def test_a_record_too_large_for_memory_is_counted(tmp_path):
    example("")
    record = zlib.decompressobj().decompress(WHOLE[1523:])
    data = bytearray(WHOLE + zlib.compress(record[:96] + struct.pack("<q", 1 << 50)))
    struct.pack_into("<Q", data, 56 + 16 * DXT_SLOT, len(data) - 1523)
    (tmp_path / "log").write_bytes(data)
    events = list(open_traces([tmp_path / "log"], notes := Notes()))
    assert (len(events), notes.dropped) == (128, 1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (flipped(3294, 4), "1,523 to 3,916: incorrect data check"),
        (flipped(2708, 4), "runs past its end"),
        (flipped(2, 4), "its version, '3.01'"),
        (flipped(16, 2), "calls compressed data uncompressed"),
        (flipped(16, 4), "no known compression"),
        (flipped(32, 1), "do not fill the file"),
        (flipped(56 + 16 * DXT_SLOT + 7, 128), "outside the file"),
        (WHOLE + b"x", "do not fill the file"),
        (made(1, lambda data: bz2.compress(data)[:-5] + b"12345"), "in bytes 1,328 to"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(checked, data, cause):
    with pytest.raises(DamageError, match=cause):
        checked(data)


def test_each_compression_and_byte_order_is_known(checked):
    assert checked(WHOLE)
    assert checked(made(0, zlib.compress, ">"))
    assert checked(made(1, bz2.compress))
    assert not checked(made(2, bytes))


def test_a_log_that_unpacks_past_the_limit_is_refused(checked, monkeypatch):
    monkeypatch.setattr(compressed, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="more than the limit"):
        checked(made(0, zlib.compress))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.integers(16, 250) | st.integers(16, len(WHOLE) - 1), st.integers(1, 255))
def test_a_changed_log_that_passes_has_the_same_records(checked, at, bits):
    data = flipped(at, bits)
    try:
        checked(data)
    except DamageError:
        return
    assert streams(data) == streams(WHOLE)


def streams(data):
    start, size = struct.unpack_from("<2Q", data, 48 + 16 * DXT_SLOT)
    found, rest = [data[16], data[32:48]], data[HEADER_BYTES : start + size]
    while rest:
        found.append((stream := zlib.decompressobj()).decompress(rest))
        rest = stream.unused_data
    return start, found
