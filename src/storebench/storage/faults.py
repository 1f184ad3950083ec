"""What users are told when the storage refuses a call."""

import errno

from storebench.errors import StorageError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
NOT_OFFERED = (errno.ENOSYS, errno.EOPNOTSUPP)
TAKES_NO_MORE = (errno.EIO, "the storage accepts no more bytes")
NO_INODES = (
    "the storage has run out of inodes, so it takes no more files",
    "Remove files that you do not need (`df -i` counts them), lower --sb-scale, or choose another "
    "--sb-storage.",
)

_FULL = "Free some space, lower --sb-scale, or choose another storage."
_UNWRITABLE = "Check its permissions and mount options, or choose another storage."
_IN_THE_WAY = "Move what is in the way, or choose another storage."
_LACKING = "`storebench doctor` shows what it lacks. Change its options, or use other storage."
_ADVICE: dict[int | None, tuple[str, str]] = {
    errno.ENOSPC: ("the storage is full", _FULL),
    errno.EDQUOT: ("the quota is full", f"It may limit bytes or the number of files. {_FULL}"),
    errno.EFBIG: ("the file is larger than allowed", "Check `ulimit -f`, or lower --sb-scale."),
    errno.EACCES: ("permission is denied", _UNWRITABLE),
    errno.EPERM: ("permission is denied", _UNWRITABLE),
    errno.EROFS: ("the storage is read-only", _UNWRITABLE),
    errno.ENOENT: ("it is missing", "Check --sb-storage, or write the data again."),
    errno.ENOTDIR: ("part of the path is a file, not a folder", _IN_THE_WAY),
    errno.EEXIST: ("part of the path is not a folder", _IN_THE_WAY),
    errno.EISDIR: ("it is a folder", _IN_THE_WAY),
    errno.ELOOP: ("it is a symbolic link", _IN_THE_WAY),
    **dict.fromkeys(NOT_OFFERED, ("the mount does not offer that", _LACKING)),
    errno.EMFILE: ("too many files are open", "Raise `ulimit -n`."),
}


class Refusal(OSError):
    """A fault for which the back end knows the cause and the next step."""

    def __init__(self, number: int, cause: str, advice: str) -> None:
        super().__init__(number, cause)
        self.advice = advice

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Refusal, (self.errno, self.strerror, self.advice)


class NoSync(OSError):
    """The mount has no fsync. The file is written, and nothing says when it is durable."""


def refused(action: str, path: str, error: OSError) -> StorageError:
    if isinstance(error, Refusal):
        return StorageError(f"Cannot {action} {path}: {error.strerror}. {error.advice}")
    if error.errno == errno.ENOENT and action.startswith("write"):
        return StorageError(f"Cannot {action} {path}: its folder cannot be made. {_UNWRITABLE}")
    cause, advice = _ADVICE.get(
        error.errno, (error.strerror or str(error), "Check the storage's health and its logs.")
    )
    return StorageError(f"Cannot {action} {path}: {cause}. {advice}")


def wrong_size(path: str, found_bytes: int, expected_bytes: int) -> StorageError:
    fault = "short" if found_bytes < expected_bytes else "too long"
    return StorageError(
        f"{path} is {fault}: it has {found_bytes} bytes, not {expected_bytes}. "
        "Write the data again."
    )


def corrupted(path: str, offset: int, repair: str = "write the data again") -> StorageError:
    return StorageError(
        f"{path} is corrupted at byte offset {offset}: it differs from what was written. "
        f"Check the storage's health, then {repair}."
    )
