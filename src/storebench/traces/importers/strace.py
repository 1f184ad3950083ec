"""Logs of strace, best made with -f -ttt -T -y."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from storebench.errors import InputError
from storebench.traces.events import Event, Notes, Operation
from storebench.traces.file_kinds import is_code
from storebench.traces.importers.strace_apart import LoggedRun, calls_of, runs_in
from storebench.traces.importers.strace_log import CLONES, CLOSING, EXIT, LINE, Syscall
from storebench.traces.importers.strace_sizes import KnownSizes
from storebench.traces.importers.strace_tasks import OpenFile, Placer, Task, path_in
from storebench.traces.limits import MAX_OFFSET, MAX_PATH_CHARACTERS, plausible
from storebench.traces.mappings import note_mappings
from storebench.traces.ordering import in_order
from storebench.traces.overhead import Stops

MAX_INHERITED_DESCRIPTORS = 10_000_000
_SIZE = re.compile(r"stx?_size=(\d{1,18})")
_CWD = "AT_FDCWD"
_PLAIN = {
    "open", "creat", "stat", "lstat", "stat64", "lstat64", "access", "mkdir", "rmdir", "unlink",
    "truncate", "chdir", "rename",
}  # fmt: skip
"""Calls whose path has no folder descriptor before it."""


def recognises(head: bytes) -> bool:
    lines = head.decode("latin-1").removeprefix("\xef\xbb\xbf").splitlines()[:50]
    return any(LINE.match(line) and re.search(r"\) += [-?\d]|<unfinished", line) for line in lines)


def _real_file(path: str) -> str | None:
    special = path.startswith(("/proc/", "/sys/", "/dev/", "/memfd:"))
    return None if special and not path.startswith("/dev/shm/") else path


def read(path: Path, notes: Notes, place: Placer = _real_file, folder: str = "") -> Iterator[Event]:
    """`folder` is where the program started, if that is known."""
    return _events(LoggedRun({0: path}), notes, place, folder)


def read_all(paths: Sequence[Path], notes: Notes) -> Iterator[Event]:
    """The events of several logs, in start order."""
    return in_order(
        chain.from_iterable(
            plausible(_events(run, notes, _real_file, ""), min(run.logs.values()), notes)
            for run in runs_in(paths)
        )
    )


def _events(run: LoggedRun, notes: Notes, place: Placer, folder: str) -> Iterator[Event]:
    notes.source = notes.source or "strace"
    kernel, stops = _Kernel(run, notes, place, folder), Stops()
    for call in calls_of(run, notes):
        if call.result >= 0 and (handler := HANDLERS.get(call.name)):
            try:
                kernel.follow(call, handler)
            except (ValueError, IndexError):
                notes.drop(kernel.where(call), f"the arguments of {call.name} make no sense")
        if call.name != CLOSING:
            stops.add(call.task, call.start_ns, call.duration_ns, kernel.events)
        yield from kernel.events
        kernel.events.clear()
    stops.note(notes)
    note_mappings(notes, kernel.mapped_bytes, "strace")


class _Kernel:
    """Follows the calls, to know which file and offset each one meant."""

    call: Syscall
    task: Task

    def __init__(self, run: LoggedRun, notes: Notes, place: Placer, folder: str) -> None:
        self.run, self.notes, self.place, self.folder = run, notes, place, folder
        self.has_cloned = False
        self.first_id: int | None = None
        """The id of the task whose other lines name none."""
        self.inherited = 0
        """Descriptors that were copied for the tasks that have not ended."""
        self.events: list[Event] = []
        self.tasks: dict[int, Task] = {}
        self.closing: dict[int, tuple[int, str | None]] = {}
        self.sizes = KnownSizes()
        self.mapped_bytes: dict[str, int] = {}

    def where(self, call: Syscall) -> str:
        return f"{self.run.logs.get(call.task) or min(self.run.logs.values())}:{call.line}"

    def follow(self, call: Syscall, handler: "_Handler") -> None:
        if call.task not in self.tasks:
            # Without -o, the first task has an id only while there are others.
            if self.first_id is None and self.has_cloned and 0 in self.tasks:
                self.first_id = call.task
            self.tasks[call.task] = self.tasks.get(0) or Task(call.task, [self.folder])
        self.call, self.task = call, self.tasks[call.task]
        arguments = call.arguments()
        handler(self, [_CWD, *arguments] if call.name in _PLAIN else arguments)

    def emit(
        self, operation: Operation, name: str | None, offset: int = 0, size: int = 0, to: str = ""
    ) -> None:
        if not (0 <= offset < 1 << 63 and 0 <= size < 1 << 63):
            raise ValueError(offset, size)
        if name is not None:
            call, process = self.call, self.task.process
            times = call.start_ns, call.duration_ns
            thread = 0 if call.task == self.first_id else call.task
            self.events.append(Event(*times, process, thread, operation, name, offset, size, to))

    def file(self, argument: str) -> OpenFile:
        return self.task.file(argument, self.place)

    def path(self, arguments: list[str]) -> str:
        return self.task.path(arguments[1], arguments[0], self.place)

    def open(self, arguments: list[str]) -> None:
        flags = "O_CREAT|O_TRUNC" if self.call.name == "creat" else arguments[2]
        asked, label = self.path(arguments), self.call.result_path
        path = path_in(label) or asked
        name = self.place(path) or self.place(asked)  # A link may lead in or out.
        file = OpenFile(path, name, label, appends="O_APPEND" in flags)
        self.task.install(self.call.result, file, flags)
        if name is None or "O_PATH" in flags or ("O_DIRECTORY" in flags and "TMPFILE" not in flags):
            return
        file.opener = self.task.process
        empty = "O_TRUNC" in flags or "O_TMPFILE" in flags or "O_CREAT|O_EXCL" in flags
        if empty:
            self.sizes.set(name, 0)
        self.emit("create" if empty else "open", name)

    def begin_close(self, arguments: list[str]) -> None:
        self.closing[self.call.task] = self.call.start_ns, self.closed(arguments[0])

    def close(self, arguments: list[str]) -> None:
        start_ns, name = self.closing.pop(self.call.task, (None, None))
        self.emit("close", name if start_ns == self.call.start_ns else self.closed(arguments[0]))

    def closed(self, argument: str) -> str | None:
        self.file(argument)
        return self.task.remove(int(argument.partition("<")[0]))

    def release(self, number: int) -> None:
        self.emit("close", self.task.remove(number))

    def close_range(self, arguments: list[str]) -> None:
        first, last = (one.partition("<")[0] for one in arguments[:2])
        numbers = range(int(first), int(last) + 1 if last.isdigit() else 1 << 32)
        for number in [one for one in self.task.files if one in numbers]:
            if "CLOEXEC" in arguments[2]:
                self.task.closed_on_exec.add(number)
            else:
                self.release(number)

    def execute(self, arguments: list[str]) -> None:
        for number in sorted(self.task.closed_on_exec):
            self.release(number)
        self.task.closed_on_exec.clear()

    def duplicate(self, arguments: list[str]) -> None:
        file = self.file(arguments[0])
        file.has_copies = True
        if self.task.files.get(self.call.result) is not file:
            self.release(self.call.result)
        self.task.install(self.call.result, file, "".join(arguments[1:]))

    def control(self, arguments: list[str]) -> None:
        if arguments[1].startswith("F_DUPFD"):
            self.duplicate(arguments)
        elif arguments[1] == "F_SETFL":
            self.file(arguments[0]).appends = "O_APPEND" in arguments[2]
        elif arguments[1] == "F_SETFD":
            number = int(arguments[0].partition("<")[0])
            self.task.install(number, self.file(arguments[0]), arguments[2])

    def transfer(self, arguments: list[str]) -> None:
        name = self.call.name
        # From the end, since a buffer that strace shows may hold anything.
        offset = arguments[-2 if name.endswith("v2") else -1] if name[0] == "p" else "-1"
        self.move("read" if "read" in name else "write", arguments[0], offset)

    def copy(self, arguments: list[str]) -> None:
        """sendfile, copy_file_range and splice each become a read and a write."""
        if self.call.name == "sendfile":
            arguments = [arguments[1], arguments[2], arguments[0], "NULL"]
        self.move("read", arguments[0], arguments[1])
        self.call = self.call._replace(
            start_ns=self.call.start_ns + self.call.duration_ns, duration_ns=0
        )
        if self.call.result:
            self.move("write", arguments[2], arguments[3])

    def move(self, operation: Operation, descriptor: str, given: str) -> None:
        file, size = self.file(descriptor), self.call.result
        if file.name is None:
            return
        follows = given in ("-1", "NULL")
        offset = file.offset if follows else int(given.lstrip("[").partition("]")[0])
        if operation == "write":
            known_bytes = self.sizes.get(file.name)
            if file.appends:
                if known_bytes is None:
                    self.notes.warn("A file of unknown size was appended to; it is taken as empty.")
                offset = known_bytes = known_bytes or 0
            if known_bytes is not None:
                self.sizes.set(file.name, max(known_bytes, offset + size))
        if follows:
            file.offset = offset + size
        self.emit(operation, file.name, offset, size)

    def seek(self, arguments: list[str]) -> None:
        file = self.file(arguments[0])
        file.offset = self.call.result
        if file.name and arguments[2] == "SEEK_END":
            self.sizes.set(file.name, file.offset - int(arguments[1]))

    def named(self, arguments: list[str]) -> str | None:
        by_path = len(arguments) > 1 and arguments[1][:1] == '"' and arguments[1] != '""'
        if by_path:
            return self.place(self.path(arguments))
        return None if arguments[0].startswith(_CWD) else self.file(arguments[0]).name

    def stat(self, arguments: list[str]) -> None:
        name = self.named(arguments)
        if name and "S_IFREG" in self.call.text and (size := _SIZE.search(self.call.text)):
            self.sizes.set(name, int(size[1]))
        self.emit("stat", name)

    def truncate(self, arguments: list[str]) -> None:
        if name := self.named(arguments):
            self.emit("truncate", name, 0, int(arguments[-1]))
            self.sizes.set(name, int(arguments[-1]))

    def remove(self, arguments: list[str]) -> None:
        if name := self.named(arguments):
            self.sizes.set(name, 0)
            self.emit("remove", name)

    def rename(self, arguments: list[str]) -> None:
        second = [_CWD, arguments[2]] if self.call.name == "rename" else arguments[2:]
        old, new = self.path(arguments), self.path(second)
        if "RENAME_EXCHANGE" in arguments[-1] and self.call.name == "renameat2":
            aside = f"{old}.exchanged"  # A trace has no swap, so it becomes three renames.
            moves = [(old, aside), (new, old), (aside, new)]
        else:
            moves = [(old, new)]
        for move in moves:
            self.rename_path(*move)

    def rename_path(self, old: str, new: str) -> None:
        name, target = self.place(old), self.place(new)
        if name and target:
            self.sizes.move(name, target)
            self.emit("rename", name, to=target)
        else:
            self.emit("remove", name)
        below = f"{old}/"

        def moved(path: str) -> str:
            return (new + path[len(old) :])[: MAX_PATH_CHARACTERS + 1]

        for task in self.tasks.values():
            if task.folder[0] == old or task.folder[0].startswith(below):
                task.folder[0] = moved(task.folder[0])
        for files in {id(task.files): task.files for task in self.tasks.values()}.values():
            for file in files.values():
                if file.path == old or file.path.startswith(below):
                    file.path = moved(file.path)
                    file.name, file.label = self.place(file.path), ""

    def list_folder(self, arguments: list[str]) -> None:
        file = self.file(arguments[0])
        if not file.listed:
            self.emit("list", file.name)
        file.listed = self.call.result > 0

    def change_folder(self, arguments: list[str]) -> None:
        by_path = self.call.name == "chdir"
        self.task.folder[0] = self.path(arguments) if by_path else self.file(arguments[0]).path

    def clone(self, arguments: list[str]) -> None:
        # Out of order, the parent's later closes would reach a thread before its own calls.
        child = self.task.child(self.call.result, self.call.text, self.run.is_ordered)
        if before := self.tasks.get(self.call.result):
            self.inherited -= before.inherited
        self.tasks[self.call.result], self.has_cloned = child, True
        self.inherited += child.inherited
        if self.inherited > MAX_INHERITED_DESCRIPTORS:
            raise InputError(
                f"{self.where(self.call)}: The log's processes hold more than the limit of "
                f"{MAX_INHERITED_DESCRIPTORS:,} descriptors. Record it with -f and without -qq, "
                "so that it shows when each ends."
            )

    def exit(self, arguments: list[str]) -> None:
        self.inherited -= self.tasks.pop(self.call.task).inherited

    def map(self, arguments: list[str]) -> None:
        if "MAP_ANON" in arguments[3]:
            return
        file, protection = self.file(arguments[4]), arguments[2]
        is_shared_memory = file.path.startswith("/dev/shm/") and "PROT_WRITE" in protection
        # The loader of libraries, whatever their names, asks for one of these.
        is_library = "PROT_EXEC" in protection or "MAP_DENYWRITE" in arguments[3]
        if file.name and not (is_shared_memory or is_library or is_code(file.path)):
            end = int(arguments[5], 0) + int(arguments[1])
            if not 0 <= end <= MAX_OFFSET:
                raise ValueError(end)
            self.mapped_bytes[file.name] = max(end, self.mapped_bytes.get(file.name, 0))

    def unseen(self, what: str) -> None:
        self.notes.warn(f"The program {what}. strace cannot see that I/O, so the trace lacks it.")


_Handler = Callable[[_Kernel, list[str]], None]
_GROUPS: dict[str, _Handler] = {
    "open openat openat2 creat": _Kernel.open,
    "close": _Kernel.close,
    CLOSING: _Kernel.begin_close,
    "close_range": _Kernel.close_range,
    "execve execveat": _Kernel.execute,
    "dup dup2 dup3": _Kernel.duplicate,
    "fcntl fcntl64": _Kernel.control,
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2": _Kernel.transfer,
    "sendfile copy_file_range splice": _Kernel.copy,
    "lseek": _Kernel.seek,
    "stat lstat fstat stat64 lstat64 fstat64 newfstatat fstatat64 statx": _Kernel.stat,
    "access faccessat faccessat2": _Kernel.stat,
    "truncate ftruncate": _Kernel.truncate,
    "unlink unlinkat rmdir": _Kernel.remove,
    "rename renameat renameat2": _Kernel.rename,
    "getdents getdents64": _Kernel.list_folder,
    "chdir fchdir": _Kernel.change_folder,
    " ".join(CLONES): _Kernel.clone,
    EXIT: _Kernel.exit,
    "mmap mmap2": _Kernel.map,
    "fsync fdatasync": lambda kernel, arguments: kernel.emit("sync", kernel.named(arguments)),
    "mkdir mkdirat": lambda kernel, arguments: kernel.emit("mkdir", kernel.named(arguments)),
    "io_uring_setup": lambda kernel, _: kernel.unseen("set up io_uring"),
    "io_setup": lambda kernel, _: kernel.unseen("set up Linux AIO"),
}
HANDLERS = {name: handler for names, handler in _GROUPS.items() for name in names.split()}
