"""Checks real output against the published JSON Schemas, and lets no undeclared key pass."""

import gzip
import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

SCHEMAS = Path(__file__).parents[2] / "docs/schemas"
PREFIX = "storebench-"


def published(name):
    return json.loads((SCHEMAS / f"{name}.schema.json").read_text())


def check_document(document, where="The document"):
    """Returns the name of its format, such as `report`."""
    name = document["schema"].removeprefix(PREFIX).partition("/")[0]
    _check(document, name, where)
    return name


def check_folder(folder):
    """Checks every record and trace of storebench's below it, and returns the formats seen."""
    seen = set()
    for path in sorted(Path(folder).rglob("*.json")):
        document = json.loads(path.read_bytes())
        if isinstance(document, dict) and str(document.get("schema")).startswith(PREFIX):
            seen.add(check_document(document, path))
    for path in sorted(Path(folder).rglob("*.sbtrace")):
        for line in gzip.decompress(path.read_bytes()).splitlines():
            _check(json.loads(line), "trace", path)
            seen.add("trace")
    return seen


def _check(document, name, where):
    if error := best_match(_validator(name).iter_errors(document)):
        raise AssertionError(f"{where} is no {name}: at {error.json_path}, {error.message[:500]}")


@cache
def _validator(name):
    return Draft202012Validator(_closed(published(name)))


def _closed(schema):
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    closing = {"additionalProperties": False} if "properties" in schema else {}
    return {key: _closed(value) for key, value in schema.items()} | closing
