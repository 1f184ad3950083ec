"""The JSON keys and CSV columns in all that a case wrote or printed."""

import csv
import gzip
import json
import re
import socket
from collections import defaultdict

OPEN_MAPS = {"surroundings", "contention", "core_wait", "arithmetic"}
"""What lies below these keys depends on the machine, or is wording."""
NEED_A_DISK = {"read_amplification", "device_bytes_per_query"}
"""These are left out where no block device counts the reads, as on tmpfs."""


def keys_of(case):
    """A tree of keys for each kind of file and each query. A list's items share one tree."""
    trees = defaultdict(dict)
    for query, printed in case.answers().items():
        _grow(trees[query], printed["answer"])
    for path in sorted(case.folder.rglob("*")):
        # The claim is storebench's private note, and .benchmarks has `benchmark_keys_of`.
        if not path.name.startswith(".") and ".benchmarks" not in path.parts:
            for document in documents_in(path):
                _grow(trees[_unstamped(path.name)], document)
    return dict(trees)


def benchmark_keys_of(case):
    """What storebench adds to pytest-benchmark's saved runs. Their other keys are not ours."""
    tree = {}
    for path in case.folder.rglob(".benchmarks/*/*.json"):
        for saved in json.loads(path.read_text())["benchmarks"]:
            _grow(tree, {key: saved[key] for key in ("extra_info", "params")})
    return tree


def documents_in(path):
    if path.suffix == ".json":
        return [json.loads(path.read_text())]
    if path.suffix == ".sbtrace":
        return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    if path.suffix == ".csv":
        return list(csv.DictReader(path.read_text().splitlines()))
    return []


def lost_keys(old, new, where=""):
    for key, below in old.items():
        if key in NEED_A_DISK:
            continue
        if key not in new:
            yield f"{where}/{key}"
        elif key not in OPEN_MAPS:
            yield from lost_keys(below, new[key], f"{where}/{key}")


def _grow(tree, value):
    if isinstance(value, list):
        for item in value:
            _grow(tree, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            # Whether a metric has a remark, or a pipeline's stage a tail, is a matter of timing.
            if not key.startswith("tail."):
                _grow(tree.setdefault(_general(key), {}), None if key == "remarks" else item)


def _general(key):
    """A host's name, a run's time, a histogram's bucket and a repeat's number are data in a key."""
    key = _unstamped(key)
    return "HOST" if key == socket.gethostname() else re.sub(r"(^|_)\d+$", r"\1N", key)


def _unstamped(name):
    return re.sub(r"\d{8}_\d{6}", "STAMP", name)
