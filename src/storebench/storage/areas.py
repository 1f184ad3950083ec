"""A folder that storebench fills, and the two files that say what in it is storebench's.

The claim is written first and gives the names that will be made, so that data can
be removed even when its run died. The manifest is written last and says what data exists.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeVar

import msgspec

from storebench.errors import StorageError
from storebench.storage.backend import Backend
from storebench.storage.faults import refused
from storebench.storage.files import path_of
from storebench.storage.storage import Storage
from storebench.units import format_size

CLAIM = ".storebench-claim.json"
MANIFEST = "storebench-manifest.json"
CLAIM_SCHEMA = "storebench-claim/1"
MAX_DOCUMENT_BYTES = 64 << 20
_OWN_NAMES = {CLAIM, MANIFEST, f"{CLAIM}.partial", f"{MANIFEST}.partial"}

Document = TypeVar("Document")


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    """The files that storebench makes: below each of `places`, `names` and what fits `pattern`."""

    schema: str = CLAIM_SCHEMA
    folder: str
    """The area's place below the storage folder, whose lock covers it."""
    places: tuple[str, ...] = ("",)
    """Each is listed by itself, so one that is a link to another folder is followed."""
    names: tuple[str, ...] = ()
    pattern: str | None = None
    content: str = ""
    """What is in the files, so that only the same data is ever resumed."""
    seed: str = ""
    """What makes this data differ from every other run's."""


class _Versioned(msgspec.Struct):
    schema: str


class Area:
    def __init__(self, backend: Backend, folder: str) -> None:
        self.folder = folder
        self._backend = backend
        self._storage = Storage(backend, folder=folder)
        self.location = self._storage.location
        self.is_taken = False
        """Whether this object has claimed the folder, so that a write may be under way."""

    def claim(
        self,
        *,
        places: Iterable[str] = ("",),
        names: Iterable[str] = (),
        pattern: str | None = None,
        content: str = "",
        seed: str = "",
    ) -> bool:
        """Take these names, unless someone else's files have them. Other data of ours goes.

        Returns whether the same claim was there already.
        """
        wanted = Claim(
            folder=self.folder,
            places=tuple(places),
            names=tuple(names),
            pattern=pattern,
            content=content,
            seed=seed,
        )
        claimed = self.read_claim()
        if claimed != wanted:
            self._refuse_foreign(claimed, wanted)
        self.is_taken = True
        self.sweep()
        if claimed == wanted:
            return True
        if claimed:
            self.clear()
        else:
            self.withdraw()
        self._write(CLAIM, wanted)
        return False

    def refuse_foreign(self, *, places: Iterable[str], names: Iterable[str]) -> None:
        """Raise what `claim` would, and change nothing."""
        wanted = Claim(folder=self.folder, places=tuple(places), names=tuple(names))
        self._refuse_foreign(self.read_claim(), wanted)

    def require_space(self, needed_bytes: int, free_bytes: int | None) -> None:
        """Refuse, before anything is removed, data that would not fit in place of what is here."""
        if free_bytes is None or needed_bytes <= free_bytes:
            return
        free_bytes += self.size_bytes()
        if needed_bytes > free_bytes:
            raise StorageError(
                f"Not enough space in {self._backend.location}: this needs "
                f"{format_size(needed_bytes)}, and {format_size(free_bytes)} is free. "
                "Free some space, lower --sb-scale, or choose another --sb-storage."
            )

    def sweep(self) -> int:
        """Abort the uploads that a killed job left here, if the storage lets us, and count them."""
        with suppress(OSError, StorageError):
            if claim := self.read_claim():
                return self._backend.sweep(self.folder, _matcher(claim))
        return 0

    def read_claim(self) -> Claim | None:
        return self._read(CLAIM, Claim, CLAIM_SCHEMA)

    def names(self) -> Iterator[str]:
        """The data files here that storebench made."""
        claimed = self.read_claim()
        return self._existing(claimed) if claimed else iter(())

    def walk(self, place: str) -> Iterator[str]:
        """All files below one of the area's folders, whoever made them."""
        below = _walk(self._backend, "/".join(filter(None, (self.folder, place))))
        return (f"{place}/{name}" if place else name for name in below)

    def size_bytes(self) -> int:
        return sum(self._storage.size(name) for name in self.names())

    def clear(self) -> None:
        """Remove storebench's data. The manifest goes first, so it never promises too much."""
        self.withdraw()
        folders: set[PurePosixPath] = set()
        for name in self.names():
            self._storage.remove(name)
            folders.update(PurePosixPath(name).parents[:-1])
        for folder in sorted(folders, reverse=True):
            self._backend.prune(str(PurePosixPath(self.folder, folder)))

    def release(self) -> None:
        """Remove storebench's data and the claim, and the folders that this leaves empty."""
        self.sweep()
        self.clear()
        for name in _OWN_NAMES:
            if self._storage.exists(name):
                self._storage.remove(name)
        path = PurePosixPath(self.folder)
        for folder in (path, *path.parents)[:-1]:
            self._backend.prune(str(folder))

    def publish(self, manifest: msgspec.Struct) -> None:
        self._write(MANIFEST, manifest)

    def withdraw(self) -> None:
        if self._storage.exists(MANIFEST):
            self._storage.remove(MANIFEST)

    def manifest(self, kind: type[Document], schema: str) -> Document | None:
        return self._read(MANIFEST, kind, schema)

    def _refuse_foreign(self, claimed: Claim | None, wanted: Claim) -> None:
        is_ours = _matcher(claimed)
        for name in self._existing(wanted):
            if not is_ours(name):
                raise StorageError(
                    f"{self.location}/{name} was not made by storebench, and would be overwritten. "
                    "Move it away, or choose another folder with --sb-storage=."
                )

    def _existing(self, claim: Claim) -> Iterator[str]:
        is_claimed = _matcher(claim)
        for place in claim.places:
            yield from filter(is_claimed, self.walk(place))

    def _write(self, name: str, document: msgspec.Struct) -> None:
        self._storage.write(f"{name}.partial", msgspec.json.format(msgspec.json.encode(document)))
        self._storage.rename(f"{name}.partial", name)

    def _read(self, name: str, kind: type[Document], schema: str) -> Document | None:
        if not self._storage.exists(name):
            return None
        try:
            with self._storage.open(name) as file:
                if (file.size_bytes or 0) > MAX_DOCUMENT_BYTES:
                    raise ValueError("it is larger than 64 MiB")
                data = file.read(0, None)
            found = msgspec.json.decode(data, type=_Versioned).schema
            if found == schema:
                return msgspec.json.decode(data, type=kind)
        except (ValueError, RecursionError) as error:
            raise StorageError(
                f"{self.location}/{name} is damaged: {error}. Remove the data and write it again."
            ) from error
        raise StorageError(
            f"{self.location}/{name} has the format {found}, not {schema}. "
            "Use the storebench that wrote it, or choose another folder with --sb-storage=."
        )


def find_areas(backend: Backend) -> list[Area]:
    claims = (PurePosixPath(name) for name in _walk(backend, "") if name.endswith(CLAIM))
    folders = {"/".join(path.parts[:-1]) for path in claims if path.name == CLAIM}
    if Path(backend.location).is_absolute():  # A listing does not follow a linked model folder.
        folders.update(path.parent.name for path in Path(backend.location).glob(f"*/{CLAIM}"))
    return [Area(backend, folder) for folder in sorted(folders)]


def _matcher(claim: Claim | None) -> Callable[[str], bool]:
    if claim is None:
        return lambda name: False
    places, names = set(claim.places), set(claim.names)
    fits = re.compile(claim.pattern or "(?!)", re.DOTALL).fullmatch

    def is_claimed(name: str) -> bool:
        place, _, rest = name.partition("/")
        candidates = [rest] * (place in places) + [name] * ("" in places)
        return name not in _OWN_NAMES and any(n in names or fits(n) for n in candidates)

    return is_claimed


def _walk(backend: Backend, folder: str) -> Iterator[str]:
    """Stream the names below a folder: a dataset can have too many to hold."""
    try:
        yield from (name[len(folder) :].removeprefix("/") for name in backend.list(folder))
    except OSError as error:
        raise refused("list", path_of(backend, folder), error) from error
