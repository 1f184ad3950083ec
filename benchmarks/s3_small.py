"""The client CPU of a GET of 16 KiB, beside bare obstore, on a SeaweedFS server on loopback.

storebench opens each object, reads it into a buffer and counts the request, as a workload does. The
peer only fetches the bytes. Within a round, the two take turns every 100 objects.

The published ratio ranged from 1.09 to 1.11. The figure for a whole epoch is from 4,000 files on
MinIO, with 1 and with 4 threads.
"""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

from benchmarks.harness import Options, Row, interleave, require_module, require_program
from benchmarks.s3 import SeaweedServer, client_environment
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage

TARGET_RATIO = 1.15
OBJECT_BYTES = 16 << 10
NAMES = [f"train/{number:04}.bin" for number in range(100)]
TURNS = 30


def small_objects(options: Options) -> Iterator[Row]:
    require_program("weed")
    require_module("obstore")
    import obstore

    with (
        SeaweedServer(options.tmpfs) as server,
        patch.dict(os.environ, client_environment(server), clear=True),
    ):
        prefix = server.new_prefix()
        for name in NAMES:
            prefix.put(name, os.urandom(OBJECT_BYTES))
        storage = Storage(open_backend(prefix.url), Meter())
        store = obstore.store.from_url(prefix.url, client_options={"allow_http": True})

        def ours(names: list[str]) -> None:
            buffer = memoryview(bytearray(OBJECT_BYTES))
            for name in names:
                with storage.reader(name) as file:
                    assert file.read_into(buffer) == OBJECT_BYTES

        def theirs(names: list[str]) -> None:
            for name in names:
                assert len(obstore.get(store, name).bytes()) == OBJECT_BYTES

        for threads, label in ((1, "1 thread"), (4, "4 threads")):
            with ThreadPoolExecutor(threads) as pool:
                shares = [NAMES[start::threads] for start in range(threads)]
                sides = {"ours": _side(pool, ours, shares), "theirs": _side(pool, theirs, shares)}
                interleave(sides, 2)  # Opens the connections.
                rounds = [interleave(sides, TURNS) for _ in range(options.rounds)]
            own, bare = ([sum(each[side]["us"]) / TURNS for each in rounds] for side in sides)
            yield Row(f"CPU µs for each GET, {label}", own, "obstore", bare, at_most=TARGET_RATIO)


def _side(
    pool: ThreadPoolExecutor, read: Callable[[list[str]], None], shares: list[list[str]]
) -> Callable[[], dict[str, float]]:
    def turn() -> dict[str, float]:
        start_s = time.process_time()
        list(pool.map(read, shares))
        return {"us": (time.process_time() - start_s) / len(NAMES) * 1e6}

    return turn
