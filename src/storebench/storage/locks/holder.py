"""Who holds a lock, as the lock's text says. This is a stored format.

Release 0.1.0 wrote the host and the pid, and reads nothing but those from the first 256 bytes.
"""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from storebench.errors import StorageError

SCHEMA = "storebench-lock/2"
MAX_BYTES = 4096

command_pid: int | None = None
"""The process that locks are held for, where that is not this one."""

_UNKNOWN = "-"


def boot_id() -> str:
    """The same in every container of one machine, until it is restarted."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Holder(Struct, frozen=True):
    host: str = ""
    pid: str = ""
    schema: str = ""
    token: str = ""
    """New for each lock."""
    boot: str = _UNKNOWN
    """Stands for the running kernel, since two hosts or containers can have one name."""
    pid_space: str = _UNKNOWN
    started: str = _UNKNOWN
    """When the process began, since pids are used again."""
    device: str = _UNKNOWN
    """The kernel's number for the mount. Processes that share it see each other's `flock`."""

    @classmethod
    def of_this_command(cls, device: int | None = None) -> "Holder":
        pid, boot, pid_space = str(command_pid or os.getpid()), _UNKNOWN, _UNKNOWN
        with suppress(OSError):
            boot = boot_id()
            pid_space = os.readlink("/proc/self/ns/pid")
        host = "_".join(os.uname().nodename.split()) or _UNKNOWN
        mount = _UNKNOWN if device is None else str(device)
        return cls(host, pid, SCHEMA, os.urandom(8).hex(), boot, pid_space, _started(pid), mount)

    @classmethod
    def parse(cls, text: bytes) -> "Holder":
        words = text[:MAX_BYTES].replace(b"\0", b" ").decode(errors="replace").split()
        return cls(*words[: len(cls.__struct_fields__) if words[2:3] == [SCHEMA] else 2])

    def encode(self) -> bytes:
        first_line = f"{self.host} {self.pid}".ljust(255)
        return os.fsencode(f"{first_line}\n{' '.join(astuple(self)[2:])}\n")

    def is_alive(self, asker: "Holder") -> bool | None:
        """Whether the holder's process runs. None if the asker cannot see its processes."""
        if self.schema:
            is_near = self.boot == asker.boot and self.pid_space == asker.pid_space != _UNKNOWN
        else:
            is_near = self.host == asker.host
        if not is_near or not self.pid.isdecimal():
            return None
        try:
            os.kill(int(self.pid), 0)
        except (ProcessLookupError, OverflowError):
            return False
        except PermissionError:  # Another user's, which /proc may hide.
            if not os.path.exists(f"/proc/{self.pid}"):
                return None
        started = _started(self.pid)
        return started != _UNKNOWN and self.started in (started, _UNKNOWN)

    def shares_mount(self, asker: "Holder") -> bool:
        return self.boot == asker.boot != _UNKNOWN and self.device == asker.device != _UNKNOWN

    def refusal(self, location: str, takeover: str = "") -> StorageError:
        """`takeover` says what to do about a holder that may be dead."""
        who = f" (pid {self.pid:.20} on {self.host:.255})" if self.pid else ""
        return StorageError(
            f"{location} is in use by another storebench run{who}. Wait for it to end, or choose "
            f"another storage.{f' If that run is gone, {takeover}.' if takeover else ''}"
        )


def _started(pid: str) -> str:
    """In clock ticks since the boot. Unknown for a process that has ended, even if not reaped."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        if fields and fields[0] not in (b"Z", b"X"):
            return fields[19].decode()
    return _UNKNOWN
