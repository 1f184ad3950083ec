"""The public API, from the signatures and docstrings of what `promised.py` lists."""

import inspect
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pkgutil import resolve_name

import griffe

from manual.promised import CALLED, MEMBERS, RECORDS, SECTIONS, arguments, is_importable
from manual.source import declared
from manual.tables import table

_INTERNAL_TYPES = re.compile(r"Presets \| | \| UnsetType")


def page() -> Iterator[str]:
    yield "# Python API"
    yield (
        "The names on this page keep working in every later release, with the members and "
        "arguments that it lists. Everything else in the package is internal, and may change. "
        "[Write your own workload](../guides/own-workloads.md) shows the names in use."
    )
    yield (
        "Import them from `storebench`, and those under [Back ends](#back-ends) from "
        "`storebench.storage`."
    )
    for heading, paths in SECTIONS.items():
        yield f"## {heading}"
        for path in paths:
            yield from _entry(path)


def source_of(path: str) -> griffe.Object:
    """The declaration of `MODULE:NAME` or `MODULE:CLASS.MEMBER`."""
    owner, _, member = path.rpartition(".") if "." in path.partition(":")[2] else (path, "", "")
    found = declared(inspect.unwrap(resolve_name(owner)))
    return _final(found.all_members[member]) if member else found


def explanation(source: griffe.Object) -> tuple[str, dict[str, str]]:
    """A docstring's text, and the meanings in its `Args:` section."""
    text, meanings = "", {}
    for section in source.docstring.parse("google", warnings=False) if source.docstring else ():
        if isinstance(section, griffe.DocstringSectionParameters):
            meanings = {each.name: each.description for each in section.value}
        else:
            text += section.value
    return text, meanings


def _entry(path: str) -> Iterator[str]:
    name = path.partition(":")[2]
    yield f"### {name}"
    if name in CALLED or inspect.isfunction(resolve_name(path)):
        yield from _callable(path)
    else:
        yield explanation(source_of(path))[0]
    if not is_importable(path):
        yield "storebench hands these objects out. The name of their class is not promised."
    members = {member: source_of(f"{path}.{member}") for member in MEMBERS[path]}
    rows = [
        [f"`{member}`", explanation(source)[0], _type(source.annotation, source, "`")]
        for member, source in members.items()
        if isinstance(source, griffe.Attribute)
    ]
    if rows:
        columns = 3 if any(row[2] for row in rows) else 2
        yield table(["Member", "Meaning", "Type"][:columns], (row[:columns] for row in rows))
    for member, source in members.items():
        if isinstance(source, griffe.Function):
            yield f"#### {name}.{member}"
            yield from _callable(f"{path}.{member}")


def _callable(path: str) -> Iterator[str]:
    source, given = source_of(path), arguments(path)
    text, meanings = explanation(source)
    is_record = path.partition(":")[2] in RECORDS
    types = {} if is_record else _argument_types(source)
    # Where a table gives the types, the signature stays short without them.
    words = [_argument(each, "" if meanings else types.get(each.name, "")) for each in given]
    for place, each in reversed(list(enumerate(given))):
        before = given[place - 1].kind if place else None
        if each.kind is each.KEYWORD_ONLY and before is not each.kind:
            words.insert(place, "*")
        if before is each.POSITIONAL_ONLY and each.kind is not before:
            words.insert(place, "/")
    yield f"```python\n{_signature(path.rpartition(':')[2].split('.')[-1], words, source)}\n```"
    yield text
    if meanings:
        rows = ([f"`{a.name}`", meanings.get(a.name, ""), f"`{types[a.name]}`"] for a in given)
        yield table(["Argument", "Meaning", "Type"], rows)


def _signature(name: str, words: list[str], source: griffe.Object) -> str:
    returned = _type(source.returns, source) if isinstance(source, griffe.Function) else ""
    if any("contextmanager" in str(each.value) for each in getattr(source, "decorators", ())):
        returned = returned.replace("Iterator", "AbstractContextManager")
    ending = f" -> {returned}" if returned not in ("", "None") else ""
    line = f"{name}({', '.join(words)}){ending}"
    listed = "".join(f"    {word},\n" for word in words)
    return line if len(line) <= 80 else f"{name}(\n{listed}){ending}"


def _argument(each: inspect.Parameter, kind: str) -> str:
    word = "**" * (each.kind is each.VAR_KEYWORD) + each.name + (kind and f": {kind}")
    if each.default is each.empty:
        return word
    value = each.default
    is_plain = isinstance(value, int | float | tuple | dict | None)
    shown = json.dumps(value) if isinstance(value, str) else repr(value) if is_plain else "..."
    return f"{word} = {shown}" if kind else f"{word}={shown}"


def _argument_types(source: griffe.Object) -> dict[str, str]:
    assert isinstance(source, griffe.Function | griffe.Class)
    return {each.name: _type(each.annotation, source) for each in source.parameters}


def _type(annotation: str | griffe.Expr | None, scope: griffe.Object, quote: str = "") -> str:
    """With each type alias written out, because the reader cannot import it."""

    def written_out(word: re.Match[str]) -> str:
        with suppress(griffe.NameResolutionError, KeyError):
            found = _final(scope.modules_collection[scope.module.resolve(word[0])])
            if isinstance(found, griffe.Attribute):
                return "T" if "TypeVar" in str(found.value) else _type(found.value, found)
        return word[0]

    text = _INTERNAL_TYPES.sub("", str(annotation or "")).replace("builtins.", "").replace("'", '"')
    text = re.sub(r'(?<!["\w])[A-Z]\w+', written_out, text)
    return text and f"{quote}{text}{quote}"


def _final(found: griffe.Object | griffe.Alias) -> griffe.Object:
    return found.final_target if isinstance(found, griffe.Alias) else found
