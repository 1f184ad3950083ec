"""The sizes that a log has shown for its files, which say where an append lands."""

from collections import defaultdict

from storebench.traces.limits import MAX_PATH_CHARACTERS


class KnownSizes:
    """A folder's move costs only as much as what is below it."""

    def __init__(self) -> None:
        self._bytes: dict[str, int] = {}
        self._children: defaultdict[str, set[str]] = defaultdict(set)

    def get(self, name: str) -> int | None:
        return self._bytes.get(name)

    def set(self, name: str, size_bytes: int) -> None:
        is_new = name not in self._bytes
        self._bytes[name] = size_bytes
        while is_new and (folder := name.rpartition("/")[0]):
            is_new = folder not in self._children
            self._children[folder].add(name)
            name = folder

    def move(self, old: str, new: str) -> None:
        if siblings := self._children.get(old.rpartition("/")[0]):
            siblings.discard(old)
        pending, moved = [old], {}
        while pending:
            name = pending.pop()
            pending += self._children.pop(name, ())
            if name in self._bytes:
                moved[new + name[len(old) :]] = self._bytes.pop(name)
        for name, size_bytes in moved.items():
            if len(name) <= MAX_PATH_CHARACTERS:
                self.set(name, size_bytes)
