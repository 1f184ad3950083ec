"""The command's side of its deputy: every wait for it has a limit, and Ctrl-C ends any."""

import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from storebench.errors import StorageError
from storebench.storage.deputy.program import carry_out
from storebench.units import plain

SHORTEST_TIMEOUT_S = 2.0
START_S = 10.0
"""A call that has to load code may take this long, whatever the timeout."""
HURRIED_S = 3.0
"""The limit while tidying up after a fault or Ctrl-C."""

_POLL_S = 0.1

T = TypeVar("T")


class Deputy:
    """It starts at once. Any number of threads may call it, and they take turns."""

    def __init__(self, timeout_s: float, option: str = "--sb-timeout=") -> None:
        self.has_stalled = False
        """Once the storage has been silent for the whole timeout, no call waits again."""
        self.is_hurried = False
        self._timeout_s, self._option = max(timeout_s, SHORTEST_TIMEOUT_S), option
        self._owner_pid = os.getpid()
        self._fault = ""
        self._unanswered = 0
        self._is_stuck = False
        self._turn = threading.Lock()
        self._socket, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", __package__, str(theirs.fileno()), str(os.getpid())]
        with theirs:
            # With none of the command's streams, which a caller would wait for if it got stuck.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._connection = Connection(os.dup(self._socket.fileno()))

    def call(
        self, where: str, function: Callable[..., T], *arguments: Any, loads: bool = False
    ) -> T:
        """Run a top-level function there. `where` is the path to name if it stalls."""
        if os.getpid() != self._owner_pid:  # A fork of the command must not take its answers.
            return carry_out(function, arguments)
        message = pickle.dumps((function, arguments))
        with self._turn:
            if self._fault:
                raise StorageError(self._fault)
            if self.is_hurried and self._unanswered:
                raise StorageError(f"{where} has not answered the last request yet.")
            with self._undivided():
                self._connection.send_bytes(message)
                self._unanswered += 1
            limit_s = max(self._timeout_s, START_S * loads)
            with self.hurrying_on_error():
                answer = self._await(where, min(limit_s, HURRIED_S) if self.is_hurried else limit_s)
        worked, value = pickle.loads(answer)
        if not worked:
            raise value
        return value  # type: ignore[no-any-return]

    @contextmanager
    def hurrying_on_error(self) -> Iterator[None]:
        """After a fault in the block, shorten all waits, so that tidying up ends soon."""
        try:
            yield
        except BaseException:
            self.is_hurried = True
            raise

    def close(self) -> None:
        """Let it release what it holds. If it is stuck, kill it, and do not wait for its end."""
        self._fault = self._fault or "The command has ended, and with it its use of the storage."
        try:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_POLL_S if self._is_stuck else HURRIED_S)
        finally:
            self._process.kill()
            self._connection.close()
            self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _await(self, where: str, limit_s: float) -> bytes:
        # Counted in short waits, so that time in which this process was suspended is left out.
        silent_s = 0.0
        while silent_s < limit_s:
            silent_s += _POLL_S
            if self._connection.poll(_POLL_S):
                with self._undivided():
                    answer = self._connection.recv_bytes()
                    self._unanswered -= bool(answer)
                if not self._unanswered:
                    self._is_stuck = False
                    return answer
                silent_s = 0.0
        self._is_stuck = True
        stall = (
            f"{where} did not answer for {plain(limit_s)} s. Check the mount and its server, "
            f"or allow longer with {self._option}."
        )
        if not self.is_hurried:
            self.has_stalled, self._fault = True, stall
        raise StorageError(stall)

    @contextmanager
    def _undivided(self) -> Iterator[None]:
        """After half a message, no later one could be understood."""
        try:
            yield
        except BaseException as error:
            self._fault = (
                f"Process {self._process.pid}, which works on the storage for this command, was "
                "killed or crashed. Look for an out-of-memory kill in the kernel's log."
            )
            if isinstance(error, EOFError | OSError):
                raise StorageError(self._fault) from None
            raise
