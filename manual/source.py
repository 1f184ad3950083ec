"""What the source says in comments and docstrings, including those that follow a field."""

import re
from functools import cache
from pathlib import Path

import griffe

import storebench


@cache
def _package() -> griffe.Object | griffe.Alias:
    return griffe.load("storebench", search_paths=[Path(storebench.__file__).parents[1]])


def declared(kind: type) -> griffe.Object:
    """The class as its source declares it."""
    found: griffe.Object = _package()[f"{kind.__module__.partition('.')[2]}.{kind.__qualname__}"]
    return found


def member_docstring(kind: type, name: str) -> str:
    """Empty where the member has none."""
    docstring = declared(kind).all_members[name].docstring
    return docstring.value if docstring else ""


def comments_above(text: str, line: str) -> dict[str, str]:
    """The comment above each line that fits the pattern, by the name that it captures."""
    found = re.findall(rf"(?m)((?:^ +# .*\n)+) +{line}", text)
    return {name: re.sub(r"(?m)^ +# ", "", comment) for comment, name in found}
