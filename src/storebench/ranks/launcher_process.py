"""The launcher as a child process: its pipes, its log, and making sure that it ends."""

import contextlib
import os
import selectors
import subprocess
import threading
import time
from collections import deque
from pathlib import Path

from storebench.errors import RankError
from storebench.ranks import lease, protocol
from storebench.ranks.launchers import Launch

GRACE_S = 3.0
PULSE_INTERVAL_S = 0.5


class LauncherProcess:
    def __init__(self, launch: Launch, log_path: Path, lease_s: float) -> None:
        leased = {protocol.LEASE_VARIABLE: "" if launch.is_local else str(lease_s)}
        self.goodbyes: dict[int, str] = {}
        """The signal that each rank said it was stopping on, in the order they said so."""
        self.endings: dict[int, int] = {}
        """The exit status of each rank that has gone, likewise in order."""
        self.last_lines: deque[str] = deque(maxlen=8)
        self._decoder = protocol.event_decoder()
        # Opened for each line: a process cannot exit with a file open on a stalled mount.
        self._log_path = log_path
        log_path.touch()
        try:
            # In a session of its own, so that Ctrl-C reaches pytest alone and the stop is orderly.
            self._process = subprocess.Popen(
                launch.arguments,
                env=launch.environment | leased,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise RankError(
                f"Cannot start the launcher {launch.arguments[0]}: {error.strerror}. "
                "Check that it is installed and on the PATH."
            ) from error
        # While the launcher starts. In `end`, a folder of the import path may have stalled.
        import psutil  # noqa: F401

        assert self._process.stdin is not None
        self._input = self._process.stdin
        self._selector = selectors.DefaultSelector()
        for stream in (self._process.stdout, self._process.stderr):
            assert stream is not None
            self._selector.register(stream, selectors.EVENT_READ, bytearray())
        self._input_lock = threading.Lock()
        self._ending = threading.Event()
        if not launch.is_local:
            threading.Thread(target=self._pulse, name="pulse", daemon=True).start()

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def write(self, data: bytes) -> None:
        # If the launcher has gone, the next poll finds out why.
        with self._input_lock, contextlib.suppress(BrokenPipeError):
            view = memoryview(data)
            while view:
                view = view[self._input.write(view) :]

    def poll(self, timeout_s: float) -> list[protocol.Event]:
        """Wait for output, log it, and return the events in it."""
        if not self._selector.get_map():
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout_s)
            return []
        events = []
        for key, _ in self._selector.select(timeout_s):
            data = os.read(key.fd, 1 << 20)
            key.data.extend(data or b"\n")
            if not data:
                self._selector.unregister(key.fileobj)
            if b"\n" in data or not data:
                *lines, key.data[:] = key.data.split(b"\n")
                events += [event for line in lines if (event := self._take(bytes(line)))]
        return events

    def wait(self, timeout_s: float) -> list[protocol.Event]:
        """Take output until the launcher has ended and said everything, or time is up."""
        deadline_s = time.monotonic() + timeout_s
        events = []
        while time.monotonic() < deadline_s and (
            self._selector.get_map() or self.exit_code is None
        ):
            events += self.poll(0.05)
        return events

    def end(self) -> list[protocol.Event]:
        """Leave no process behind: ask first, then kill what is left on this host."""
        self._ending.set()
        events = []
        if self.exit_code is None:
            import psutil

            family = []
            with contextlib.suppress(psutil.Error):
                family = psutil.Process(self._process.pid).children(recursive=True)
            self._process.terminate()
            self._input.close()
            try:
                events = self.wait(GRACE_S)
            finally:
                self._process.kill()
                for member in family:
                    with contextlib.suppress(psutil.Error):
                        member.kill()
                self._process.wait()
        for stream in (self._input, self._process.stdout, self._process.stderr):
            if stream is not None:
                stream.close()
        self._selector.close()
        return events

    def _pulse(self) -> None:
        with contextlib.suppress(ValueError, OSError):  # The input was closed meanwhile.
            while not self._ending.wait(PULSE_INTERVAL_S):
                self.write(lease.PULSE)

    def _take(self, line: bytes) -> protocol.Event | None:
        _, prefix, data = line.partition(protocol.EVENT_PREFIX)
        if prefix:
            with contextlib.suppress(ValueError):  # Cut short by a dying launcher: log it.
                return self._decoder.decode(data)
        for rank, status in protocol.ENDING.findall(line):
            self.endings.setdefault(int(rank), int(status))
        line = protocol.ENDING.sub(b"", line)
        if line.strip():
            with contextlib.suppress(OSError), self._log_path.open("ab") as log:
                log.write(line + b"\n")
            goodbyes = protocol.GOODBYE.findall(line)
            for rank, name in goodbyes:
                self.goodbyes.setdefault(int(rank), name.decode())
            if not goodbyes:
                self.last_lines.append(line.decode(errors="replace")[:300])
        return None
