"""Every check, in the order that `storebench doctor` prints them."""

import os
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

NAMES = (
    *("launcher", "version", "inner loops", "io_uring", "limits", "writable", "shared", "space"),
    *("fsync", "rename", "random writes", "direct I/O", "cache eviction", "clock skew"),
)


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
        done[name] = Diagnosis(name, "FAIL", str(error).replace("--sb-timeout=", "--timeout="))
    skipped = "not checked, because of the failure"
    return [done.get(name, Diagnosis(name, "n/a", skipped)) for name in NAMES]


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

        if os.path.isabs(location):  # A look must not leave a new folder behind.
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
