"""The lock of a folder on any mount.

Many mounts keep `flock` to each client, and some can neither rename nor change a file. So the lock
is a file that is written once, and its holder shows that it lives by making a new, empty file
beside it every few seconds. `flock` is held too, because release 0.1.0 goes by that.
"""

import errno
import fcntl
import os
import re
import time
from contextlib import AbstractContextManager, suppress

from storebench.errors import StorageError
from storebench.storage import headway
from storebench.storage.faults import NO_ROOM
from storebench.storage.locks import LOCK_NAME
from storebench.storage.locks.hold import Hold, holding
from storebench.storage.locks.holder import MAX_BYTES, Holder

RENEW_S = 5.0
EXPIRY_S = 30.0

_NAMES = (LOCK_NAME, *(f"{LOCK_NAME}.{number}" for number in range(2, 10)))
"""A later one is used where a dead run's file cannot be removed, as root's in a sticky folder."""
_BEAT = re.compile(rf"{re.escape(LOCK_NAME)}\.beat-[0-9a-f]+")
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_EXISTING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_NAP_S = 0.25
_TRIES = 8


def lock_folder(folder: str) -> AbstractContextManager[Hold]:
    return holding(_FolderLock(folder), folder, RENEW_S)


class _FolderLock:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._me = Holder()
        self._name = self._beat = ""
        self._text = b""
        self._holds_folder = False
        self._descriptors: list[int] = []

    def take(self) -> None:
        os.makedirs(self._folder, exist_ok=True)
        self._me = Holder.of_this_command(os.stat(self._folder).st_dev)
        try:
            try:
                self._storage_time_s()  # A lock must not be made where it could never be removed.
                self._name = next(filter(self._occupy, _NAMES), "")
                if not self._name:
                    raise self._undeletable(_NAMES[0], os.strerror(errno.EPERM))
            except OSError as error:
                # Storage with no room for one more file must still be readable, and cleanable.
                if error.errno not in NO_ROOM:
                    raise
                self._hold_folder()
            tried = _NAMES[: _NAMES.index(self._name) + 1] if self._name else ()
            for name in set(os.listdir(self._folder)).intersection(_NAMES).difference(tried):
                self._dislodge(name)
            for name in self._beats():
                self._discard(name)
            if self._name and self._text != self._me.encode():
                with suppress(OSError):
                    self.renew()  # The lock's text is incomplete, so show a sign of life now.
        except BaseException:
            with suppress(OSError):
                self.release()
            raise

    def is_mine(self) -> bool:
        if not self._name:  # There was no room for the lock file.
            try:
                self.take()
            except StorageError:
                return False
        return not self._name or self._read(self._name) == self._text

    def renew(self) -> None:
        if not self._name:
            return
        # A new name each time, since another client may cache an old one's time for a minute.
        name = f"{LOCK_NAME}.beat-{os.urandom(8).hex()}"
        descriptor = os.open(self._path(name), _NEW, 0o644)
        self._beat, before = name, self._beat
        _close(descriptor)
        self._discard(before)

    def release(self) -> None:
        while self._descriptors:  # NFS and FUSE would keep an open file under a hidden name.
            _close(self._descriptors.pop())
        self._discard(self._beat)
        if self._name and self._read(self._name) == self._text:
            self._discard(self._name)

    def _hold_folder(self) -> None:
        """With no file to lock, this still keeps apart the runs that see each other's `flock`."""
        if not self._holds_folder:
            self._descriptors.append(os.open(self._folder, os.O_RDONLY))
            if _flock(self._descriptors[-1]) is False:
                raise Holder().refusal(self._folder)
            self._holds_folder = True

    def _occupy(self, name: str) -> bool:
        """Whether this run now has the name. False if a dead run's file cannot be removed."""
        for attempt in range(_TRIES):
            time.sleep(_NAP_S * (attempt > 1))  # This client may have cached what is there.
            try:
                self._create(name)
            except FileExistsError:
                if not self._dislodge(name):
                    return False
                continue
            with suppress(FileNotFoundError):
                self._descriptors.append(os.open(self._path(name), _EXISTING))
                if _flock(self._descriptors[-1]) is not False and self._read(name) == self._text:
                    return True
                # Another run is looking at the new file, or has already replaced it.
                _close(self._descriptors.pop())
                if self._read(name) == self._text:
                    self._discard(name)
        raise Holder.parse(self._read(name) or b"").refusal(self._folder)

    def _create(self, name: str) -> None:
        descriptor = os.open(self._path(name), _NEW, 0o644)
        self._text = text = self._me.encode()
        try:
            with suppress(OSError):  # Other users must be able to tell whether this run lives.
                os.fchmod(descriptor, 0o644)
            try:
                os.write(descriptor, text)
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno not in NO_ROOM:
                self._discard(name)
                raise
        if text.startswith(written := self._read(name) or b""):
            self._text = written  # Full storage takes a name, but not all of the text.

    def _dislodge(self, name: str) -> bool:
        """Raise if the name's holder may live. Otherwise remove it, and say whether that worked."""
        path = self._path(name)
        try:
            descriptor = os.open(path, _EXISTING)
        except FileNotFoundError:
            return True
        except PermissionError:
            raise Holder().refusal(self._folder, f"have its owner delete {path}") from None
        self._descriptors.append(descriptor)
        is_free = _flock(descriptor)
        text = self._read(name)
        self._refuse_if_alive(Holder.parse(text or b""), name, is_free)
        try:
            if self._read(name) == text:
                os.unlink(path)
        except FileNotFoundError:
            pass
        except PermissionError:
            return False  # It stays open, so that its `flock` keeps release 0.1.0 out.
        _close(self._descriptors.pop())
        return True

    def _refuse_if_alive(self, holder: Holder, name: str, is_free: bool | None) -> None:
        is_alive, path = holder.is_alive(self._me), self._path(name)
        if is_alive is False and holder.schema:
            return  # Its `flock` may outlast it, in a helper that is stuck or is just ending.
        if is_free is False or (is_alive and holder.schema):
            raise holder.refusal(self._folder)
        if is_alive is False or (is_free and holder.shares_mount(self._me)):
            return
        if holder.pid and not holder.schema:  # Release 0.1.0 gives no sign of life.
            raise holder.refusal(self._folder, f"delete {path}")
        if not holder.pid and not self._beats():  # The holder has not written its name yet.
            time.sleep(4 * _NAP_S)
            if not self._beats():
                return
        if not self._has_expired(name):
            raise holder.refusal(
                self._folder,
                f"its lock is taken over {EXPIRY_S:g} s after its last sign of life, or at once if "
                f"you delete {path}",
            )

    def _has_expired(self, name: str) -> bool:
        seen, newest_s = self._beats(), 0.0
        for each in (name, *seen):
            with suppress(FileNotFoundError):
                newest_s = max(newest_s, os.stat(self._path(each)).st_mtime)
        try:
            now_s = self._storage_time_s()
        except OSError:
            now_s = time.time()
        if now_s - newest_s < EXPIRY_S:
            return False
        # Some mounts take their times from the clients' clocks, which may differ. So watch too.
        until_s = time.monotonic() + 1.5 * RENEW_S
        while time.monotonic() < until_s:
            time.sleep(_NAP_S)
            headway.note()
            if self._beats() - seen:
                return False
        return True

    def _storage_time_s(self) -> float:
        name = f"{LOCK_NAME}.clock-{os.geteuid()}"
        self._remove(name)
        try:
            _close(os.open(self._path(name), os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644))
            return os.stat(self._path(name)).st_mtime
        except (FileNotFoundError, FileExistsError):  # Another run is doing the same.
            return time.time()
        finally:
            self._remove(name)

    def _beats(self) -> set[str]:
        return set(filter(_BEAT.fullmatch, os.listdir(self._folder)))

    def _read(self, name: str) -> bytes | None:
        try:
            descriptor = os.open(self._path(name), _EXISTING)
        except FileNotFoundError:
            return None
        try:
            return os.read(descriptor, MAX_BYTES)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ESTALE):
                return None
            raise
        finally:
            _close(descriptor)

    def _remove(self, name: str) -> None:
        try:
            os.unlink(self._path(name))
        except OSError as error:
            if error.errno != errno.ENOENT and os.path.lexists(self._path(name)):
                raise self._undeletable(name, error.strerror or "") from error

    def _discard(self, name: str) -> None:
        if name:
            with suppress(OSError):
                os.unlink(self._path(name))

    def _undeletable(self, name: str, cause: str) -> StorageError:
        return StorageError(
            f"Cannot delete {self._path(name)}: {cause}. storebench must be able to delete its own "
            "files. Allow that on the mount (Mountpoint for S3 needs --allow-delete), or choose "
            "another storage."
        )

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)


def _flock(descriptor: int) -> bool | None:
    """Whether it was free, and is now taken. None on a mount that has no `flock`."""
    # NFS gives only a shared one for a file that is open to be read.
    for kind in (fcntl.LOCK_EX, fcntl.LOCK_SH):
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            continue
        return True if kind == fcntl.LOCK_EX else None
    return None


def _close(descriptor: int) -> None:
    with suppress(OSError):  # Nothing was written, so nothing can be lost.
        os.close(descriptor)
