"""Symbolic links in a storage folder: reads go through them, and deletion stops at them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from storebench.inputs.tree import PassedOver, files_below
from storebench.storage import headway
from storebench.storage.backend import Backend, check_name
from storebench.storage.faults import refused
from storebench.storage.files import path_of
from storebench.storage.posix import PosixBackend
from storebench.storage.walking import walk


def visible_files(
    backend: Backend, folder: str, place: str, suffix: str
) -> Iterator[str | PassedOver]:
    """Those below one place of a folder whose names end in `suffix`, in any letter case."""

    def wants(name: str) -> bool:
        return name.lower().endswith(suffix)

    if not isinstance(backend, PosixBackend):
        names = walk(backend, folder, place)
        yield from (name for name in names if "/." not in f"/{name}" and wants(name))
        return
    prefix = os.path.join(place, "")
    top = os.path.join(backend.location, check_name(folder), place)
    try:
        for found in files_below(top, wants, on_step=headway.note):
            yield prefix + found if isinstance(found, str) else found
    except OSError as error:
        raise refused("list", error.filename or top, error) from error


def links_on_the_way(backend: Backend, folder: str, places: Iterable[str]) -> tuple[str, ...]:
    """The links at or above the places. `.` stands for one at or above the folder itself."""
    if not os.path.isabs(backend.location):
        return ()
    parts, found = PurePosixPath(folder).parts, []
    steps = {"/".join(parts[:count]): "." for count in range(1, len(parts) + 1)}
    for place in map(PurePosixPath, places):
        steps |= {os.path.join(folder, each): str(each) for each in (place, *place.parents)[:-1]}
    for name, called in steps.items():
        headway.note()
        if os.path.islink(path_of(backend, name)):
            found.append(called)
    return tuple(dict.fromkeys(found))
