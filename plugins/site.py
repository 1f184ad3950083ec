"""The storage as the controller sees it: its lock, its free space and its manifests."""

import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import PurePosixPath

from msgspec.structs import replace

from storebench.errors import StorageError
from storebench.results.records import StorageFacts
from storebench.results.spec import Spec
from storebench.storage.abilities import RANDOM_WRITES, try_unless_full
from storebench.storage.areas import Area
from storebench.storage.deputy.backend import DeputyBackend, beside
from storebench.storage.deputy.process import Deputy
from storebench.storage.deputy.storage import DeputyStorage
from storebench.storage.mounts import is_read_only
from storebench.storage.overlay import WORK
from storebench.storage.storage import Storage
from storebench.workloads.recognition import is_own_file

NULL_LEDGER = ".null-storage"


class Access:
    """A command's connection to its storages. It holds each lock until it is closed."""

    def __init__(self, timeout_s: float) -> None:
        self.deputy = Deputy(timeout_s)
        self.lacks: dict[str, tuple[str, ...] | None] = {}
        """For each storage that is occupied, what its mount lacks, if that could be tried."""
        self._backends: dict[str, DeputyBackend] = {}
        self._locked: dict[str, DeputyBackend] = {}
        self._locks = ExitStack()

    def backend(self, location: str) -> DeputyBackend:
        if location not in self._backends:
            self._backends[location] = DeputyBackend(self.deputy, location)
        return self._backends[location]

    def is_read_only(self, location: str) -> bool:
        folder = self.backend(location).location
        return os.path.isabs(folder) and self.deputy.call(folder, is_read_only, folder)

    def occupy(self, location: str, results: str) -> None:
        self._backends.clear()  # Each phase's are made from the variables that its ranks get.
        if location in self.lacks:
            self.check_lock(location)
            return
        lacks, backend = None, self.backend(location)
        if not self.is_read_only(location):  # A dataset can be read there, with no lock.
            if location not in self._locked:
                self._locks.enter_context(backend.lock())
                self._locked[location] = backend
            if backend.facts(results).kind == "posix":
                lacks = beside(backend, try_unless_full, os.urandom(8).hex())
        self.lacks[location] = lacks

    def check_lock(self, location: str, afresh: bool = True) -> None:
        if location in self._locked:
            self._locked[location].check_lock(afresh)

    def close(self) -> None:
        self.deputy.is_hurried = True
        with self.deputy:
            self._locks.close()


class Site:
    def __init__(self, spec: Spec, access: Access, own_name: str = "") -> None:
        self.folder = f"{WORK}/{own_name}" if own_name else ""
        self._spec, self._access = spec, access
        self._areas: list[Area] = []

    def occupy(self) -> None:
        """Take the lock, or make sure that it is still held."""
        self._access.deputy.is_hurried = False
        self._access.occupy(self._spec.storage, self._spec.results)

    def check_lock(self, afresh: bool = True) -> None:
        self._access.check_lock(self._spec.storage, afresh)

    def hurry(self) -> None:
        """The phase has failed, so nothing more is worth a long wait."""
        self._access.deputy.is_hurried = True

    def claim_own_folder(self) -> None:
        """Mark all that a user's workload writes as storebench's, before it writes any."""
        if not self._access.is_read_only(self._spec.storage):
            self._area(WORK).claim(pattern=".*")
            self.make_folder()

    def make_folder(self, name: str = "") -> None:
        """The storage's calls make the folders that they need, but a library's do not."""
        if self.folder and os.path.isabs(root := self._backend.location):
            path = os.path.join(root, self.folder, name)
            try:
                self._access.deputy.call(path, os.makedirs, path, 0o777, True)
            except OSError as error:
                raise StorageError(f"Cannot make {path}: {error.strerror}.") from None

    def facts(self) -> StorageFacts:
        lacks = self._access.lacks.get(self._spec.storage)
        return replace(self._backend.facts(self._spec.results), lacks=lacks)

    @property
    def writes_in_order(self) -> bool:
        return RANDOM_WRITES in (self._access.lacks.get(self._spec.storage) or ())

    @property
    def folders_in_use(self) -> tuple[str, ...]:
        return tuple(sorted({area.folder for area in self._areas}))

    def storage(self) -> Storage:
        seen = DeputyBackend(self._access.deputy, self._spec.storage, self.folder)
        return DeputyStorage(seen, folder=self.folder, in_order=self.writes_in_order)

    def area(self, folder: str = "") -> Area:
        area = self._area("/".join(PurePosixPath(self.folder, folder).parts))
        self._areas.append(area)
        return area

    def require_space(self, needed_bytes: int, replacing: Area) -> None:
        """Refuse, before anything is removed, data that would not fit."""
        replacing.require_space(needed_bytes, self.facts().free_bytes)

    def sweep(self) -> int:
        """Abort the unfinished uploads in the folders that this phase wrote to, and count them."""
        taken = {area.folder for area in self._areas if area.taken}
        try:
            self.check_lock()  # Or they may be another run's.
        except StorageError:
            return 0
        return sum(self._area(folder).sweep() for folder in ({self.folder} - {""} or taken))

    @cached_property
    def _backend(self) -> DeputyBackend:
        return self._access.backend(self._spec.storage)

    def _area(self, folder: str) -> Area:
        ledger = self._backend
        # null:// keeps nothing, so its manifests go beside the results, where a read finds them.
        if not ledger.keeps_data:
            ledger = self._access.backend(os.path.join(self._spec.results, NULL_LEDGER))
        return Area(ledger, folder, is_own_file, self.check_lock)
