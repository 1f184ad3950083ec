"""Streams the names that a writer can reach in a folder: a dataset can have too many to hold."""

import os
from collections.abc import Callable, Iterator

from storebench.inputs.tree import files_below
from storebench.storage import headway
from storebench.storage.backend import Backend
from storebench.storage.faults import refused
from storebench.storage.files import path_of
from storebench.storage.posix import PosixBackend


def walk(
    backend: Backend,
    folder: str,
    place: str = "",
    on_link: Callable[[str], None] = lambda name: None,
) -> Iterator[str]:
    """The files below one place of a folder. Links to folders are only handed to `on_link`."""
    below = "/".join(filter(None, (folder, place)))
    try:
        if isinstance(backend, PosixBackend):
            names = backend.list(below, lambda link: on_link(link[len(folder) :].lstrip("/")))
        else:
            names = backend.list(below)
        for name in names:
            headway.note()
            yield name[len(folder) :].removeprefix("/")
    except OSError as error:
        raise refused("list", path_of(backend, below), error) from error


def walk_behind(backend: Backend, folder: str, link: str) -> Iterator[str]:
    """The files behind one of those links, under the names that lead through it."""
    path = os.path.join(backend.location, folder, link)
    try:
        for name in _behind(path):
            headway.note()
            yield f"{link}/{name}"
    except OSError as error:
        raise refused("list", error.filename or path, error) from error


def _behind(path: str) -> Iterator[str]:
    headway.note()
    # No file is replaced in a folder that may not be entered.
    if not (os.path.isdir(path) and os.access(path, os.X_OK)):
        return
    target = os.path.join(os.path.realpath(path), "")
    if f"{os.path.realpath(os.path.dirname(path))}/".startswith(target):
        with os.scandir(path) as entries:  # A parent, whose folders may be all that there are.
            yield from (entry.name for entry in entries if entry.is_file(follow_symlinks=False))
    else:
        found = files_below(path, hidden=True, on_step=headway.note)
        yield from (name for name in found if isinstance(name, str))
