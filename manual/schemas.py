"""A JSON Schema for each format, and the page that lists them.

A key's description is the docstring under its field. A key is required if its field has no
default, so give a default to each key that the records of an earlier release lack.
"""

import inspect
import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_type_hints, is_typeddict

import msgspec

from manual.formats import FORMATS, Format
from manual.source import member_docstring
from manual.tables import listed, table
from storebench.reports.runs_csv.schema import CoreCells, OwnCells

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_DEFS = "#/$defs/"
_SPELLED_OUT = ("report", "comparison")


def files() -> dict[str, str]:
    """The text of each schema, under its path in docs/."""
    return {f.file: json.dumps(schema_of(f), indent=2) + "\n" for f in FORMATS if f.parts}


@cache
def schema_of(form: Format) -> Schema:
    kinds = (*form.parts, *form.other_lines, form.other_keys)
    roots, defs = msgspec.json.schema_components(kinds, ref_template=_DEFS + "{name}")
    for kind in {each for root in kinds for each in _classes(root)}:
        _describe(kind, defs[kind.__name__])
    parts = [defs.pop(kind.__name__) for kind in form.parts]
    keys = {key: schema for part in parts for key, schema in part["properties"].items()}
    keys["schema"] = {"description": "The format and its version.", "enum": list(form.versions)}
    record = {
        "type": "object",
        "properties": keys,
        "required": sorted({"schema"}.union(*(part["required"] for part in parts))),
    }
    if form.other_keys:
        record["patternProperties"] = {"^[0-9]+$": roots[-1]}
    if form.other_lines:
        record = {"anyOf": [record, *roots[len(parts) : -1]]}
    about = " ".join(filter(None, (parts[0].get("description"), f"Where: {form.place}")))
    heading = {"$schema": _DIALECT, "title": f"storebench-{form.name}", "description": about}
    whole: Schema = _in_order(heading | record | ({"$defs": defs} if defs else {}))
    return whole


def _classes(kind: Any) -> Iterator[type]:
    """The Structs and TypedDicts that a type is made of."""
    inner = get_args(kind)
    if is_typeddict(kind) or hasattr(kind, "__struct_fields__"):
        yield kind
        inner = tuple(get_type_hints(kind).values())
    for each in inner:
        yield from _classes(each)


def _describe(kind: type, schema: Schema) -> None:
    names = list(get_type_hints(kind))
    keys = dict(zip(names, getattr(kind, "__struct_encode_fields__", names), strict=True))
    own = schema["properties"]
    for name, key in keys.items():
        if meaning := _for_json(member_docstring(kind, name)):
            own[key] = {"description": meaning} | own[key]
    # msgspec sorts the keys of a TypedDict.
    schema["properties"] = {key: own[key] for key in keys.values()} | own
    schema.pop("additionalProperties", None)  # A later release may add keys anywhere.
    if "description" in schema:
        schema["description"] = _for_json(schema["description"].partition("\n\n")[0])


def _for_json(docstring: str) -> str:
    text = " ".join(inspect.cleandoc(docstring).split())
    return re.sub(r"(^|\. )null\b", r"\1Null", re.sub(r"\bNone\b", "null", text))


def _in_order(schema: Any) -> Any:
    """The order of a union's members depends on the versions of Python and msgspec."""
    if isinstance(schema, list):
        return list(map(_in_order, schema))
    if not isinstance(schema, dict):
        return schema
    ordered = {key: _in_order(value) for key, value in schema.items()}
    if "anyOf" in ordered:
        ordered["anyOf"].sort(key=lambda each: (each.get("type") == "null", json.dumps(each)))
    return ordered


def page() -> Iterator[str]:
    yield "# Schemas"
    yield (
        "Each JSON document that storebench stores or prints names its format and version in the "
        "key `schema`. This page links a JSON Schema (draft 2020-12) for each format. It then "
        "explains the keys of the report and the comparison, and the columns of `runs.csv`. "
        "[Results and reports](results.md) says what stays the same between releases."
    )
    yield "## Formats"
    yield (
        "The schemas allow keys that they do not list, because a later release may add some. They "
        "also accept the records of earlier releases, so a key that is not `required` may be "
        "absent."
    )
    yield table(["Format", "Version", "Where it is found"], map(_listing, FORMATS))
    # The report holds the comparison's types too. They are explained with the comparison.
    sections = {f.name: schema_of(f) for f in FORMATS if f.name in _SPELLED_OUT}
    for name, schema in sections.items():
        yield f"## The {name}"
        yield from _keys(schema)
        others = sections["comparison"]["$defs"] if name == "report" else ()
        for title, inner in schema["$defs"].items():
            if title not in others:
                yield f"### {title}"
                yield from _keys(inner)
    yield "## Columns of runs.csv"
    yield "The first seven columns are the common core. An empty cell means not measured."
    yield table(
        ["Column", "Meaning"],
        [
            *_columns(CoreCells),
            ["Each metric", "A column for each [metric](metrics.md), filled if this run has it."],
            ["`run_labels`", "The run's labels as a JSON object, once any run has some."],
            *_columns(OwnCells),
        ],
    )


def _listing(form: Format) -> list[str]:
    name = f"`storebench-{form.name}`"
    numbers = " or ".join(version.partition("/")[2] for version in form.versions)
    return [f"[{name}](../{form.file})" if form.parts else name, numbers, form.place]


def _keys(schema: Schema) -> Iterator[str]:
    if about := schema.get("description", "").partition(" Where: ")[0]:
        yield about
    yield table(
        ["Key", "Meaning", "Type"],
        ([f"`{k}`", v.get("description", ""), _type(v)] for k, v in schema["properties"].items()),
    )


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].removeprefix(_DEFS)
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return listed(schema["enum"])
    if "prefixItems" in schema:
        return f"({', '.join(map(_type, schema['prefixItems']))})"
    if inner := schema.get("items") or schema.get("additionalProperties"):
        text = f"({_type(inner)})" if "anyOf" in inner else _type(inner)
        return f"{'list' if 'items' in schema else 'map'} of {text}"
    return str(schema.get("type", "any"))


def _columns(kind: type) -> Iterator[list[str]]:
    return ([f"`{name}`", member_docstring(kind, name)] for name in kind.__annotations__)
