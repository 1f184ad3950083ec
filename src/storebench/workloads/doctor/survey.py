"""The hosts that a job will run on, measured before its settings are worked out."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import asdict, replace

from storebench.errors import RankError
from storebench.ranks.host import describe_host
from storebench.ranks.hosts import HostSlots, spread
from storebench.ranks.job import Job
from storebench.ranks.launchers import Placement, launch_for
from storebench.results.records import Host
from storebench.rules.clients import MemorySource, PlannedHost


class Survey:
    """Asks remote hosts once. With `offline` it asks none, and takes each to be like this one."""

    def __init__(self, placement: Placement, timeout_s: float, *, offline: bool = False) -> None:
        self._placement = placement
        self._timeout_s = timeout_s
        self._offline = offline
        self._answers: dict[int, tuple[Host, ...] | RankError] = {}

    @property
    def assumption(self) -> str | None:
        if not self._offline or self._placement.is_local:
            return None
        state = "not contacted" if self._placement.hosts else "not named"
        return f"{state}; what is not declared of them is assumed. A run measures them."

    def hosts(self, ranks: int | None) -> tuple[Host, ...]:
        """The hosts of a job with their ranks. If its size is open, all that may take part."""
        named = self._placement.hosts
        if self._placement.is_local or (not named and (self._offline or ranks is None)):
            here = _this_host(tuple(range(ranks or 0)), stands_in=not self._placement.is_local)
            source: MemorySource = "measured" if self._placement.is_local else "assumed"
            return (PlannedHost(**asdict(here), source=source) if self._offline else here,)
        if not named:  # Only the launcher knows where a job of this size goes.
            return self._ask(self._placement, ranks or 1)
        measured, start = self._by_name(), 0
        hosts: dict[str, Host] = {}
        for name, count in spread(named, ranks or self._placement.slots or len(named)).items():
            # Two names may lead to one host.
            host = hosts.get(measured[name].name, measured[name])
            hosts[host.name] = replace(
                host, ranks=(*(host.ranks or ()), *range(start, start + count))
            )
            start += count
        return tuple(hosts.values())

    def _by_name(self) -> dict[str, Host]:
        names = [host.name for host in self._placement.hosts]
        if self._offline:
            like = asdict(_this_host((), stands_in=True))
            here = PlannedHost(**like, source="assumed", is_named=True)
            return {name: replace(here, name=name) for name in names}
        one_each = replace(self._placement, hosts=tuple(HostSlots(name, 1) for name in names))
        found = self._ask(one_each, len(names))
        # A launcher may number the ranks in an order of its own, so a matching name comes first.
        by_name = {host.name: host for host in found}
        by_rank = {rank: host for host in found for rank in host.ranks or ()}
        return {
            name: replace(by_name.get(name, by_rank[rank]), ranks=())
            for rank, name in enumerate(names)
        }

    def _ask(self, placement: Placement, ranks: int) -> tuple[Host, ...]:
        if ranks not in self._answers:
            try:
                with passing_job(placement, ranks, self._timeout_s) as job:
                    self._answers[ranks] = job.hosts()
            except RankError as error:
                self._answers[ranks] = error
        if isinstance(answer := self._answers[ranks], RankError):
            raise answer
        return answer


def _this_host(ranks: tuple[int, ...], *, stands_in: bool) -> Host:
    """Where this host stands in for others, its limits are dropped, since theirs may differ."""
    here = describe_host(ranks)
    if not stands_in:
        return here
    cpus = len(os.sched_getaffinity(0))
    return replace(
        here, machine_id="", memory_limit_bytes=None, cpu_count=cpus, cpu_quota_cores=None
    )


@contextmanager
def passing_job(placement: Placement, ranks: int, timeout_s: float) -> Iterator[Job]:
    """A job that belongs to no run. Its log is kept only if an error points to it."""
    launch = launch_for(placement, ranks)
    descriptor, log = tempfile.mkstemp(prefix="storebench-launcher-", suffix=".log")
    os.close(descriptor)
    job, keep_log = None, False
    try:
        job = Job(launch, ranks, timeout_s, Path(log), lambda event: None)
        yield job
        job.finish()
    except BaseException as error:
        keep_log = log in str(error)
        if job:
            job.stop()
        raise
    finally:
        if not keep_log:
            os.unlink(log)
