"""The deputy itself. It runs the command's calls in turn, and ends when the command does."""

import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from itertools import count
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

from storebench.errors import StorageError
from storebench.storage import headway
from storebench.storage.locks import holder

BEAT_S = 0.25
TIDY_S = 10

T = TypeVar("T")

_kept: dict[int, tuple[Any, ExitStack]] = {}
_numbers = count(os.getpid() << 32)


class Kept(NamedTuple):
    """Stands for a value that stays in the deputy. As an argument, it is that value again."""

    number: int


def keep(function: Callable[..., Any], *arguments: Any) -> Kept:
    _kept[number := next(_numbers)] = function(*arguments), ExitStack()
    return Kept(number)


def enter(function: Callable[..., AbstractContextManager[Any]], *arguments: Any) -> Kept:
    """Like `keep`, for a context that is left when it is dropped, or when the command ends."""
    stack = ExitStack()
    _kept[number := next(_numbers)] = stack.enter_context(function(*arguments)), stack
    return Kept(number)


def drop(number: int) -> None:
    _kept.pop(number)[1].close()


def carry_out(function: Callable[..., T], given: tuple[Any, ...]) -> T:
    if any(isinstance(each, Kept) and each.number not in _kept for each in given):
        raise StorageError("That file was opened before a fork. Open it again in this process.")
    return function(*(_kept[each.number][0] if isinstance(each, Kept) else each for each in given))


class _Program:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sending = threading.Lock()
        self._calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._is_working = threading.Event()

    def run(self) -> None:
        worker = threading.Thread(target=self._work, daemon=True)
        worker.start()
        threading.Thread(target=self._beat, daemon=True).start()
        with suppress(EOFError, OSError):
            while True:
                self._calls.put(self._connection.recv_bytes())
        signal.alarm(TIDY_S)  # The command may have been killed, and so cannot end this process.
        headway.cancelled.set()
        self._calls.put(b"")
        worker.join()  # Nothing may be deleted once the lock is gone.
        for number in sorted(_kept, reverse=True):
            with suppress(Exception):
                drop(number)

    def _work(self) -> None:
        while (call := self._calls.get()) and not headway.cancelled.is_set():
            self._is_working.set()
            try:
                answer = pickle.dumps((True, carry_out(*pickle.loads(call))))
            except BaseException as error:
                answer = pickle.dumps((False, _portable(error)))
            self._is_working.clear()
            self._send(answer)

    def _beat(self) -> None:
        """An empty message says that the call under way has got further."""
        while self._is_working.wait():
            before = headway.steps
            time.sleep(BEAT_S)
            if headway.steps != before and self._is_working.is_set():
                self._send(b"")

    def _send(self, message: bytes) -> None:
        with self._sending, suppress(OSError):
            self._connection.send_bytes(message)


def _portable(error: BaseException) -> BaseException:
    """A copy that the command can raise. A third party's error may not survive pickling."""
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        is_io = isinstance(error, OSError)
        copy = (
            OSError(getattr(error, "errno", 0), str(error)) if is_io else RuntimeError(str(error))
        )
    copy.add_note("".join(traceback.format_tb(error.__traceback__)))
    return copy


def main() -> None:
    holder.command_pid = int(sys.argv[2])
    _Program(Connection(int(sys.argv[1]))).run()
    os._exit(0)
