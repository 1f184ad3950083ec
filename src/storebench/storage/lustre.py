"""Whether Lustre's Persistent Client Cache (PCC), a copy on a local disk, may serve reads.

This follows Lustre's source code, and has not been run on a real Lustre mount.
"""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress

from storebench.storage import devices

_STATE_BYTES = 16 + 4096
"""`struct lu_pcc_state`. Its first four bytes are 0 for a file that is not in the cache."""
_GET_STATE = 2 << 30 | _STATE_BYTES << 16 | ord("f") << 8 | 252  # LL_IOC_PCC_STATE


def name_in(source: str) -> str:
    """The file system's name, from a mount's source."""
    return source.rpartition(":/")[2].partition("/")[0]


def pcc_doubt(source: str, files: Iterable[str]) -> str | None:
    """Why PCC cannot be ruled out for the mount of this source, of which `files` were read."""
    is_set_up = _is_set_up(name_in(source))
    if is_set_up is not None:
        return "Lustre's client cache (PCC) is set up, and cannot be evicted" if is_set_up else None
    answers = {_holds(path) for path in files}
    if True in answers:
        return "Lustre's client cache (PCC) holds files that were read, and cannot be evicted"
    if False in answers:
        return None
    return "Lustre does not show whether its client cache (PCC) holds the files"


def _is_set_up(filesystem_name: str) -> bool | None:
    """What `lctl pcc list` shows. None where debugfs cannot be read, as by most users."""
    clients = devices.SYSFS / "kernel/debug/lustre/llite"
    with suppress(OSError):
        own = [
            each for each in clients.iterdir() if each.name.rpartition("-")[0] == filesystem_name
        ]
        if own:
            lists = (client / "pcc" for client in own)
            return any(caches.exists() and caches.read_bytes().strip() for caches in lists)
    return None


def _holds(path: str) -> bool | None:
    """What `lfs pcc state` shows, which any user may ask."""
    state = bytearray(_STATE_BYTES)
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.ioctl(descriptor, _GET_STATE, state)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return any(state[:4])
