"""Settings that the kernel shows as small files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from storebench.storage.devices import attribute

ROOT = Path("/")

Settings = Iterator[tuple[str, str]]
"""Keys and values. A key comes again for each further device, link or mount."""


def found(pattern: str) -> list[Path]:
    return sorted(ROOT.glob(pattern))


def read_settings(group: str, folders: Iterable[Path], names: str) -> Settings:
    """`names` has spaces between its files. Those that cannot be read are left out."""
    for folder in folders:
        for name in names.split():
            key, text = name.rpartition("/")[2], attribute(folder, name) or ""
            # A menu has its choice in brackets, and a setting among counters has its own line.
            chosen = re.search(r"\[(.+)\]", text) or re.search(rf"^{key}: *(.+)", text, re.M)
            if value := (chosen[1] if chosen else text).strip():
                yield f"{group}.{key}", value
