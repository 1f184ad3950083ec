"""The life of a private PostgreSQL: its data folder, its start, its faults and its end."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from storebench import StorageError
from storebench.workloads.vector.engines import postgres_account, postgres_janitor
from storebench.workloads.vector.engines.postgres_programs import Programs

ROLE = "storebench"
Options = Mapping[str, str | int]

_SOCKET = ".s.PGSQL.5432"
_LONGEST_PARENT_BYTES = 107 - len(f"/storebench-pg-12345678/socket/{_SOCKET}")
_PREDECESSOR_S = 10.0
"""How long to wait for the processes of a killed run to go."""
_LOG_LINES = 6


class Server:
    """It is a child of this process, whose I/O counters therefore include the server's."""

    def __init__(self, programs: Programs, data: Path, temporary: Path) -> None:
        self.programs, self.data = programs, data
        self.socket = temporary / "socket" / _SOCKET
        self._log = temporary / postgres_janitor.LOG
        self._process: subprocess.Popen[bytes] | None = None
        self._is_direct = False
        try:
            self.is_new = _is_empty(data.parent)
            if self.is_new:
                postgres_account.make_own_folder(data)
            postgres_account.make_own_folder(self.socket.parent)
            folders = data, self.socket.parent
            self._prefix = postgres_account.command_prefix(programs.postgres, *folders)
        except OSError as error:
            raise StorageError(
                f"PostgreSQL cannot use {error.filename}: {error.strerror}. Run storebench as "
                "the user who built the index, or choose another --sb-storage."
            ) from error

    def freeing_command(self) -> list[str]:
        """It takes over and frees the shared memory of a killed server, and touches no table."""
        return [*self._prefix, str(self.programs.postgres), "--check", "-D", str(self.data)]

    def create(self) -> None:
        # Only the socket's folder keeps other users out, so no password is needed.
        options = "--auth=trust", "--locale=C", "--encoding=UTF8", "--data-checksums"
        process = self._spawn(self.programs.initdb, "-U", ROLE, "--no-instructions", *options)
        if process.wait():
            raise self.fault("could not make its data folder")

    def start(self, options: Options) -> None:
        """Any server that runs is stopped first. After a kill, this waits for the recovery."""
        self.stop()
        folder = str(self.socket.parent).replace('"', '""')
        own = {"listen_addresses": "", "unix_socket_directories": f'"{folder}"'}
        own["restart_after_crash"] = "off"
        arguments = [f"--{name}={value}" for name, value in {**options, **own}.items()]
        self._is_direct = bool(options.get("debug_io_direct"))
        deadline_s = time.monotonic() + _PREDECESSOR_S
        while not self._becomes_ready(process := self._spawn(self.programs.postgres, *arguments)):
            log = self._read_log()
            is_taken = '"postmaster.pid" already exists' in log or "is still in use" in log
            if not is_taken or time.monotonic() > deadline_s:
                raise self.fault("did not start")
            time.sleep(0.2)
        postgres_account.require_counters(process.pid)

    def stop(self) -> None:
        """With a checkpoint, so that the next start has nothing to recover."""
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGINT)
            if self._process.wait():
                raise self.fault("did not stop cleanly")

    def abort(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(2)

    def reap(self) -> None:
        if self._process:
            self._process.poll()

    def fault(self, what: str) -> StorageError:
        log = self._read_log()
        if self._is_direct and "Invalid argument" in log:
            what = "cannot use direct I/O, which this mount refuses"
            advice = "Use --sb-param=vector.cache=true, or choose another --sb-storage."
        elif self._process and (status := self._process.poll() or 0) < 0:
            advice = f"It was killed by signal {-status}. Check whether the host ran out of memory."
        elif "No space left" in log or "quota exceeded" in log:
            advice = "Free some space, or lower vector.count."
        else:
            advice = "Check the storage and the host's memory. If data is damaged, build again."
        ending = "".join(f"\n  {line[:300]}" for line in log.splitlines()[-_LOG_LINES:] if line)
        return StorageError(f"PostgreSQL in {self.data} {what}. {advice} Its log ends:{ending}")

    def _spawn(self, program: Path, *arguments: str) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            log.truncate(0)
            self._process = subprocess.Popen(
                [*self._prefix, program, "-D", self.data, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                cwd="/",
                env=_environment(),
                start_new_session=True,
            )
        return self._process

    def _becomes_ready(self, process: subprocess.Popen[bytes]) -> bool:
        while process.poll() is None:
            if "ready to accept connections" in self._read_log():
                return True
            time.sleep(0.01)
        return False

    def _read_log(self) -> str:
        return self._log.read_text(errors="replace")


@contextmanager
def private_server(programs: Programs, folder: Path) -> Iterator[Server]:
    """Not yet started. Its data is made below the folder, if there is none."""
    server = None
    try:
        with _janitor() as (janitor, temporary):
            server = Server(programs, folder.absolute() / "postgres" / "data", temporary)
            assert janitor.stdin
            orders = json.dumps([str(server.data), server.freeing_command()])
            janitor.stdin.write(f"{orders}\n".encode())
            try:
                if server.is_new:
                    server.create()
                yield server
                server.stop()
            finally:
                server.abort()
    finally:
        if server:
            server.reap()


@contextmanager
def _janitor() -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    parent = os.path.realpath(tempfile.gettempdir())
    if len(os.fsencode(parent)) > _LONGEST_PARENT_BYTES:
        parent = "/tmp"
    janitor = subprocess.Popen(
        [sys.executable, "-I", "-S", postgres_janitor.__file__, parent],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        cwd="/",
        env=_environment(),
        start_new_session=True,
    )
    try:
        assert janitor.stdout
        janitor.wait()  # Its child goes on.
        if not (temporary := janitor.stdout.read(4096)):
            raise StorageError(
                f"Cannot make a folder for PostgreSQL's socket in {parent}. Set TMPDIR to a "
                f"local folder whose path has at most {_LONGEST_PARENT_BYTES} bytes."
            )
        yield janitor, Path(os.fsdecode(temporary.removesuffix(b"\0")))
    finally:
        janitor.communicate(b"\n\n")


def _environment() -> dict[str, str]:
    """None of the user's PG variables, and a log in English."""
    loader = {name: value for name, value in os.environ.items() if name.startswith("LD_")}
    return {**loader, "PATH": os.defpath, "LC_ALL": "C"}


def _is_empty(folder: Path) -> bool:
    """An empty one is removed, since clearing it for a build leaves its empty subfolders."""
    if not os.path.lexists(folder):
        return True
    folders = []
    for path, _, files in os.walk(folder):
        if files:
            return False
        folders.append(path)
    for path in reversed(folders):
        os.rmdir(path)
    return bool(folders)
