"""Gives ranks the folders that pytest, or the user, put on the controller's import path."""

import os
import site
import sys
import sysconfig
from importlib import invalidate_caches

from storebench.ranks.protocol import ImportPath


def describe() -> ImportPath:
    """Python's own folders are left out, since another host may have another installation."""
    library = sysconfig.get_path("stdlib")
    installed = {library, *site.getsitepackages(), site.getusersitepackages()}
    folders = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
    first = next((at for at, folder in enumerate(folders) if folder in installed), len(folders))

    def added(some: list[str]) -> tuple[str, ...]:
        ours = (each for each in some if each not in installed and not each.startswith(library))
        return tuple(each for each in ours if _is_utf8(each) and not _is_zipped_library(each))

    return ImportPath(added(folders[:first]), added(folders[first:]))


def adopt(path: ImportPath) -> None:
    """A folder that this host lacks does no harm."""
    wanted = list(dict.fromkeys([*path.before, *sys.path, *path.after]))
    if wanted != sys.path:
        sys.path[:] = wanted
        invalidate_caches()


def _is_utf8(folder: str) -> bool:
    return folder.encode(errors="replace").decode() == folder


def _is_zipped_library(folder: str) -> bool:
    return os.path.basename(folder) == "python{}{}.zip".format(*sys.version_info)
