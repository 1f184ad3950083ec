"""The MPI calls. Importing this module starts MPI, so only the rank program does.

Blocking MPI calls spin a core each, which would take CPU from the ranks that are still doing I/O.
So every call here is non-blocking and polled. One lock serialises them, which lets the monitor
thread use MPI where the library has no full thread support.
"""

import contextlib
import math
import os
import threading
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mpi4py

from storebench.ranks.shared_memory import MPICH_FILES
from storebench.ranks.spinning import spin, yield_core

mpi4py.rc.thread_level = "serialized"
mpi4py.rc.finalize = False

from mpi4py import MPI  # noqa: E402

SPIN_S = 100e-6
SHORTEST_NAP_S = 20e-6
LONGEST_NAP_S = 5e-3
NAP_SHARE = 0.02
"""A nap is this share of the wait so far, so polling adds no more than that to any wait."""
LAZY_NAP_SHARE = 0.5
"""The same for a wait that is not timed. Each waking takes a core from a rank that is working."""


class World:
    def __init__(self, host_name: str, cpu_list: str) -> None:
        self._ranks = MPI.COMM_WORLD
        self._mail = MPI.COMM_WORLD.Dup()
        self._meetings = MPI.COMM_WORLD.Dup()
        self._lock = threading.Lock()
        self._met: Counter[str] = Counter()
        self._greeting: list[tuple[MPI.Request, bytes]] = []
        self._greetings: set[bytes] = set()
        self._sending: list[tuple[MPI.Request, bytes]] = []
        self._receiving: list[tuple[int, MPI.Request, bytearray]] = []
        self._receipt: MPI.Request | None = None
        self.rank: int = self._ranks.Get_rank()
        self.size: int = self._ranks.Get_size()
        places: list[tuple[str, str]] = self._ranks.allgather((host_name, cpu_list))
        self.host_names = [name for name, _ in places]
        self.cpu_lists = {rank: own for rank, (name, own) in enumerate(places) if name == host_name}
        """The cores that each rank of this host was started on."""
        self.spans_hosts = len(set(self.host_names)) > 1
        self.waiting = False
        self.meeting: set[int] = set()
        """The threads that are waiting in `meet`."""
        self.barriers = 0
        _unlink_shared_memory()

    def barrier(self, awake_s: float = 0.0, is_timed: bool = True) -> None:
        """It takes no nap in the first `awake_s`, for a host on which naps overshoot."""
        if self.size > 1:
            with self._lock:
                request = self._ranks.Ibarrier()
            self._wait(request, awake_s, NAP_SHARE if is_timed else LAZY_NAP_SHARE)
        self.barriers += 1

    def meet(self, topic: str, patience_s: float = math.inf) -> None:
        """A barrier with the threads that name the same topic on the other ranks.

        MPI pairs its own barriers by their order, which differs when several threads call them.
        This is the same dissemination algorithm, with messages that say which barrier they are for.
        """
        with self._lock:
            self._met[topic] += 1
            label = f"{self._met[topic]} {topic}"
        deadline_s = time.perf_counter() + patience_s
        self.meeting.add(thread := threading.get_ident())
        for step in range((self.size - 1).bit_length()):
            greeting = f"{step} {label}".encode(errors="backslashreplace")
            with self._lock:
                request = self._meetings.Isend(greeting, dest=(self.rank + 2**step) % self.size)
                self._greeting.append((request, greeting))
            self._poll(partial(self._take_greeting, greeting), deadline_s)
        self.meeting.discard(thread)
        self.barriers += 1

    def broadcast(self, data: bytes) -> bytes:
        """Give every rank what rank 0 passed."""
        length = array("q", [len(data)])
        with self._lock:
            request = self._ranks.Ibcast(length)
        self._wait(request)
        buffer = bytearray(data if self.rank == 0 else length[0])
        with self._lock:
            request = self._ranks.Ibcast(buffer)
        self._wait(request)
        return bytes(buffer)

    def post(self, data: bytes) -> None:
        """Send to rank 0 without waiting for it."""
        with self._lock:
            self._sending = [sent for sent in self._sending if not sent[0].Test()]
            self._sending.append((self._mail.Isend(data, dest=0), data))

    def reached_rank_0(self) -> bool:
        """Whether rank 0 took the last empty message. If it did, another is sent."""
        with self._lock:
            if self._receipt is not None and not self._receipt.Test():
                return False
            self._receipt = self._mail.Issend(b"", dest=0)
            return True

    def collect(self) -> Iterator[bytearray]:
        """On rank 0: what has arrived, in each sender's order. A frozen one holds up no other."""
        status = MPI.Status()
        arrived, late = [], set()
        with self._lock:
            # A probe that finds nothing may still have pulled messages in for the next one.
            while message := self._mail.Improbe(status=status) or self._mail.Improbe(status=status):
                buffer = bytearray(status.Get_count())
                self._receiving.append((status.Get_source(), message.Irecv(buffer), buffer))
            pending, self._receiving = self._receiving, []
            for source, request, buffer in pending:
                if source not in late and request.Test():
                    arrived.append(buffer)
                else:
                    late.add(source)
                    self._receiving.append((source, request, buffer))
        return filter(None, arrived)

    def flush(self) -> None:
        for request, _ in self._sending:
            self._wait(request)
        if self._receipt is not None:
            self._wait(self._receipt)

    def finalize(self) -> None:
        with self._lock:
            self._take_greeting(b"")  # Those that came after the patience ran out.
            MPI.Finalize()

    def abort(self) -> None:
        self._ranks.Abort(1)

    def _wait(
        self, request: MPI.Request, awake_s: float = 0.0, nap_share: float = NAP_SHARE
    ) -> None:
        def is_done() -> bool:
            with self._lock:
                return request.Test()

        self.waiting = True
        if not (awake_s and spin(time.perf_counter() + awake_s, is_done)):
            self._poll(request.Test, nap_share=nap_share)
        self.waiting = False

    def _take_greeting(self, wanted: bytes) -> bool:
        self._greeting = [sent for sent in self._greeting if not sent[0].Test()]
        status = MPI.Status()
        while message := self._meetings.Improbe(status=status):
            message.Recv(buffer := bytearray(status.Get_count()))
            self._greetings.add(bytes(buffer))
        has_come = wanted in self._greetings
        self._greetings.discard(wanted)
        return has_come

    def _poll(
        self,
        is_done: Callable[[], bool],
        deadline_s: float = math.inf,
        nap_share: float = NAP_SHARE,
    ) -> None:
        began = time.perf_counter()
        while True:
            with self._lock:
                if is_done():
                    break
            waited_s = time.perf_counter() - began
            if began + waited_s > deadline_s:
                break
            if waited_s < SPIN_S:
                yield_core()
            else:
                time.sleep(min(max(waited_s * nap_share, SHORTEST_NAP_S), LONGEST_NAP_S))


def _unlink_shared_memory() -> None:
    """MPICH removes its shared-memory file only on a clean exit. Every rank has it open by now."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
            path = line.split()[-1]
            if path.startswith(MPICH_FILES):
                os.unlink(path)
