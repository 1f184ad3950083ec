"""Every check, in the order that `storebench doctor` prints them."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from storebench._version import VERSION
from storebench.errors import RankError, StorageError
from storebench.inputs.utf8 import require_utf8
from storebench.ranks import functions, protocol
from storebench.ranks.launchers import Placement
from storebench.storage.deputy.backend import DeputyBackend
from storebench.storage.deputy.process import Deputy
from storebench.units import count_of
from storebench.workloads.doctor.checks import Diagnosis, examine, host_limits, inner_loops
from storebench.workloads.doctor.survey import passing_job

_PYTEST_FLAG = re.compile(r"--sb-(?=timeout|launcher|hosts|ranks)")
"""A job's errors name pytest's options, which this command has without the prefix."""
CHECKS = {
    "launcher": "Starts the ranks. It fails if they do not form one job, as when the launcher and "
    "the library belong to different MPIs, or if `/dev/shm` has no room. Every phase checks this.",
    "version": "Fails if a rank runs another version of storebench. Every phase checks this.",
    "inner loops": "Warns if a host lacks storebench's C module, without which small requests take "
    "more CPU time.",
    "io_uring": "Sets up a queue on each host. If that fails, it warns with the cause and with the "
    "I/O engine that runs instead.",
    "limits": "Shows each host's CPU and memory limits, and warns if hosts share a machine.",
    "writable": "Takes the storage's lock. Each host then writes, lists, reads and deletes a file "
    "in `.storebench-probe/`. It fails if a host cannot, if the storage does not answer, or if a "
    "run holds the lock. A run checks this before it makes data.",
    "shared": "Each host lists the probe files, through every endpoint of an object store, and "
    "reads another host's. It fails if an endpoint fails, if only some hosts share the storage, or "
    "if this host sees none of their files. Node-local storage is a warning. A phase with remote "
    "hosts checks this too, and records `storage_sharing` in its facts: `shared`, `node-local`, "
    "`one host`, or `unknown` if no probe could be written.",
    "space": "Fails if no byte or no inode is free, and warns under 4 GiB or 100,000 inodes. A run "
    "compares the free space with the size of its data.",
    "fsync": "Warns if a host's mount refuses fsync, since a write's rate may then be a cache's.",
    "rename": "Warns if a host's mount cannot rename, and names the phases that need to.",
    "random writes": "Warns if a host's mount takes a file's writes only in order, and names the "
    "settings that need more.",
    "direct I/O": "Writes and reads with `O_DIRECT`. A refusal is a warning, or a failure with "
    "`--direct`. A run with `--sb-direct` checks this too.",
    "cache eviction": "Writes 4 MiB, evicts it from the page cache and reads it. It warns unless "
    "the read is shown to be cold.",
    "clock skew": "Compares the hosts' clocks, to within a few milliseconds, and warns if they "
    "differ by over 1 s. A phase with remote hosts records this as `clock_skew_s` in its facts.",
}
"""What each check does, in Markdown for the manual's reference."""


def check_up(
    location: str, placement: Placement, ranks: int, *, direct: bool, timeout_s: float
) -> list[Diagnosis]:
    require_utf8(location, "The storage")
    done: dict[str, Diagnosis] = {}
    try:
        with Deputy(timeout_s, "--timeout=") as deputy:
            for check in _checks(deputy, location, placement, ranks, direct, timeout_s):
                done[check.name] = check
    except (RankError, StorageError) as error:
        name = "launcher" if isinstance(error, RankError) and "launcher" not in done else "writable"
        if "runs storebench" in str(error):  # The job itself compares versions as it starts.
            name = "version"
        done[name] = Diagnosis(name, "FAIL", _PYTEST_FLAG.sub("--", str(error)))
    skipped = "not checked, because of the failure"
    return [done.get(name, Diagnosis(name, "n/a", skipped)) for name in CHECKS]


def _checks(
    deputy: Deputy, location: str, placement: Placement, ranks: int, direct: bool, timeout_s: float
) -> Iterator[Diagnosis]:
    backend = DeputyBackend(deputy, location)
    with ExitStack() as stack:
        job = stack.enter_context(passing_job(placement, ranks, timeout_s))
        hosts = job.hosts()
        size = f"{count_of(ranks, 'rank')} on {count_of(len(hosts), 'host')}"
        yield Diagnosis("launcher", "ok", f"{placement.launcher} started one job of {size}")
        yield Diagnosis("version", "ok", f"every rank runs storebench {VERSION}")
        yield from (inner_loops(hosts), host_limits(hosts))

        def call(function: functions.RankFunction, values: dict[str, Any]) -> list[msgspec.Raw]:
            arguments = functions.encode_arguments(function, values)
            request = protocol.Call(functions.describe(function), arguments, location, "", False)
            with deputy.hurrying_on_error():
                return [each.value for each in job.call(request)]

        if os.path.isabs(location):  # A check must not leave a new folder behind.
            stack.callback(_unmake, deputy, location, deputy.call(location, _missing, location))
        stack.enter_context(backend.lock())
        found = examine(call, hosts, backend, location, direct=True, thorough=True)
    yield found.io_uring()
    yield from (found.writable(), found.shared(), found.space(), *found.abilities())
    yield from (found.direct(required=direct), found.eviction(), found.clocks())


def _missing(location: str) -> list[Path]:
    return [path for path in (Path(location), *Path(location).parents) if not os.path.lexists(path)]


def _unmake(deputy: Deputy, location: str, folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError, StorageError):
            deputy.call(location, os.rmdir, folder)
