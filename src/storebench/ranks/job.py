"""The controller's side of a running MPI job."""

import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from storebench._version import VERSION
from storebench.errors import RankError
from storebench.ranks import protocol, shared_memory
from storebench.ranks.launcher_process import LauncherProcess
from storebench.ranks.launchers import Launch
from storebench.ranks.lease import CUT_OFF_STATUS, SHORTEST_START_TIMEOUT_S
from storebench.ranks.monitor import LINGER_S, beat_interval_s
from storebench.ranks.readiness import await_hosts
from storebench.ranks.watchdog import Watchdog
from storebench.results.machines import limits_text
from storebench.results.records import Host
from storebench.units import plain

POLL_S = 0.1
LEASE_MARGIN_S = 3.0
"""A lease outlasts the timeout, so that the controller names a fault before ranks give up."""
EXIT_TIMEOUT_S = 15.0
NAMED_RANKS = 8


class Stall(RankError):
    """The job got nothing done for the whole timeout."""


class Job:
    """Starts the ranks when made. Any fault is a RankError, after which the job must be stopped."""

    def __init__(
        self,
        launch: Launch,
        ranks: int,
        timeout_s: float,
        log_path: Path,
        listener: Callable[[protocol.Event], None],
    ) -> None:
        self._ranks = ranks
        self._timeout_s = timeout_s
        self._log_path = log_path
        self._listener = listener
        self._hellos: dict[int, protocol.Hello] = {}
        self._hosts: tuple[Host, ...] = ()
        self._returned: dict[int, protocol.Returned] = {}
        self._acknowledged = False
        self._cancelled = False
        self._location = ""
        self._watchdog: Watchdog | None = None
        self._where = f" on {_listed(list(launch.hosts))}" if launch.hosts else ""
        lease_s = max(timeout_s, 4 * beat_interval_s(ranks)) + LEASE_MARGIN_S
        self._start_limit_s = max(timeout_s, SHORTEST_START_TIMEOUT_S)
        if launch.awaited:
            await_hosts(launch.awaited, self._start_limit_s)
        self._process = LauncherProcess(launch, log_path, lease_s)

    def hosts(self) -> tuple[Host, ...]:
        """Wait until every rank is up, and say where they run."""
        deadline_s = time.monotonic() + self._start_limit_s
        while len(self._hellos) < self._ranks:
            if time.monotonic() > deadline_s:
                self._fail(
                    f"The {self._ranks} ranks{self._where} did not all start "
                    f"within {plain(self._start_limit_s)} s."
                )
            self._pump()
        if not self._hosts:
            self._hosts = tuple(h.host for _, h in sorted(self._hellos.items()) if h.host)
        return self._hosts

    def call(self, call: protocol.Call) -> list[protocol.Returned]:
        self.hosts()
        self._returned, self._location = {}, call.location
        now_s = time.monotonic()
        self._watchdog = Watchdog(self._ranks, self._timeout_s, beat_interval_s(self._ranks), now_s)
        self._send(call)
        self._pump_until(lambda: len(self._returned) == self._ranks)
        self._watchdog = None
        return [self._returned[rank] for rank in range(self._ranks)]

    def attend(self, until: Callable[[], bool]) -> None:
        """Read idle ranks' heartbeats, which would otherwise fill the pipe."""
        self._pump_until(until)

    @contextmanager
    def heard_by(self, listener: Callable[[protocol.Event], None]) -> Iterator[None]:
        """Give the events to another listener. After a fault, it also gets those of the stop."""
        usual, self._listener = self._listener, listener
        yield
        self._listener = usual

    def finish(self) -> None:
        """Let the ranks exit. Every result is in by now, so a slow exit is only cut short."""
        if self._hosts:
            self._process.write(protocol.encode(protocol.Exit()) + b"\n\n")
            self._process.wait(EXIT_TIMEOUT_S)
        self.stop()

    def cancel(self) -> None:
        """Make the call that another thread is waiting in fail. The job must still be stopped."""
        self._cancelled = True

    def stop(self) -> None:
        for event in self._process.end():
            if isinstance(event, protocol.Timed | protocol.Traced):
                self._listener(event)

    def _send(self, command: protocol.Command) -> None:
        data = protocol.encode(command)
        for start in range(0, len(data), protocol.CHUNK_BYTES):
            self._acknowledged = False
            self._process.write(data[start : start + protocol.CHUNK_BYTES] + b"\n")
            self._pump_until(lambda: self._acknowledged)
        self._process.write(b"\n")

    def _pump_until(self, done: Callable[[], bool]) -> None:
        checked_s = time.monotonic()
        while not done():
            self._pump()
            now_s = time.monotonic()
            if now_s - checked_s < POLL_S or self._watchdog is None:
                continue
            if now_s - checked_s > 1 + self._timeout_s / 2:
                # pytest itself was suspended, so the silence was its own.
                interval_s = beat_interval_s(self._ranks)
                self._watchdog = Watchdog(self._ranks, self._timeout_s, interval_s, now_s)
            checked_s = now_s
            if stall := self._watchdog.diagnose(now_s, self._name):
                raise Stall(
                    f"{stall} Check the host and the storage, {self._location}, "
                    "or allow longer with --sb-timeout=."
                )

    def _pump(self) -> None:
        if self._cancelled:
            raise RankError("The job was cancelled.")
        ended = self._process.exit_code is not None
        self._handle(self._process.poll(POLL_S))
        if ended or self._process.goodbyes or self._process.endings:
            self._handle(self._process.wait(LINGER_S + 1))
            # A container that outgrows its limit is killed whole, and leaves nobody to say so.
            limits = limits_text([host for host in self._hosts if host.memory_limit_bytes])
            self._fail(self._death() + f" Note that {limits}." * bool(limits))

    def _handle(self, events: list[protocol.Event]) -> None:
        for event in events:
            self._listener(event)
        for event in events:
            match event:
                case protocol.Ack():
                    self._acknowledged = True
                case protocol.Hello():
                    self._greet(event)
                case protocol.Beat() if self._watchdog:
                    self._watchdog.hear(event, time.monotonic())
                case protocol.Returned():
                    self._returned[event.rank] = event
                case protocol.Raised() if not self._hosts:
                    raise RankError(event.message)
                case protocol.Raised():
                    raise RankError(f"Failed on {self._name([event.rank])}: {event.message}")

    def _greet(self, hello: protocol.Hello) -> None:
        if hello.size != self._ranks:
            raise RankError(
                f"The launcher started a job of {hello.size}, not {self._ranks} ranks, says rank "
                f"{hello.rank}{f' on {hello.host.name}' if hello.host else ''}. "
                "It probably belongs to another MPI than the library that mpi4py loaded. "
                "Name its kind with --sb-launcher=, or its library in MPI4PY_LIBMPI."
            )
        if hello.version != VERSION:
            raise RankError(
                f"Rank {hello.rank} runs storebench {hello.version}, and pytest runs {VERSION}. "
                "Install the same version on every host."
            )
        self._hellos[hello.rank] = hello

    def _death(self) -> str:
        goodbyes = self._process.goodbyes
        if not self._hosts:
            status = next(iter(self._process.endings.values()), self._process.exit_code)
            advice = "Check --sb-launcher and --sb-hosts."
            if 128 + signal.SIGBUS in self._process.endings.values():
                advice = shared_memory.bus_error_advice()
            return (
                f"The job{self._where} ended with exit status {status} before all its ranks had "
                f"started. {advice}"
            )
        for rank, status in self._process.endings.items():
            if rank not in goodbyes:
                return f"Lost {self._name([rank])}: {_ending(status)}"
        if not goodbyes and self._ranks > 1:
            return (
                f"The launcher ended early (exit {self._process.exit_code}), and with it "
                f"{self._name(range(self._ranks))}. Check that each host is up, then run again."
            )
        if dead := [rank for rank in range(self._ranks) if rank not in goodbyes]:
            return (
                f"Lost {self._name(dead)}: killed or crashed. "
                "Look for an out-of-memory kill in the kernel's log, then run again."
            )
        rank, name = next(iter(goodbyes.items()))
        return f"The job was stopped from outside: {self._name([rank])} got {name}. Run again."

    def _fail(self, message: str) -> NoReturn:
        said = "".join(f"\n  {line}" for line in self._process.last_lines if not self._hosts)
        raise RankError(f"{message}{said}\nThe launcher's output is in {self._log_path}")

    def _name(self, ranks: Iterable[int]) -> str:
        """Spell out ranks with their hosts: `ranks 2, 3 on node1`."""
        host_of = {rank: host.name for host in self._hosts for rank in host.ranks or ()}
        by_host: defaultdict[str, list[int]] = defaultdict(list)
        for rank in ranks:
            by_host[host_of.get(rank, "an unknown host")].append(rank)
        parts = [
            f"rank{'s' * (len(found) > 1)} {_listed(found)} on {host}"
            for host, found in by_host.items()
        ]
        return _listed(parts)


def _ending(status: int) -> str:
    if status == 128 + signal.SIGKILL:
        return "it was killed. Look for an out-of-memory kill in the kernel's log, then run again."
    if status == CUT_OFF_STATUS:
        return "it lost touch with the job and ended itself. Check the network, then run again."
    how = f"signal {status - 128}" if status > 128 else f"exit status {status}"
    return f"it ended early with {how}. See its output for the cause."


def _listed(items: list[int] | list[str]) -> str:
    more = f" and {len(items) - NAMED_RANKS} more" if len(items) > NAMED_RANKS else ""
    return ", ".join(map(str, items[:NAMED_RANKS])) + more
