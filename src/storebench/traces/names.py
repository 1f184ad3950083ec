"""Follows files and folders through a trace's renames and removals."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from storebench.traces.events import Event

_BY_DESCRIPTOR = frozenset(("read", "write", "sync", "close", "truncate", "stat"))
_tidy = lru_cache(4096)(posixpath.normpath)


@dataclass(slots=True, eq=False)
class Node:
    """A file or a folder, from its first use to its removal, under any of its names."""

    path: str
    """Its present name, or its last."""
    key: str
    """The same, but for an older file that a folder's move brought to a name used before."""
    is_older: bool
    """Neither it nor a folder above it was made during the trace."""
    may_be_older: bool
    """Nothing in the trace rules out that it was there from the start."""
    children: dict[str, "Node"] | None = None
    """None unless it is known to be a folder."""
    lost: set[str] | None = None
    """The names that left this folder."""
    opens: int = 0
    is_moved: bool = False
    is_removed: bool = False
    is_overwritten: bool = False


Change = tuple[Node, str, str]
"""A node's key before and after. One that was removed has none after."""


class Names:
    """Its memory grows with the names, and not with the events."""

    def __init__(self) -> None:
        self.live: dict[str, Node] = {}
        self._left: dict[str, Node] = {}
        self._root = Node("", "", is_older=True, may_be_older=True, children={})
        self._aliases = 0

    def find(self, event: Event) -> Node:
        """What the event acts on. A `create` begins a new file."""
        path, operation = _tidy(event.path), event.operation
        node = self.live.get(path)
        if operation == "create":
            key = node.key if node else path
            if node:
                node.is_overwritten = True
            node = self._attach(Node(path, key, is_older=False, may_be_older=False))
        elif node is None:
            # Tracers go on calling an open file by the name that it has lost.
            node = self._left.get(path)
            if not (node and node.opens and operation in _BY_DESCRIPTOR):
                node = self._discover(path, self._parent(path), is_made=operation == "mkdir")
        if operation in ("open", "create"):
            node.opens += 1
        elif operation == "close":
            node.opens = max(0, node.opens - 1)
        elif operation in ("list", "mkdir") and node.children is None:
            node.children = {}
        return node

    def change(self, event: Event, node: Node) -> list[Change]:
        """Carry out a rename or a removal. The node's own change is the first."""
        if event.operation == "remove":
            return self._remove(node)
        old, new = node.path, _tidy(event.target)
        moved = self._detach(node)
        replaced = self.live.get(new)
        emptied = self._remove(replaced)[1:] if replaced else []
        changes = []
        for each in moved:
            before = each.key
            each.path = each.key = new + each.path[len(old) :]
            if each is node and replaced:
                each.key = replaced.key
            each.is_moved = True
            self.live[each.path] = each
            changes.append((each, before, each.key))
        self._attach(node)
        return [changes[0], *emptied, *changes[1:]]

    def _remove(self, node: Node) -> list[Change]:
        removed = self._detach(node)
        for each in removed:
            each.is_removed = True
        return [(each, each.key, "") for each in removed]

    def _detach(self, node: Node) -> list[Node]:
        parent, name = self._parent(node.path), node.path.rpartition("/")[2]
        if parent.children:
            parent.children.pop(name, None)
        parent.lost = parent.lost or set()
        parent.lost.add(name)
        nodes = list(_with_all_below(node))
        for each in nodes:
            self.live.pop(each.path, None)
            self._left[each.path] = each
        return nodes

    def _attach(self, node: Node, parent: Node | None = None) -> Node:
        parent = parent or self._parent(node.path)
        if parent.children is None:
            parent.children = {}
        parent.children[node.path.rpartition("/")[2]] = self.live[node.path] = node
        return node

    def _parent(self, path: str) -> Node:
        unknown = []
        while (path := path.rpartition("/")[0]) and path not in self.live:
            unknown.append(path)
        parent = self.live[path] if path else self._root
        for folder in reversed(unknown):
            parent = self._discover(folder, parent, is_made=False)
        return parent

    def _discover(self, path: str, parent: Node, *, is_made: bool) -> Node:
        was_lost = parent.lost is not None and path.rpartition("/")[2] in parent.lost
        is_older, was_used = parent.is_older and not (is_made or was_lost), path in self._left
        key = path
        if is_older and was_used:
            self._aliases += 1
            key = f"{path}\0{self._aliases}"
        return self._attach(Node(path, key, is_older, is_older or not was_used), parent)


def _with_all_below(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += reversed((each.children or {}).values())
