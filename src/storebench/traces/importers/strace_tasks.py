"""What the kernel keeps for each traced task: its open files and its working folder."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field

from storebench.traces.importers.strace_log import unescape
from storebench.traces.limits import MAX_PATH_CHARACTERS

Placer = Callable[[str], str | None]
"""Gives the name under which a path is kept, or None to leave it out."""


def path_in(label: str) -> str:
    """The path that strace -y shows beside a descriptor. A pipe or a socket has none."""
    return _bounded(unescape(label)) if label.startswith(("/", "\\x2f")) else ""


def _bounded(path: str) -> str:
    if len(path) > MAX_PATH_CHARACTERS:
        raise ValueError(len(path))
    return path


@dataclass(slots=True, eq=False)
class OpenFile:
    """Shared, with its offset, by the descriptors that dup and fork make from it."""

    path: str
    name: str | None
    label: str = ""
    """What strace -y shows beside the descriptor."""
    opener: int | None = None
    """The process whose open was recorded."""
    offset: int = 0
    appends: bool = False
    listed: bool = False
    has_copies: bool = False


@dataclass(slots=True)
class Task:
    process: int
    folder: list[str]
    """One path, in a list so that threads can share it."""
    files: dict[int, OpenFile] = field(default_factory=dict)
    closed_on_exec: set[int] = field(default_factory=set)
    inherited: int = 0
    """How many descriptors were copied for it."""

    def child(self, task: int, flags: str, may_share: bool) -> "Task":
        shares = may_share and "CLONE_FILES" in flags
        return Task(
            self.process if "CLONE_THREAD" in flags else task,
            self.folder if may_share and "CLONE_FS" in flags else self.folder.copy(),
            self.files if shares else self.files.copy(),
            self.closed_on_exec if shares else self.closed_on_exec.copy(),
            0 if shares else max(len(self.files), len(self.closed_on_exec)),
        )

    def install(self, number: int, file: OpenFile, flags: str) -> None:
        self.files[number] = file
        (self.closed_on_exec.add if "CLOEXEC" in flags else self.closed_on_exec.discard)(number)

    def remove(self, number: int) -> str | None:
        """The name to close. Copies made by dup and fork cost the storage nothing."""
        file = self.files.pop(number, None)
        if file is None or file.opener != self.process:
            return None
        return None if file.has_copies and file in self.files.values() else file.name

    def file(self, argument: str, place: Placer) -> OpenFile:
        digits, _, label = argument.partition("<")
        number, label = int(digits), label.rpartition(">")[0].removesuffix(" (deleted)")
        file = self.files.get(number)
        if file is None or (label and file.label and label != file.label):
            path = path_in(label)
            renamed = file is not None and file.path and path
            if file is None or not renamed:
                file = self.files[number] = OpenFile(path, None)
            file.path, file.name = path, place(path) if path else None
        file.label = label or file.label
        return file

    def path(self, argument: str, at: str, place: Placer) -> str:
        if len(argument) < 2 or argument[0] != '"' or argument[-1] != '"':
            raise ValueError(argument)
        if not at.startswith("AT_FDCWD"):
            base = "" if argument[1] == "/" else self.file(at, place).path
        else:
            if "<" in at:
                self.folder[0] = _bounded(unescape(at[len("AT_FDCWD<") : -1]))
            base = self.folder[0]
        return _bounded(posixpath.normpath(posixpath.join(base, unescape(argument[1:-1]))))
