"""Takes keys out of JSON and YAML records, or gives them other values."""

import json
from contextlib import contextmanager

import yaml

GONE = object()


def load(path):
    return (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_text())


def places(tree, at=()):
    """The path to every key and every item of a list."""
    pairs = (
        tree.items()
        if isinstance(tree, dict)
        else enumerate(tree)
        if isinstance(tree, list)
        else ()
    )
    for key, value in pairs:
        yield (*at, key)
        yield from places(value, (*at, key))


@contextmanager
def changed(path, place, value=GONE):
    before = path.read_bytes()
    tree = holder = load(path)
    for key in place[:-1]:
        holder = holder[key]
    if value is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    path.write_text((json.dumps if path.suffix == ".json" else yaml.safe_dump)(tree))
    try:
        yield
    finally:
        path.write_bytes(before)
