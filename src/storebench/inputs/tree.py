"""Lists the files below a user's folder, through symbolic links, and each of them once.

No folder is listed twice, so loops and diamonds of links cost no more than their folders. A tree
without links costs one listing for each folder, and no request for a file.
"""

import errno
import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

LOOP = "leads back to a parent folder"
TWICE = "leads to what is already counted"
DANGLING = "leads nowhere"
UNREADABLE = "cannot be read"

_CAUSES = {
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR, errno.ELOOP), DANGLING),
    **dict.fromkeys((errno.EACCES, errno.EPERM), UNREADABLE),
}


class PassedOver(NamedTuple):
    path: str
    cause: str

    def __str__(self) -> str:
        return f"{self.path} {self.cause}"

    @property
    def may_hide_files(self) -> bool:
        return self.cause in (DANGLING, UNREADABLE)


def gravest_first(passed_over: Iterable[PassedOver]) -> list[PassedOver]:
    """Those that may hide files come first."""
    return sorted(passed_over, key=lambda each: (not each.may_hide_files, each))


class _Link(NamedTuple):
    name: str
    parents: tuple[str, ...]
    """The real folder of each link on the way here, and last of this one."""


def files_below(
    top: str,
    wants: Callable[[str], bool] = lambda name: True,
    *,
    hidden: bool = False,
    on_step: Callable[[], None] = lambda: None,
) -> Iterator[str | PassedOver]:
    """Names relative to `top`, in no set order. A file has its name with the fewest links.

    `wants` chooses files by the last part of their names. Other faults are raised as OSError.
    """
    return _Tree(os.path.abspath(top), wants, hidden, on_step).files()


def names_below(top: str, on_step: Callable[[], None] = lambda: None) -> Iterator[str]:
    """Like `files_below`, for a caller that cannot report what was skipped.

    Only links that hide nothing are skipped. Hidden files count, and so does each link to a file. A
    folder that cannot be read raises.
    """
    for found in files_below(top, hidden=True, on_step=on_step):
        if isinstance(found, str):
            yield found
        elif found.cause == UNREADABLE:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), found.path)
        elif found.cause == TWICE and os.path.isfile(found.path):
            yield os.path.relpath(found.path, top)


class _Tree:
    def __init__(
        self, top: str, wants: Callable[[str], bool], hidden: bool, on_step: Callable[[], None]
    ) -> None:
        self._top, self._wants, self._hidden, self._on_step = top, wants, hidden, on_step
        self._listed: set[str] = set()
        self._links: deque[_Link] = deque()
        self._real_folder = cache(os.path.realpath)

    def files(self) -> Iterator[str | PassedOver]:
        way = [str(path) for path in (PurePath(self._top), *PurePath(self._top).parents)]
        nearest = next(filter(os.path.lexists, way))
        if not os.path.exists(nearest):
            yield PassedOver(nearest, DANGLING)
            return
        yield from self._list("", os.path.realpath(self._top), (*map(os.path.realpath, way),))
        to_files = []
        while self._links:
            self._on_step()
            link = self._links.popleft()
            try:
                mode = os.stat(self._path(link.name)).st_mode
            except OSError as error:
                yield self._fault(link.name, error)
                continue
            if stat.S_ISDIR(mode):
                yield from self._follow(link)
            elif stat.S_ISREG(mode) and self._wants(os.path.basename(link.name)):
                to_files.append(link)
        yield from self._linked_files(to_files)

    def _list(self, prefix: str, real: str, parents: tuple[str, ...]) -> Iterator[str | PassedOver]:
        pending, hidden, wants = [(prefix, real)], self._hidden, self._wants
        links: list[_Link] = []
        while pending:
            prefix, real = pending.pop()
            self._on_step()
            try:
                entries = os.scandir(self._path(prefix))
            except OSError as error:
                yield from self._unlisted(prefix, error)
                continue
            self._listed.add(real)
            way = (*parents, real)
            with entries:
                for entry in entries:
                    if (name := entry.name)[0] == "." and not hidden:
                        continue
                    if entry.is_file(follow_symlinks=False):
                        if wants(name):
                            yield prefix + name
                    elif entry.is_symlink():
                        links.append(_Link(prefix + name, way))
                    elif entry.is_dir() and (below := os.path.join(real, name)) not in self._listed:
                        pending.append((f"{prefix}{name}/", below))
        self._links += sorted(links)  # So that the same of two links is followed every time.

    def _unlisted(self, prefix: str, error: OSError) -> Iterator[PassedOver]:
        if isinstance(error, FileNotFoundError) or PurePath(prefix).name == "lost+found":
            return
        if not prefix:
            raise error
        yield self._fault(prefix, error)

    def _follow(self, link: _Link) -> Iterator[str | PassedOver]:
        target = self._target(link)
        below = os.path.join(target, "")
        if any(f"{parent}/".startswith(below) for parent in link.parents):
            yield PassedOver(self._path(link.name), LOOP)
        elif target in self._listed:
            yield PassedOver(self._path(link.name), TWICE)
        else:
            yield from self._list(f"{link.name}/", target, link.parents)

    def _linked_files(self, links: list[_Link]) -> Iterator[str | PassedOver]:
        """They come last, when it is known which folders have given their own files."""
        targets = set()
        for link in links:
            self._on_step()
            folder, name = os.path.split(target := self._target(link))
            is_shown = (self._hidden or name[0] != ".") and self._wants(name)
            if target in targets or (folder in self._listed and is_shown):
                yield PassedOver(self._path(link.name), TWICE)
            else:
                targets.add(target)
                yield link.name

    def _target(self, link: _Link) -> str:
        """As `realpath`, which would ask again about every folder on the way for each file."""
        path = os.path.join(link.parents[-1], os.readlink(self._path(link.name)))
        folder, name = os.path.split(path)
        if name in ("", ".", "..") or os.path.islink(path):
            return os.path.realpath(path)
        return os.path.join(self._real_folder(folder), name)

    def _fault(self, name: str, error: OSError) -> PassedOver:
        if error.errno not in _CAUSES:
            raise error
        return PassedOver(self._path(name), _CAUSES[error.errno])

    def _path(self, name: str) -> str:
        return os.path.join(self._top, name).rstrip("/") or "/"
