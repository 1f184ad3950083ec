"""Finds a launcher and the MPI library that belongs to it. Under another, each rank runs alone."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from storebench.errors import RankError

LIBRARY_VARIABLE = "MPI4PY_LIBMPI"
MPICH_LIBRARY = "libmpi.so.12"
OPENMPI_LIBRARY = "libmpi.so.40"


def embedded_file(name: str) -> str:
    for folder in ("bin", "lib"):
        if (path := Path(sys.prefix, folder, name)).exists():
            return str(path)
    from importlib import metadata  # It is slow to import, and every rank comes here.

    try:  # Installed with --user or --target, or in a system-wide environment.
        installed = metadata.files("mpich") or []
    except metadata.PackageNotFoundError:
        installed = []
    for file in installed:
        if file.name == name and (path := Path(file.locate()).resolve()).exists():
            return str(path)
    raise RankError(f"The embedded MPI's {name} is missing. Install it with: pip install mpich")


def uses_embedded_library(environment: Mapping[str, str]) -> bool:
    """mpi4py loads it unless it is told of another."""
    try:
        embedded = embedded_file(MPICH_LIBRARY)
    except RankError:
        return False
    return environment.get(LIBRARY_VARIABLE, embedded) == embedded


def site_program(*names: str) -> str:
    """The first on the PATH, past the embedded MPI's, which an active environment puts first."""
    import shutil  # Ranks do not need it.

    for folder in os.get_exec_path():
        in_environment = (Path(folder).parent / "pyvenv.cfg").exists()
        for name in () if in_environment else names:
            if found := shutil.which(name, path=folder):
                return found
    raise RankError(
        f"Cannot start the launcher: there is no {' or '.join(names)} on the PATH. "
        "Load the site's MPI module, or leave out --sb-launcher to use the embedded MPI."
    )


def kind_of_mpiexec() -> str:
    """Three launchers go by that name. Their real files tell them apart."""
    path = Path(site_program("mpiexec")).resolve()
    if path.name in ("orterun", "prterun", "prte") or path.with_name("ompi_info").exists():
        return "openmpi"
    return "pals" if any("pals" in part for part in path.parts) else "hydra"


def library_beside(program: str, name: str) -> str:
    """The library in the launcher's installation, or its bare name for the loader to find."""
    prefix = Path(program).resolve().parent.parent
    paths = (prefix / folder / name for folder in ("lib", "lib64", "lib/release"))
    return next((str(path) for path in paths if path.exists()), name)
