"""An area is a folder that storebench fills. Two files in it say which data is storebench's.

The claim is written first and gives the names that will be made, so that data can be removed even
when its run died. The manifest is written last, so that a later phase finds only finished data.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from storebench.errors import StorageError
from storebench.inputs.tree import PassedOver
from storebench.storage import holdings, links
from storebench.storage.backend import Backend
from storebench.storage.claims import CLAIM, CLAIM_SCHEMA, MANIFEST, OWN_NAMES, Claim
from storebench.storage.deputy.backend import beside, streamed
from storebench.storage.holdings import Holdings, Recogniser
from storebench.storage.overlay import WORK
from storebench.storage.storage import Storage
from storebench.units import format_size

MAX_DOCUMENT_BYTES = 64 << 20

Document = TypeVar("Document")


class _WithSchema(msgspec.Struct):
    schema: str


class _Identified(msgspec.Struct):
    id: str = ""


class Area:
    def __init__(
        self,
        backend: Backend,
        folder: str,
        recognise: Recogniser,
        check_lock: Callable[[], None] = lambda: None,
    ) -> None:
        """`check_lock` is called before each change, and raises if the lock is lost."""
        self.folder = folder
        self._backend, self._recognise, self._check_lock = backend, recognise, check_lock
        self._storage = Storage(backend, folder=folder)
        self.location = self._storage.location
        self.taken: Claim | None = None
        """The claim that this object has made. While it is set, a write may be under way."""
        self.sweep_fault: str | None = None
        self._resumed: Claim | None = None
        self._surveys: dict[Claim, Holdings] = {}

    def claim(
        self,
        *,
        places: Iterable[str] = ("",),
        names: Iterable[str] = (),
        pattern: str | None = None,
        content: str = "",
        seed: str = "",
        reach: int = 1,
    ) -> bool:
        """Claim these names, unless a user's files have them, and remove our earlier data.

        Returns True if the same data was claimed already, in which case it is kept.
        """
        wanted = Claim(
            folder=self.folder,
            places=tuple(places),
            names=tuple(names),
            pattern=pattern,
            content=content,
            seed=seed,
            reach=reach,
        )
        claimed = self.read_claim()
        is_same = claimed is not None and replace(claimed, reach=reach, links=None) == wanted
        inner: tuple[str, ...] = ()
        if not (is_same and wanted.takes_all(self.location)):
            inner = self._refuse_foreign(claimed, wanted)
        self._check_lock()
        self.sweep()
        if not is_same:
            self._refuse_new_links(claimed)
            self._vacate(claimed)
            wanted = replace(wanted, links=self.links_to(wanted) + inner)
        elif claimed:
            known = claimed.links if self._new_link(claimed) else self.links_to(claimed) + inner
            wanted = replace(wanted, reach=max(reach, claimed.known_reach), links=known)
        if claimed != wanted:
            self._write(CLAIM, wanted)
        self.taken, self._resumed = wanted, claimed if is_same else None
        return is_same

    def refuse_foreign(
        self, *, places: Iterable[str], names: Iterable[str] = (), pattern: str | None = None
    ) -> None:
        """Raise what `claim` would, and change nothing."""
        wanted = Claim(
            folder=self.folder, places=tuple(places), names=tuple(names), pattern=pattern
        )
        self._refuse_foreign(self.read_claim(), wanted)

    def require_space(self, needed_bytes: int, free_bytes: int | None) -> None:
        """Refuse, before anything is removed, data that would not fit in place of what is here."""
        if free_bytes is None or needed_bytes <= free_bytes:
            return
        free_bytes += self.survey().size_bytes
        if needed_bytes > free_bytes:
            raise StorageError(
                f"Not enough space in {self._backend.location}: this needs "
                f"{format_size(needed_bytes)}, and {format_size(free_bytes)} is free. "
                "Free some space, lower --sb-scale, or choose another --sb-storage."
            )

    def sweep(self) -> int:
        """Abort the uploads that a killed job left here, if the storage lets us, and count them."""
        try:
            if claim := self.read_claim():
                return beside(self._backend, holdings.sweep, self.folder, claim)
        except OSError as error:
            self.sweep_fault = error.strerror or str(error)
        except StorageError:  # A damaged claim or a stall, which the next step reports.
            pass
        return 0

    def read_claim(self) -> Claim | None:
        advice = "Nothing else says which files there are storebench's, so remove them by hand."
        claim = self._read(CLAIM, Claim, (CLAIM_SCHEMA,), advice)
        _, work, below = f"{self.location}/".rpartition(f"/{WORK}/")
        if claim is None and work and self._storage.exists(CLAIM):  # Empty, where all is ours.
            return Claim(folder=f"{WORK}/{below}".rstrip("/"), pattern=".*")
        return claim

    def survey(self) -> Holdings:
        """The data that storebench had made here when this object first looked."""
        return self._survey(self.read_claim())

    def visible_files(self, place: str, suffix: str = "") -> Iterator[str | PassedOver]:
        """The files below one of the area's folders, whoever made them, and behind links too."""
        arguments = self.folder, place, suffix
        return streamed(self._backend, f"{self.folder}/{place}", links.visible_files, *arguments)

    def links_to(self, claim: Claim) -> tuple[str, ...]:
        """The claim's places that are links now, and `.` if the area itself lies behind one."""
        return beside(self._backend, links.links_on_the_way, self.folder, claim.places)

    def links_within(self, claim: Claim | None) -> set[str]:
        """The links below the claim's places that lead to its data."""
        return set() if claim and claim.takes_all(self.location) else self._survey(claim).links

    def clear(self) -> None:
        """Remove the data at the names just claimed, which `claim` found to be storebench's."""
        assert self.taken
        self._refuse_new_links(self._resumed)
        self._remove(self.taken, (), self.links_within(self._resumed))

    def release(self) -> None:
        """Remove storebench's data and the claim, and the folders that this leaves empty."""
        self.sweep()
        if claimed := self.read_claim():
            self._vacate(claimed)
        # With an empty claim the data stays, and so must its manifest.
        for name in OWN_NAMES if claimed else (f"{CLAIM}.partial", CLAIM):
            self._discard(name)
        path = PurePosixPath(self.folder)
        for folder in (path, *path.parents)[:-1]:
            self._backend.prune(str(folder))

    def publish(self, manifest: msgspec.Struct) -> None:
        self._check_lock()
        if self.taken and self.read_claim() != self.taken:
            raise StorageError(
                f"{self.location} was cleared or taken over while this run wrote there: its file "
                f"{CLAIM} is gone or changed. Run again once nothing else uses that storage."
            )
        self._write(MANIFEST, manifest)

    def withdraw(self) -> None:
        self._discard(MANIFEST)

    def manifest(self, kind: type[Document], *schemas: str) -> Document | None:
        """`schemas` are the versions of its format that `kind` reads."""
        return self._read(MANIFEST, kind, schemas, "Remove the data and write it again.")

    def _survey(self, claim: Claim | None) -> Holdings:
        if claim is None:
            return Holdings()
        if claim not in self._surveys:
            manifest, seed = None, claim.seed
            with suppress(ValueError, RecursionError):
                manifest = self._bytes_of(MANIFEST)
                # Release 0.1.0 left the seed of checkpoints in the manifest alone.
                if manifest and claim.names and not seed:
                    seed = msgspec.json.decode(manifest, type=_Identified).id
            arguments = replace(claim, seed=seed), bool(manifest), self._recognise
            self._surveys[claim] = beside(self._backend, holdings.survey, self.folder, *arguments)
        return self._surveys[claim]

    def _refuse_foreign(self, claimed: Claim | None, wanted: Claim) -> tuple[str, ...]:
        """Returns the links below the wanted places, which this search comes across anyway."""
        strangers = self._survey(claimed).strangers
        arguments = self.folder, wanted, claimed, strangers
        name, inner = beside(self._backend, holdings.first_foreign, *arguments)
        if name:
            doubt = " or no longer holds what it wrote," if name in strangers else ""
            raise StorageError(
                f"{self.location}/{name} was not made by storebench,{doubt} and would be "
                "overwritten. Move it away, or choose another folder with --sb-storage=."
            )
        return tuple(sorted(filter(str.isprintable, inner)))  # A claim holds only UTF-8.

    def _new_link(self, claim: Claim | None) -> str | None:
        """A link to the claim's data that was made after the data was written.

        A claim of release 0.1.0 records no links, so its data is replaced behind any link.
        """
        if claim is None or claim.links is None:
            return None
        new = sorted({*self.links_to(claim), *self.links_within(claim)} - {*claim.links})
        return new[0] if new and self._survey(claim).files else None

    def _refuse_new_links(self, claim: Claim | None) -> None:
        if link := self._new_link(claim):
            raise StorageError(
                f"{self.location if link == '.' else f'{self.location}/{link}'} lies behind a link "
                "that was made after its data was written, so storebench will not replace that "
                "data. Remove the link, or remove the data with `storebench clean --follow-links`."
            )

    def _vacate(self, claimed: Claim | None) -> None:
        if claimed is None:
            self.withdraw()
            return
        self._remove(claimed, self._survey(claimed).strangers, self.links_within(claimed))
        beside(self._backend, holdings.prune, self.folder, claimed)

    def _remove(self, claim: Claim, strangers: Iterable[str], inner: set[str]) -> None:
        self._check_lock()
        self.withdraw()  # The manifest goes first, so it never promises too much.
        beside(self._backend, holdings.remove, self.folder, claim, set(strangers), inner)

    def _discard(self, name: str) -> None:
        if self._storage.exists(name):
            self._storage.remove(name)

    def _write(self, name: str, document: msgspec.Struct) -> None:
        data, partial = msgspec.json.format(msgspec.json.encode(document)), f"{name}.partial"
        self._storage.write(partial, data)
        try:
            self._storage.rename(partial, name)
        except StorageError:  # The mount has no rename. If it has a fault, the write will say so.
            self._storage.write(name, data)
            self._discard(partial)

    def _bytes_of(self, name: str) -> bytes | None:
        """None if the file is missing, or is empty because its writer was killed."""
        if not self._storage.exists(name):
            return None
        with self._storage.open(name) as file:
            if (file.size_bytes or 0) > MAX_DOCUMENT_BYTES:
                raise ValueError("it is larger than 64 MiB")
            data = file.read(0, None)
        return data if data.strip(b"\0 \t\r\n") else None

    def _read(
        self, name: str, kind: type[Document], schemas: tuple[str, ...], advice: str
    ) -> Document | None:
        try:
            if (data := self._bytes_of(name)) is None:
                return None
            found = msgspec.json.decode(data, type=_WithSchema).schema
            if found in schemas:
                return msgspec.json.decode(data, type=kind)
        except (ValueError, RecursionError) as error:
            raise StorageError(f"{self.location}/{name} is damaged: {error}. {advice}") from error
        raise StorageError(
            f"{self.location}/{name} has the format {found}, not {schemas[0]}. "
            "Use the storebench that wrote it, or choose another folder with --sb-storage=."
        )
