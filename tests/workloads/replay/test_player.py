import os
import threading
import time
from types import SimpleNamespace

import pytest

from storebench.errors import StorageError
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage
from storebench.workloads.replay.player import Copy, Player
from storebench.workloads.replay.steps import CHECKED_READ, CLOSE, OPEN, READ, Seeds

pytestmark = pytest.mark.usefixtures("inner_loops")

FILE_BYTES = 300_000
SMALL_READS = [(CHECKED_READ, 0, n % 2, n * 401, 777, ()) for n in range(700)]


@pytest.fixture
def meter():
    return Meter()


@pytest.fixture
def play(tmp_path, meter):
    """Plays steps on the files 0/a and 0/b. Returns what was counted, and the sleeps."""
    backend = open_backend(str(tmp_path))
    copy = Copy(Storage(backend, meter), Seeds("id"), 0)
    for number, name in enumerate("ab"):
        copy.payload(number).fill(data := memoryview(bytearray(FILE_BYTES)), 0)
        copy.storage.write(name, data)

    def play(reads):
        def think(duration_s):
            thoughts.append(meter.progress()[1] - moved_bytes)
            time.sleep(duration_s)

        opens = [(OPEN, 0, number, 0, 0, (name,)) for number, name in enumerate("ab")]
        closes = [(CLOSE, 0, number, 0, 0, ()) for number in range(2)]
        thoughts, moved_bytes = [], meter.progress()[1]
        meter.begin()
        player = Player(SimpleNamespace(_meter=meter, think=think), copy, threading.Event(), False)
        player.play([opens + reads[:300], reads[300:] + closes], time.perf_counter_ns())
        return meter.finish(backend), thoughts

    return play


def test_every_read_is_counted_and_only_checked_ones_are_verified(play):
    others = [
        (READ, 0, 0, 5, 100, ()),
        (CHECKED_READ, 0, 1, 3, 200_000, ()),
        (READ, 0, 0, 0, 0, ()),
    ]
    seen, _ = play(SMALL_READS + others + SMALL_READS)
    reads = seen.requests["read"]
    assert (reads.count, reads.size_bytes) == (1403, 1400 * 777 + 200_100)
    assert sum(reads.latency.values()) == 1403
    assert seen.verified_bytes == 1400 * 777 + 200_000


def test_a_pause_among_quick_reads_is_taken_at_its_place(play):
    _, thoughts = play([*SMALL_READS[:9], (READ, 400_000_000, 0, 0, 1, ()), *SMALL_READS])
    assert thoughts[0] == 9 * 777


@pytest.mark.parametrize("read", [1, 255, 299, 401, 699])
def test_a_flipped_bit_is_found_wherever_it_falls_in_a_run(play, tmp_path, read):
    data = bytearray((tmp_path / "0/b").read_bytes())
    data[offset := read * 401 + 776] ^= 4
    (tmp_path / "0/b").write_bytes(data)
    with pytest.raises(StorageError, match=f"0/b is corrupted at byte offset {offset}:"):
        play(SMALL_READS)


def test_a_short_file_is_named(play, tmp_path):
    os.truncate(tmp_path / "0/b", 5000)
    with pytest.raises(StorageError, match=r"0/b .*5,?000 bytes"):
        play(SMALL_READS)


def test_a_failed_read_names_its_file_and_those_before_it_are_counted(play, meter, tmp_path):
    (tmp_path / "0/b").unlink()
    (tmp_path / "0/b").mkdir()
    with pytest.raises(StorageError, match=r"read .*0/b: "):
        play(SMALL_READS[:10:2] + SMALL_READS[1:])
    seen = meter.finish(open_backend(str(tmp_path)))
    reads = seen.requests["read"]
    assert (reads.count, reads.size_bytes, seen.verified_bytes) == (5, 5 * 777, 5 * 777)
