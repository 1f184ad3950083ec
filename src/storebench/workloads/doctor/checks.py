"""Turns what the hosts found into the doctor's checklist."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Literal

import msgspec
from msgspec import Struct

from storebench.inputs.typed import parse_size_bytes
from storebench.ranks.functions import RankFunction
from storebench.results.machines import limits_text, sharing_text
from storebench.results.records import Host
from storebench.rules.evidence import SHARED_MACHINE
from storebench.storage.abilities import FSYNC, RANDOM_WRITES, RENAME
from storebench.storage.backend import Backend
from storebench.storage.backends import endpoints_of
from storebench.units import GIB, count_of, format_seconds, format_size
from storebench.workloads.doctor.probe import CONTROLLER, Probe, Sight, look, marker

MAX_SKEW_S = 1.0
LITTLE_SPACE_BYTES = 4 * GIB
"""Under this, even a trial may not fit."""
FEW_INODES = 100_000
NAMED_HOSTS = 4
REQUEST_SIZES = (
    "reader.transfer_size",
    "checkpoint.request_bytes",
    "load.request_bytes",
    "kv.request_bytes",
)
WITHOUT = {
    FSYNC: "The suites run, but a write's rate may be that of a cache, and is not rated.",
    RENAME: "Ingestion's pack phase, the pipeline, checkpoint.layout=dcp, "
    "checkpoint.commit=rename, LanceDB, pgvector and the replay of a trace that renames are "
    "refused. The other suites run.",
    RANDOM_WRITES: "Leave checkpoint.write_streams at 1. pgvector and the replay of a trace that "
    "writes out of order are refused.",
}
_UNWRITABLE = "not checked, because the storage cannot be written"

Sharing = Literal["shared", "node-local", "partly shared", "one host", "unknown"]
Caller = Callable[[RankFunction, dict[str, Any]], list[msgspec.Raw]]


class Diagnosis(Struct, frozen=True):
    name: str
    status: Literal["ok", "warn", "FAIL", "n/a"]
    message: str
    """That of a warning or a failure also says what to do."""


class Examination(Struct, frozen=True):
    location: str
    keeps_data: bool
    sights: Mapping[str, Sight]
    """By host name."""

    @property
    def sharing(self) -> Sharing:
        if len(self.sights) == 1:
            return "one host"
        if not self._is_probed():
            return "unknown"
        seen = {sight.hosts_seen for sight in self.sights.values()}
        if seen == {len(self.sights)}:
            return "shared"
        return "node-local" if seen == {1} else "partly shared"

    @property
    def skew_s(self) -> float:
        clocks_s = [sight.clock_s for sight in self.sights.values()]
        return max(clocks_s) - min(clocks_s)

    def writable(self) -> Diagnosis:
        if not self.keeps_data:
            return self._keeps_nothing("writable")
        return self._fault("writable", lambda sight: sight.write_fault) or Diagnosis(
            "writable", "ok", f"every host wrote to {self.location}"
        )

    def shared(self) -> Diagnosis:
        if not self.keeps_data:
            return self._keeps_nothing("shared")
        if fault := self._fault("shared", lambda sight: sight.read_fault):
            return fault
        if not self._is_probed():
            return Diagnosis("shared", "n/a", _UNWRITABLE)
        if not any(sight.sees_controller for sight in self.sights.values()):
            return Diagnosis(
                "shared",
                "FAIL",
                f"This host does not see the {self.location} of {_named(self.sights)}, and it "
                "keeps the lock and the manifests there. Mount the storage here at the same path "
                "and writable, or start storebench on one of those hosts.",
            )
        if self.sharing == "partly shared":
            most = max(sight.hosts_seen for sight in self.sights.values())
            apart = [name for name, sight in self.sights.items() if sight.hosts_seen < most]
            return Diagnosis(
                "shared",
                "FAIL",
                f"Only some hosts share {self.location}. Mount the same storage at that path on "
                f"{_named(apart or self.sights)}, or leave hosts out.",
            )
        if self.sharing == "node-local":
            return Diagnosis(
                "shared",
                "warn",
                f"{self.location} is node-local: no host sees another's files. Only checkpointing "
                "can run on it. If it should be shared, mount it at that path on every host.",
            )
        if self.sharing == "one host":
            return Diagnosis("shared", "n/a", "there is one host")
        return Diagnosis("shared", "ok", f"all {len(self.sights)} hosts see each other's files")

    def space(self) -> Diagnosis:
        for host, sight in self.sights.items():
            inodes = sight.facts.free_inodes if sight.facts and sight.facts.free_bytes else None
            if inodes is not None and inodes < FEW_INODES:
                return Diagnosis(
                    "space",
                    "warn" if inodes else "FAIL",
                    f"Only {count_of(inodes, 'inode')} free on {host}, and each file takes one. "
                    "Remove files, or choose other storage. --sb-plan says how many a run makes.",
                )
        free = {
            name: sight.facts.free_bytes
            for name, sight in self.sights.items()
            if sight.facts and sight.facts.free_bytes is not None
        }
        if not free:
            return Diagnosis("space", "n/a", "this storage does not say how much is free")
        host = min(free, key=free.__getitem__)
        message = f"{format_size(free[host])} is free on {host}"
        if free[host] >= LITTLE_SPACE_BYTES:
            return Diagnosis("space", "ok", f"{message}; --sb-plan says what a run needs")
        advice = "Free some space, or choose other storage. --sb-plan says what a run needs."
        return Diagnosis("space", "warn" if free[host] else "FAIL", f"Only {message}. {advice}")

    def abilities(self) -> Iterator[Diagnosis]:
        for name, meaning in WITHOUT.items():
            if excuse := self._needs_files(name, "this storage is not a file system"):
                yield excuse
            elif hosts := [host for host, sight in self.sights.items() if name in sight.lacks]:
                yield Diagnosis(
                    name, "warn", f"On {_named(hosts)}, the mount has no {name}. {meaning}"
                )
            else:
                yield Diagnosis(name, "ok", "the mount accepted it on every host")

    def direct(self, required: bool) -> Diagnosis:
        if excuse := self._needs_files("direct I/O"):
            return excuse
        if fault := self._fault("direct I/O", lambda sight: sight.direct_fault):
            return fault if required else Diagnosis(fault.name, "warn", fault.message)
        return Diagnosis("direct I/O", "ok", "--sb-direct works on every host")

    def io_uring(self) -> Diagnosis:
        hosts: dict[str, list[str]] = {}
        for host, sight in self.sights.items():
            if sight.io_uring_fault:
                hosts.setdefault(sight.io_uring_fault, []).append(host)
        if not hosts:
            return Diagnosis("io_uring", "ok", "it can be used on every host")
        said = (f"On {_named(names)}, {fault}" for fault, names in hosts.items())
        return Diagnosis("io_uring", "warn", " ".join(said))

    def alignment(self, parameters: Mapping[str, object]) -> Diagnosis:
        block_bytes = math.lcm(*(sight.alignment_bytes for sight in self.sights.values()))
        for key in REQUEST_SIZES:
            # The pipeline keeps its stages' parameters as they were typed.
            size_bytes = parse_size_bytes(str(parameters.get(key, 0)))
            if size_bytes % block_bytes:
                return Diagnosis(
                    "alignment",
                    "FAIL",
                    f"Direct I/O on {self.location} cannot move {size_bytes} bytes at a time. "
                    f"Set {key} to a multiple of {block_bytes}.",
                )
        return Diagnosis("alignment", "ok", f"the requests are multiples of {block_bytes} bytes")

    def eviction(self) -> Diagnosis:
        name = "cache eviction"
        if excuse := self._needs_files(name):
            return excuse
        for host, sight in self.sights.items():
            if sight.cache is None or sight.cache.state != "cold":
                reason = sight.cache.reason if sight.cache else "nothing was read"
                return Diagnosis(
                    name,
                    "warn",
                    f"On {host}, reads cannot be shown to be cold: {reason}. Try --sb-direct; if "
                    "that does not help, use other storage or far more data than the hosts have "
                    "memory.",
                )
        return Diagnosis(name, "ok", "an evicted file was read cold on every host")

    def clocks(self) -> Diagnosis:
        if len(self.sights) == 1:
            return Diagnosis("clock skew", "n/a", "there is one host")
        if self.skew_s <= MAX_SKEW_S:
            return Diagnosis(
                "clock skew", "ok", f"the clocks agree within {format_seconds(self.skew_s)}"
            )
        in_order = sorted(self.sights, key=lambda name: self.sights[name].clock_s)
        return Diagnosis(
            "clock skew",
            "warn",
            f"The clock of {in_order[-1]} is {self.skew_s:.1f} s ahead of {in_order[0]}'s, so "
            "their timestamps will not line up. Synchronise the hosts with NTP.",
        )

    def _is_probed(self) -> bool:
        return self.keeps_data and not any(sight.write_fault for sight in self.sights.values())

    def _keeps_nothing(self, name: str) -> Diagnosis:
        return Diagnosis(name, "n/a", f"{self.location} keeps no data")

    def _needs_files(
        self, name: str, otherwise: str = "this storage is not read through the page cache"
    ) -> Diagnosis | None:
        if not self.keeps_data:
            return self._keeps_nothing(name)
        if any(sight.facts and sight.facts.kind != "posix" for sight in self.sights.values()):
            return Diagnosis(name, "n/a", otherwise)
        if not self._is_probed():
            return Diagnosis(name, "n/a", _UNWRITABLE)
        return None

    def _fault(self, name: str, of: Callable[[Sight], str | None]) -> Diagnosis | None:
        faults = {host: fault for host, sight in self.sights.items() if (fault := of(sight))}
        if not faults:
            return None
        return Diagnosis(name, "FAIL", f"On {_named(faults)}: {next(iter(faults.values()))}")


def inner_loops(hosts: Sequence[Host]) -> Diagnosis:
    if without := [host.name for host in hosts if not host.compiled_loops]:
        return Diagnosis(
            "inner loops",
            "warn",
            f"They are not compiled on {_named(without)}, so small files and requests take more "
            "CPU time. On x86-64 or aarch64, get a C compiler and Python's headers, and reinstall "
            "storebench.",
        )
    return Diagnosis("inner loops", "ok", "they are compiled on every host")


def host_limits(hosts: Sequence[Host]) -> Diagnosis:
    limits = limits_text(hosts) or "no CPU or memory limit is seen on any host"
    if sharing := sharing_text(hosts):
        return Diagnosis("limits", "warn", f"{sharing}; {limits}. {SHARED_MACHINE}")
    return Diagnosis("limits", "ok", limits)


def examine(
    call: Caller,
    hosts: Sequence[Host],
    backend: Backend,
    location: str,
    *,
    direct: bool,
    thorough: bool = False,
) -> Examination:
    """Probe the storage from this process and from a running job. The caller holds the lock."""
    token = os.urandom(8).hex()
    leaders = {host.ranks[0]: host.name for host in hosts if host.ranks}
    has_files = backend.facts(location).kind == "posix" if direct or thorough else False
    probe = Probe(
        location=location,
        token=token,
        leaders=tuple(leaders),
        direct=direct and has_files,
        thorough=thorough and has_files,
        tries_io_uring=thorough,
        endpoints=endpoints_of(location) if thorough else (),
    )
    with marker(backend, f"{token}-{CONTROLLER}") if backend.keeps_data else nullcontext():
        returned = call(look, {"probe": probe})
    sights = {name: msgspec.json.decode(returned[n], type=Sight) for n, name in leaders.items()}
    return Examination(location, backend.keeps_data, sights)


def _named(hosts: Iterable[str]) -> str:
    names = list(hosts)
    more = len(names) - NAMED_HOSTS
    return ", ".join(names[:NAMED_HOSTS]) + (f" and {count_of(more, 'other')}" if more > 0 else "")
