"""Removes all that storebench made below a location, under the locks of the runs that made it."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct

from storebench.errors import InputError, StorageError
from storebench.storage import holdings
from storebench.storage.abilities import PROBE_FOLDER
from storebench.storage.areas import Area
from storebench.storage.backend import Backend
from storebench.storage.backends import normalise_location
from storebench.storage.claims import CLAIM, Claim
from storebench.storage.deputy.backend import DeputyBackend, beside
from storebench.storage.deputy.process import Deputy
from storebench.storage.faults import refused
from storebench.storage.holdings import Holdings, Recogniser
from storebench.storage.locks import LOCK_NAME
from storebench.storage.storage import Storage
from storebench.storage.walking import walk


class Cleared(Struct, frozen=True):
    location: str
    holdings: Holdings | None
    """None for an empty claim."""
    sweep_fault: str | None
    """Why unfinished uploads could not be listed or aborted."""


class Linked(Struct, frozen=True):
    """A claimed folder that is left as it is, because its data lies behind a link."""

    link: str


def clean(
    deputy: Deputy, location: str, recognise: Recogniser, *, dry_run: bool, follows_links: bool
) -> Iterator[Cleared | Linked | StorageError]:
    """What became of each claimed folder. A damaged claim does not stop the others."""
    backend = DeputyBackend(deputy, location)
    folders, has_leftovers = beside(backend, _look_around)
    locked: list[DeputyBackend] = []

    def check_locks() -> None:
        for each in locked:
            each.check_lock()

    areas = [Area(backend, folder, recognise, check_locks) for folder in folders]
    claims = yield from _read_claims(areas, deputy)
    if not follows_links:
        claims = yield from _without_links(claims)
    # A run locks its own storage folder, which need not be the one named here.
    roots = {
        (area.location.removesuffix(claim.folder) if claim else backend.location).rstrip("/")
        for area, claim in claims.items()
    }
    if has_leftovers:
        roots.add(backend.location.rstrip("/"))
    query = "" if os.path.isabs(location) else "".join(location.partition("?")[1:])
    with ExitStack() as locks:
        for root in [] if dry_run else sorted(roots):
            is_named = root == backend.location.rstrip("/")
            place = location if is_named else normalise_location(root + query or "/")
            locked.append(DeputyBackend(deputy, place))
            locks.enter_context(locked[-1].lock())
            beside(locked[-1], _remove_probes)
        # The deepest first, since the claim of .storebench-work covers the claims below it.
        kept: list[str] = []
        for area in reversed(claims):
            claim = area.read_claim()
            # These links show only in a survey, which needs the lock.
            if not follows_links and (links := area.links_within(claim)):
                kept.append(f"{area.location}/")
                yield Linked(f"{area.location}/{min(links)}")
            if _stays(area, claim, kept):
                continue
            held = area.survey() if claim else None
            if not dry_run:
                area.release()
            yield Cleared(area.location, held, area.sweep_fault)
    # A folder below this one, such as a parallel worker's, held its lock until now.
    below = backend.location.rstrip("/") + "/"
    for root in [] if dry_run else sorted(roots, reverse=True):
        if root.startswith(below):
            backend.prune(root.removeprefix(below))


def _read_claims(
    areas: list[Area], deputy: Deputy
) -> Generator[StorageError, None, dict[Area, Claim | None]]:
    """Yields the fault of each damaged claim, unless a folder above it is to be emptied whole."""
    claims: dict[Area, Claim | None] = {}
    emptied_whole: list[str] = []
    for area in areas:
        try:
            claims[area] = claim = area.read_claim()
        except StorageError as error:
            if deputy.has_stalled:
                raise
            if not area.location.startswith(tuple(emptied_whole)):
                yield error
        else:
            if claim and claim.places == ("",) and claim.is_work(area.location):
                emptied_whole.append(f"{area.location}/")
    return claims


def _without_links(
    claims: dict[Area, Claim | None],
) -> Generator[Linked, None, dict[Area, Claim | None]]:
    """Leave out the areas behind links. Their claims stay, so that a later clean finds them."""
    kept = []
    for area, claim in claims.items():
        if links := area.links_to(claim or Claim(folder=area.folder)):
            kept.append(f"{area.location}/")
            yield Linked(f"{area.location}/{links[0]}".removesuffix("/."))
    return {area: claim for area, claim in claims.items() if not _stays(area, claim, kept)}


def _stays(area: Area, claim: Claim | None, kept: list[str]) -> bool:
    own, is_work = f"{area.location}/", claim and claim.is_work(area.location)
    return any(each.startswith(own) if is_work else each == own for each in kept)


def _look_around(backend: Backend) -> tuple[list[str], bool]:
    """The folders that have a claim or the start of one, and whether a lock or a probe is here."""
    is_mounted = os.path.isabs(backend.location)
    if is_mounted:
        try:
            os.stat(os.path.join(backend.location, ""))
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"There is no folder {backend.location}. Name the one that --sb-storage named."
            ) from None
        except OSError as error:
            raise refused("list", backend.location, error) from error
    marks, folders, has_probe = (CLAIM, f"{CLAIM}.partial"), set(), False
    for folder, _, name in (name.rpartition("/") for name in walk(backend, "")):
        has_probe |= folder.partition("/")[0] == PROBE_FOLDER
        if name in marks:
            folders.add(folder)
    if is_mounted:  # A listing does not follow a linked model folder, and leaves out the lock.
        root = Path(backend.location)
        folders.update(path.parent.name for path in root.glob(f"*/{CLAIM}"))
        return sorted(folders), any((*root.glob(f"{LOCK_NAME}*"), *root.glob(PROBE_FOLDER)))
    return sorted(folders), has_probe or Storage(backend).exists(LOCK_NAME)


def _remove_probes(backend: Backend) -> None:
    """Remove the probe files that a killed run or `doctor` left."""
    probes = Claim(folder=PROBE_FOLDER, pattern=r"([0-9a-f]{16}(-[\w-]+)?/?){1,2}")
    with suppress(StorageError):
        holdings.remove(backend, PROBE_FOLDER, probes, ())
    backend.prune(PROBE_FOLDER)
