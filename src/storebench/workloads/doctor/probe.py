"""What the first rank of each host does to find out about the storage. None of it is timed."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from msgspec import Struct

from storebench.errors import StorageError, StorebenchError
from storebench.ranks.rank import Rank
from storebench.results.records import CacheEvidence, StorageFacts
from storebench.storage.abilities import PROBE_FOLDER, try_abilities
from storebench.storage.backend import Backend
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.queues import lack_of_io_uring
from storebench.storage.storage import Storage
from storebench.units import MIB

CONTROLLER = "controller"
DIRECT_PROBE_BYTES = 5000
"""Not a whole number of blocks, because most of the suites' files are not either."""
CACHE_PROBE_BYTES = 4 * MIB


class Probe(Struct, frozen=True, kw_only=True):
    location: str
    token: str
    """New for each probe, so that what a killed one left cannot pass for it."""
    leaders: tuple[int, ...]
    """The first rank of each host. Its file is named for it."""
    direct: bool = False
    thorough: bool = False
    """Whether to try the cache, and what else a mount may lack."""
    tries_io_uring: bool = False
    endpoints: tuple[str, ...] = ()
    """Those to try from each host, whether or not a rank uses them."""


class Sight(Struct, kw_only=True):
    """What one host found. A fault is a message for the user."""

    clock_s: float
    alignment_bytes: int = 1
    """What the size of the job's requests must be a multiple of."""
    facts: StorageFacts | None = None
    write_fault: str | None = None
    read_fault: str | None = None
    direct_fault: str | None = None
    io_uring_fault: str | None = None
    hosts_seen: int = 0
    """How many hosts' files it finds, its own included."""
    sees_controller: bool = False
    cache: CacheEvidence | None = None
    lacks: tuple[str, ...] = ()


def look(rank: Rank, probe: Probe) -> Sight | None:
    # A long wait is polled lazily, so the second barrier releases the ranks closer together.
    rank.barrier()
    rank.barrier()
    sight = Sight(clock_s=time.time(), alignment_bytes=rank.storage.alignment_bytes)
    if rank.index not in probe.leaders:
        if "://" in probe.location:  # Ranks of one host may each have another endpoint.
            rank.storage.list(PROBE_FOLDER)
        rank.barrier()
        rank.barrier()
        return None
    backend = open_backend(probe.location, rank=rank.index)
    name = f"{probe.token}-{rank.index}"
    sight.io_uring_fault = lack_of_io_uring() if probe.tries_io_uring else None
    with marker(backend, name) as sight.write_fault:
        rank.barrier()
        try:
            sight.facts = backend.facts(probe.location)
            _read_others(Storage(backend, folder=PROBE_FOLDER), probe, name, sight)
            if not sight.write_fault:
                _try_endpoints(probe, name)
        except (StorebenchError, OSError) as error:
            sight.read_fault = str(error)
        rank.barrier()
        if probe.direct and not sight.write_fault:
            try:
                _round_trip(open_backend(probe.location, direct=True), name, DIRECT_PROBE_BYTES)
            except StorebenchError as error:
                sight.direct_fault = str(error)
        if probe.thorough and not sight.write_fault:
            try:
                sight.lacks = try_abilities(backend, f"{name}-tried")
                sight.cache = _round_trip(backend, name, CACHE_PROBE_BYTES)
            except StorebenchError as error:
                sight.write_fault = str(error)
    return sight


@contextmanager
def marker(backend: Backend, name: str) -> Iterator[str | None]:
    """A file that holds its own name while the block runs. Gives the fault if it cannot be made."""
    storage, fault = Storage(backend, folder=PROBE_FOLDER), None
    with ExitStack() as tidy:
        tidy.callback(_prune, backend)
        tidy.callback(_remove, storage, name)
        try:
            storage.write(name, name.encode())
        except StorebenchError as error:
            fault = str(error)
        yield fault


def _read_others(storage: Storage, probe: Probe, own: str, sight: Sight) -> None:
    """List every host's file and read the next one's, so that requests grow only with the hosts."""
    names = storage.list()
    current = [name for name in names if name.startswith(probe.token)]
    for stale in set(names).difference(current):
        _remove(storage, stale)
    sight.sees_controller = f"{probe.token}-{CONTROLLER}" in current
    sight.hosts_seen = len(current) - sight.sees_controller
    for name in ([name for name in current if name > own] or current)[:1]:
        if name != own and storage.read(name) != name.encode():
            sight.read_fault = (
                f"{storage.location}/{name} differs from what another host has just written. "
                "Mount the storage so that a closed file is up to date on every host."
            )


def _try_endpoints(probe: Probe, own: str) -> None:
    for rank, endpoint in enumerate(probe.endpoints):
        if own not in Storage(open_backend(probe.location, rank=rank), folder=PROBE_FOLDER).list():
            raise StorageError(
                f"{urlsplit(endpoint).netloc} does not list a file that was just written through "
                "another endpoint. Name only endpoints of one store."
            )


def _round_trip(backend: Backend, name: str, size_bytes: int) -> CacheEvidence | None:
    meter = Meter()
    storage = Storage(backend, meter, PROBE_FOLDER)
    storage.write(name, os.urandom(size_bytes))
    storage.evict(name)
    meter.begin()
    storage.read(name)
    return meter.finish(backend).cache


def _remove(storage: Storage, name: str) -> None:
    with suppress(StorebenchError):
        storage.remove(name)


def _prune(backend: Backend) -> None:
    with suppress(StorebenchError):
        backend.prune(PROBE_FOLDER)
