"""Ends a phase that fails or is interrupted."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType

import pytest

from storebench.errors import StorebenchError
from storebench.plugins.phase import ActivePhase

PHASE = pytest.StashKey[ActivePhase]()


@contextlib.contextmanager
def recording_failure(item: pytest.Item) -> Iterator[None]:
    """However the block ends badly, SIGTERM included, stop the ranks and save why."""
    pid = os.getpid()

    def interrupt(number: int, _: FrameType | None) -> None:
        if os.getpid() != pid:  # A test's fork has inherited this handler, and must just end.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        pytest.exit(f"Interrupted by {signal.Signals(number).name}.", 128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGHUP) if in_main_thread else ()
    # A signal that is ignored, as under nohup, or that has a handler is left as it is.
    taken = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    except BaseException as error:
        if PHASE in item.stash:
            with contextlib.suppress(StorebenchError):  # The first fault is the one to show.
                item.stash[PHASE].finish(_describe(error))
        raise
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _describe(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted by Ctrl-C."
    if isinstance(error, StorebenchError | pytest.exit.Exception):
        return str(error)
    return f"{type(error).__name__}: {error}"
