"""Fits MPI's shared memory into /dev/shm, which in a container has only 64 MiB.

A write beyond its end is a bus error inside MPI, so all of this happens before MPI starts.
"""

import mmap
import os
import socket
import sys
import time
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from glob import glob
from typing import NamedTuple

from storebench.ranks.installations import uses_embedded_library
from storebench.ranks.lease import SHORTEST_START_TIMEOUT_S
from storebench.units import KIB, MIB, count_of, format_size

FOLDER = "/dev/shm"
MPICH_FILES = f"{FOLDER}/mpich_shm_"

_AMPLE_BYTES = 8 * MIB
"""Ample room for one rank. MPICH takes 1 MiB, and the pipeline runs six jobs at once."""
_CELLS, _CELL_SIZE = "CH4_SHM_POSIX_IQUEUE_NUM_CELLS", "CH4_SHM_POSIX_IQUEUE_CELL_SIZE"
_USUAL_CELLS, _FEW_CELLS, _CELL_BYTES = 64, 8, 16 * KIB
_MOVABLE = (
    "UCX_POSIX_DIR",
    "OMPI_MCA_btl_vader_backing_directory",
    "OMPI_MCA_btl_sm_backing_directory",
)
# Innermost first: an MPI's launcher may itself have been started by srun.
_HOST_RANK_COUNTS = ("OMPI_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE", "MPI_LOCALNRANKS")


class _Space(NamedTuple):
    size_bytes: int
    free_bytes: int


def fit_job(environment: MutableMapping[str, str], host_ranks: int) -> None:
    """Fit the whole job. Only the controller can use the free space and have all ranks agree."""
    _shorten_queues(environment, _space().free_bytes, host_ranks)


def fit_rank() -> str | None:
    """Set this rank's variables. Returns why MPI cannot start on this host, if it cannot."""
    environment, space = os.environ, _space()
    ranks = _host_ranks(environment)
    # A host's ranks must agree on the queues, and the free space changes while they start.
    _shorten_queues(environment, space.size_bytes, ranks)
    is_embedded = uses_embedded_library(environment)
    if is_embedded and "UCX_TLS" not in environment:
        # UCX would take 4 MiB a rank, though MPICH's own queues carry a host's messages.
        environment["UCX_TLS"] = "^posix"
    elif space.free_bytes < ranks * _AMPLE_BYTES:
        for name in _MOVABLE:
            environment.setdefault(name, environment.get("TMPDIR") or "/tmp")
    needed_bytes = ranks * _rank_bytes(environment)
    if not is_embedded or space.free_bytes + _starting_bytes() >= needed_bytes:
        return None
    found = f"has {format_size(space.free_bytes)} free"
    return (
        f"{FOLDER} on {socket.gethostname()} {found if space.size_bytes else 'cannot be written'}, "
        f"and the embedded MPI needs {format_size(needed_bytes)} there for "
        f"{count_of(ranks, 'rank')}. Provide that, as with docker run --shm-size=, or use "
        "--sb-launcher=openmpi."
    )


def bus_error_advice() -> str:
    """Jobs that start together may each have found room for itself, but not for the others."""
    return (
        f"A bus error there means that {FOLDER} is full. Each job needs up to "
        f"{format_size(_rank_bytes({}))} in it for each rank of a host."
    )


def _shorten_queues(environment: MutableMapping[str, str], room_bytes: int, ranks: int) -> None:
    if room_bytes < ranks * _AMPLE_BYTES and _setting(environment, _CELLS) is None:
        environment[f"MPIR_CVAR_{_CELLS}"] = str(_FEW_CELLS)


def _rank_bytes(environment: Mapping[str, str]) -> int:
    cells = _setting(environment, _CELLS) or _USUAL_CELLS
    cell_bytes = _setting(environment, _CELL_SIZE) or _CELL_BYTES
    return cells * cell_bytes + 4 * mmap.PAGESIZE


def _setting(environment: Mapping[str, str], name: str) -> int | None:
    for prefix in ("MPIR_CVAR_", "MPIR_PARAM_", "MPICH_"):
        with suppress(KeyError, ValueError):
            return int(environment[prefix + name])
    return None


def _host_ranks(environment: Mapping[str, str]) -> int:
    for name in _HOST_RANK_COUNTS:
        with suppress(KeyError, ValueError):
            return int(environment[name])
    return environment.get("SLURM_GTIDS", "").count(",") + 1


def _space() -> _Space:
    """Nothing, where the folder is missing or cannot be written."""
    if not os.access(FOLDER, os.W_OK):
        return _Space(0, 0)
    space = os.statvfs(FOLDER)
    if not space.f_blocks:  # It has no limit.
        return _Space(sys.maxsize, sys.maxsize)
    return _Space(space.f_blocks * space.f_frsize, space.f_bavail * space.f_frsize)


def _starting_bytes() -> int:
    """What quicker ranks have taken already. A job unlinks its file once it has started."""
    taken_bytes = 0
    for path in glob(f"{MPICH_FILES}*"):
        with suppress(OSError):
            status = os.stat(path)
            if time.time() - status.st_mtime < SHORTEST_START_TIMEOUT_S:  # Or a killed job left it.
                taken_bytes += status.st_blocks * 512
    return taken_bytes
