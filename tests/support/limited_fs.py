"""Shows a folder at a second path, as a mount with limits: `limited_fs.py FOLDER POINT LIMIT...`.

`rename=ENOSYS` refuses a call with that error. `write=HANG` takes the call and never answers it,
as a gateway does whose server has gone; then not even SIGKILL ends the caller. `append-only` takes
only a new file's writes, in order, as Mountpoint for S3 does. A limit such as `write=HANG:.pt`
holds only for names that end so. `read=0.01` delays a call by that many seconds. `short` takes at
most 8 KiB of a write, which a direct one then returns.
"""

import errno
import os
import sys
import threading
import time

from fuse import FUSE, FuseOSError, Operations

STAT = ("st_mode", "st_nlink", "st_size", "st_uid", "st_gid", "st_atime", "st_mtime", "st_ctime")
STATFS = ("f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail", "f_files", "f_ffree")


class Limited(Operations):
    def __init__(self, folder, limits):
        self.folder, self.is_append_only = folder, "append-only" in limits
        self.most_bytes = 8192 if "short" in limits else sys.maxsize
        self.refused = dict(limit.split("=") for limit in limits if "=" in limit)

    def __call__(self, call, path, *arguments):
        answer, _, ending = self.refused.get(call, "").partition(":")
        if answer and (path or "").endswith(ending):
            if answer == "HANG":
                threading.Event().wait()
            if not answer[0].isdigit():
                raise FuseOSError(getattr(errno, answer))
            time.sleep(float(answer))
        return super().__call__(call, self.folder + (path or ""), *arguments)

    chmod, mkdir, rmdir, unlink, utimens = os.chmod, os.mkdir, os.rmdir, os.unlink, os.utime

    def getattr(self, path, handle=None):
        status = os.fstat(handle) if handle else os.lstat(path)
        return {key: getattr(status, key) for key in STAT}

    def statfs(self, path):
        status = os.statvfs(path)
        return {key: getattr(status, key) for key in STATFS}

    def readdir(self, path, handle):
        return [".", "..", *os.listdir(path)]

    def create(self, path, mode):
        return os.open(path, os.O_RDWR | os.O_CREAT, mode)

    def open(self, path, flags):
        if self.is_append_only and flags & os.O_ACCMODE:
            raise FuseOSError(errno.EPERM)
        return os.open(path, flags & os.O_ACCMODE)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        if self.is_append_only and offset != os.fstat(handle).st_size:
            raise FuseOSError(errno.EINVAL)
        return os.pwrite(handle, data[: self.most_bytes], offset)

    def truncate(self, path, size, handle=None):
        os.truncate(path, size)

    def rename(self, path, new_path):
        os.rename(path, self.folder + new_path)

    def fsync(self, path, data_only, handle):
        os.fsync(handle)

    def release(self, path, handle):
        os.close(handle)


if __name__ == "__main__":
    folder, point, *limits = sys.argv[1:]
    # Without hard_remove, libfuse renames an open file in order to delete it.
    FUSE(Limited(folder, limits), point, foreground=True, big_writes=True, hard_remove=True)
