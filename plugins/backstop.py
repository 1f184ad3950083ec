"""Ends pytest when the mount of its results folder or working folder stalls.

The storage is touched only through the deputy, but pytest writes results itself. By default they
are beside the data, so a stall takes both. No record can be saved then, but the command must end.
"""

import os
import select
import signal
import threading
from contextlib import suppress

import pytest

from storebench.storage.mounts import nearest_existing

NAME = "storebench-backstop"
ASK_EVERY_S = 1.0
RESULTS_MARGIN_S = 3.0
"""How long after the timeout, or after a signal, the results folder may stay silent."""
MARGIN_S = 10.0
"""The same for the other folders. It leaves time to stop the ranks and save the record."""

_TICK_S = 0.25
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def watch_results(config: pytest.Config, folder: str, timeout_s: float) -> None:
    if not config.pluginmanager.has_plugin(NAME):
        config.pluginmanager.register(_Backstop(config, folder, timeout_s), NAME)


class _Backstop:
    def __init__(self, config: pytest.Config, folder: str, timeout_s: float) -> None:
        self._config, self._results, self._timeout_s = config, folder, timeout_s
        self._asked = folder
        self._silent_s = 0.0
        self._ended = threading.Event()
        self._signals, self._signal_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._usual_end: int | None = None
        # A handler would not run while the main thread is stuck, but this pipe is written.
        if threading.current_thread() is threading.main_thread():
            self._usual_end = signal.set_wakeup_fd(self._signal_end)
        for work in (self._ask, self._judge):
            threading.Thread(target=work, name="backstop", daemon=True).start()

    def pytest_unconfigure(self) -> None:
        self._ended.set()
        if self._usual_end is not None:
            signal.set_wakeup_fd(self._usual_end)
        os.close(self._signal_end)

    def _ask(self) -> None:
        own = self._config.invocation_params.dir, self._config.rootpath
        while not self._ended.wait(ASK_EVERY_S):
            for folder in dict.fromkeys((self._results, *map(str, own))):
                self._asked = folder
                with suppress(OSError):  # NFS and FUSE clients do not answer this from a cache.
                    os.statvfs(nearest_existing(folder))
            self._silent_s = -ASK_EVERY_S

    def _judge(self) -> None:
        limit_s, status = self._timeout_s, 1
        while not self._ended.is_set():
            if select.select([self._signals], [], [], _TICK_S)[0]:
                for number in set(os.read(self._signals, 64)).intersection(_STOP_SIGNALS):
                    limit_s = min(limit_s, max(self._silent_s, 0))
                    status = 2 if number == signal.SIGINT else 128 + number
                continue
            self._silent_s += _TICK_S  # In ticks, so that a suspended pytest's time is left out.
            margin_s = RESULTS_MARGIN_S if self._asked == self._results else MARGIN_S
            if self._silent_s > limit_s + margin_s:
                self._give_up(status)
        os.close(self._signals)

    def _give_up(self, status: int) -> None:
        try:
            if capture := self._config.pluginmanager.get_plugin("capturemanager"):
                capture.suspend_global_capture()
            record = f"Its record is in {self._results}."
            if self._asked == self._results:
                record = (
                    "Its record is unfinished. With --sb-results= elsewhere, it would be saved."
                )
            message = (
                f"\nstorebench: {self._asked} did not answer for {self._silent_s:.0f} s, so the "
                f"run ends. Check the mount and its server. {record}\n"
            )
            os.write(2, os.fsencode(message))
        finally:
            os._exit(status)  # The ranks and the deputy end when their input does.
