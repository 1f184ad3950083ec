"""Finds which of the files at a claim's names storebench really made, and removes those.

A claim gives only names, and anyone may have put a file at one since. So each file must show by its
content that it is storebench's. These functions make many requests, so they run in the deputy.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import PurePosixPath

from msgspec import Struct

from storebench.errors import StorageError
from storebench.storage import headway
from storebench.storage.backend import Backend
from storebench.storage.claims import CLAIM, Claim
from storebench.storage.files import path_of
from storebench.storage.overlay import WORK
from storebench.storage.payload import is_tiny_payload, shows_payload
from storebench.storage.storage import UNCOMMITTED, Storage
from storebench.storage.streams import run_streams
from storebench.storage.walking import walk, walk_behind

Recogniser = Callable[[Storage, Claim, str], bool]
"""Whether a file that shows no payload, such as an index, is what the claim's writer makes."""

_THREADS = 16
_BATCH_EACH = 32
_LOOK_BYTES = 4096
_TINY_BYTES = 16
_OUR_SUBFOLDER = re.compile(
    rf"[0-9]+|train|index|global_epoch[0-9]+_step[0-9]+({re.escape(UNCOMMITTED)})?"
)


class Holdings(Struct):
    files: int = 0
    size_bytes: int = 0
    strangers: set[str] = set()
    """The files at claimed names that are not shown to be storebench's."""
    links: set[str] = set()
    """The links below the claim's places that have some of `files` behind them, or may have."""


def survey(
    backend: Backend, folder: str, claim: Claim, is_finished: bool, recognise: Recogniser
) -> Holdings:
    storage, found, turn = Storage(backend, folder=folder), Holdings(), threading.Lock()
    empty: dict[str, str] = {}
    links: list[str] = []
    furthest, is_work = -1, claim.is_work(storage.location)

    def look(name: str, link: str = "") -> None:
        nonlocal furthest
        size_bytes = storage.size(name)
        is_ours = (is_work and not link) or (
            size_bytes > 0
            and (holds_payload(storage, claim, name, size_bytes) or recognise(storage, claim, name))
        )
        with turn:
            if is_ours:
                found.files += 1
                found.size_bytes += size_bytes
                found.links.add(link)
                furthest = max(furthest, claim.position(name))
            elif size_bytes or is_finished or claim.is_moved(storage.location):
                found.strangers.add(name)
            else:
                empty[name] = link

    _for_each(look, _claimed(backend, folder, claim, links.append))
    for link in () if claim.takes_all(storage.location) else links:
        _for_each(partial(look, link=link), _claimed_behind(backend, folder, claim, [link]))
        is_subfolder = _OUR_SUBFOLDER.fullmatch(link.rpartition("/")[2])
        if is_subfolder and not os.path.exists(os.path.join(storage.location, link)):
            found.links.add(link)  # Its mount may be missing.
    # An empty file has no content to judge. It is ours only if a killed writer could have begun it.
    for name, link in empty.items():
        if claim.position(name) <= furthest + claim.known_reach:
            found.files += 1
            found.links.add(link)
        else:
            found.strangers.add(name)
    found.links.discard("")
    return found


def first_foreign(
    backend: Backend, folder: str, wanted: Claim, claim: Claim | None, strangers: Collection[str]
) -> tuple[str | None, list[str]]:
    """A file of someone else's that has a wanted name, and the links that a write may pass."""
    links: list[str] = []
    if folder == WORK and any(name.endswith(f"/{CLAIM}") for name in walk(backend, folder)):
        return None, []  # A suite that claims only a part of that folder has made it storebench's.
    is_claimed = claim.matcher() if claim else lambda name: False
    if wanted.takes_all(path_of(backend, folder)):
        names = _claimed(backend, folder, wanted)
    else:
        names = chain(
            _claimed(backend, folder, wanted, links.append),
            _claimed_behind(backend, folder, wanted, links),
        )
    return next((name for name in names if not is_claimed(name) or name in strangers), None), links


def remove(
    backend: Backend,
    folder: str,
    claim: Claim,
    strangers: Collection[str],
    links: Collection[str] = (),
) -> None:
    """Remove the claimed files but for `strangers`, and their folders. Only `links` are entered."""
    storage, parents = Storage(backend, folder=folder), set[str]()
    met: list[str] = []

    def remove_one(name: str) -> None:
        if name not in strangers:
            storage.remove(name)
            parents.add(name.rpartition("/")[0])

    _for_each(remove_one, _claimed(backend, folder, claim, met.append))
    for link in links:  # One at a time, as two may lead to the same files.
        _for_each(remove_one, _claimed_behind(backend, folder, claim, [link]))
    # The next write could use any name behind such a link, so the link itself goes.
    if claim.takes_all(storage.location) and "" not in claim.places:
        _for_each(remove_one, iter(met))
    emptied = {
        each for parent in map(PurePosixPath, parents) for each in (parent, *parent.parents)[:-1]
    }
    for each in sorted(emptied, reverse=True):
        headway.note()
        backend.prune(str(PurePosixPath(folder, each)))


def prune(backend: Backend, folder: str, claim: Claim) -> None:
    """Remove the empty folders that the claim's writer made, and none of a user's."""
    is_work = claim.is_work(path_of(backend, folder))

    def descend(below: str) -> None:
        headway.note()
        with suppress(OSError), os.scandir(os.path.join(backend.location, below)) as entries:
            for name in [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]:
                if is_work or _OUR_SUBFOLDER.fullmatch(name):
                    descend(os.path.join(below, name))
                    backend.prune(os.path.join(below, name))

    for place in claim.places if os.path.isabs(backend.location) else ():
        if not claim.names:
            descend(os.path.join(folder, place))
        if place:
            headway.note()
            backend.prune(os.path.join(folder, place))
        if place == "train":  # A dataset has this empty folder beside it, for DLIO.
            backend.prune(os.path.join(folder, "valid"))


def sweep(backend: Backend, folder: str, claim: Claim) -> int:
    return backend.sweep(folder, claim.matcher())


def holds_payload(storage: Storage, claim: Claim, name: str, size_bytes: int) -> bool:
    try:
        if size_bytes < _TINY_BYTES:
            storage.read_payload(name, size_bytes, seed=claim.seed, streams=1)
            return True
        with storage.open(name) as file:
            head = file.read(0, min(size_bytes, _LOOK_BYTES))
            # A killed writer with several streams leaves holes, but never at the file's end.
            others = {size_bytes // 2, max(size_bytes - _LOOK_BYTES, 0)} - {0}
            return (
                shows_payload(head, 0)
                or is_tiny_payload(head)
                or any(shows_payload(file.read(at, _LOOK_BYTES), at) for at in others)
            )
    except StorageError as error:
        # It differs, or another user keeps it private. Any other fault leaves the question open.
        if error.__cause__ is None or isinstance(error.__cause__, PermissionError):
            return False
        raise


def _claimed(
    backend: Backend, folder: str, claim: Claim, on_link: Callable[[str], None] = lambda name: None
) -> Iterator[str]:
    is_claimed = claim.matcher()
    for place in claim.places:
        yield from filter(is_claimed, walk(backend, folder, place, on_link))


def _claimed_behind(
    backend: Backend, folder: str, claim: Claim, links: Iterable[str]
) -> Iterator[str]:
    is_claimed = claim.matcher()
    for link in links:
        yield from filter(is_claimed, walk_behind(backend, folder, link))


def _for_each(act: Callable[[str], None], names: Iterator[str]) -> None:
    """Act on each name. Threads are added while most of the time is spent waiting for storage."""

    def stream(some: list[str], turns: Iterator[int]) -> None:
        for turn in turns:
            act(some[turn])
            headway.note()

    threads, size = 1, _THREADS
    while some := list(islice(names, size)):
        began_s, cpu_began_s = time.monotonic(), time.process_time()
        run_streams(partial(stream, some), range(len(some)), threads)
        is_waiting = time.monotonic() - began_s > 2 * (time.process_time() - cpu_began_s)
        threads = min(2 * threads, _THREADS) if is_waiting else max(threads // 2, 1)
        size = _BATCH_EACH * threads
