"""The doctor's cheap checks, made on a phase's own ranks before they time anything."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from storebench.errors import StorageError
from storebench.plugins.site import Access
from storebench.results.records import Host
from storebench.results.spec import Spec
from storebench.workloads import host_locks

if TYPE_CHECKING:
    from storebench.workloads.doctor.checks import Caller, Diagnosis, Examination


class Fitness:
    def __init__(self, spec: Spec, call: "Caller", access: Access, may_be_local: bool) -> None:
        self.is_node_local = False
        self._spec, self._may_be_local = spec, may_be_local
        self._call = call
        self._access = access
        self._writable: Diagnosis | None = None

    def check(self, hosts: Sequence[Host], is_local: bool) -> dict[str, Any]:
        """Raise what rules the phase out, and return the facts to record."""
        # On this host alone, the lock and the claim show as much as a probe would.
        if is_local and not self._spec.direct:
            return {}
        from storebench.workloads.doctor.checks import examine

        location, backend = self._spec.storage, self._access.backend(self._spec.storage)
        found = examine(self._call, hosts, backend, location, direct=self._spec.direct)
        if self._spec.direct:
            _require(found.direct(required=True))
            _require(found.alignment(self._spec.parameters))
        if is_local:
            return {}
        self._writable = found.writable()
        _require(found.shared())
        if found.sharing == "node-local":
            self._admit_node_local(hosts, found)
        if (clocks := found.clocks()).status == "warn":
            warnings.warn(clocks.message, stacklevel=1)
        return {"storage_sharing": found.sharing, "clock_skew_s": round(found.skew_s, 3)}

    def require_writable(self) -> None:
        if self._writable:
            _require(self._writable)

    def unlock(self) -> None:
        if self.is_node_local:
            self._call(host_locks.unlock, {})

    def _admit_node_local(self, hosts: Sequence[Host], found: "Examination") -> None:
        spec = self._spec
        if not self._may_be_local:
            raise StorageError(
                f"{spec.storage} is node-local: no host sees another's files. In {spec.workload}, "
                "with these settings, ranks need other hosts' files. "
                "Mount the same storage at that path on every host, or use one host."
            )
        unlocked = [h for h in hosts if not found.sights[h.name].sees_controller]
        leaders = [host.ranks[0] for host in unlocked if host.ranks]
        self._call(host_locks.lock, {"location": spec.storage, "leaders": leaders})
        self.is_node_local = True


def _require(check: "Diagnosis") -> None:
    if check.status == "FAIL":
        raise StorageError(check.message)
