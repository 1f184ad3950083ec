"""Read a system description, and find every fault in it."""

import re
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from storebench.errors import InputError, unknown
from storebench.inputs import typed, yaml_file
from storebench.inputs.credentials import MASK, is_secret_name, redact
from storebench.inputs.text import read_decoded
from storebench.rules.submission.cross_fields import CHECKS, Faults, KeyPath
from storebench.rules.submission.departure import Departure
from storebench.rules.submission.schema import ANY_OTHER, CAPABILITIES_2_0, SCHEMAS, SPELLINGS

PLACEHOLDER = "FILL IN"
_ROOT = "system_under_test"
_UNFILLED = "is still to be filled in"
_SERVER_FACTS = ("cpu_model", "cpu_qty", "cpu_cores", "memory_capacity")
_MASKED = re.compile(rf"|{MASK}|[^*]{{0,4}}\*{{4,}}[^*]{{0,4}}|\[(SET|not set)\b[^]]{{0,30}}\]")
"""No value, our mask, or one of those that mlpstorage writes into its drafts."""


class Description(Struct, frozen=True, kw_only=True):
    edition: str
    name: str | None
    declarations: dict[str, Any]
    """The capabilities and the remap time, under the keys that a run declares them with."""
    faults: tuple[str, ...]
    """Each begins with `file:line`."""
    departures: tuple[str, ...]
    """Faults that published descriptions have too, in the same form."""
    credentials: tuple[str, ...]
    """The `file:line` of whatever looks like one."""
    copy: bytes
    """For a submission: in UTF-8, or as it was saved if its encoding is not known."""


def read_description(path: Path, edition: str | None = None) -> Description:
    """With no edition, the root key tells which it is."""
    given = yaml_file.read_yaml(path)
    if not isinstance(given, dict):
        raise InputError(
            f"{path}:1: This is not a system description. `storebench system` drafts one."
        )
    edition = edition or ("2.0" if "system" in map(str.lower, given) else "3.0")
    text, encoding = read_decoded(path, limit_bytes=yaml_file.MAX_BYTES)
    faults: list[tuple[KeyPath, str]] = []
    content = _conform(given, SCHEMAS[edition], (), faults)
    if edition == "2.0":
        system = content.get("System") or {}
        shared = system.get("shared_capabilities") or {}
        name = system.get("name")
        declared = {ours: shared.get(theirs) for theirs, ours in CAPABILITIES_2_0.items()}
    else:
        system = content.get(_ROOT) or {}
        faults += [((_ROOT, *at), fault) for check in CHECKS for at, fault in check(system)]
        solution = system.get("solution") or {}
        name, declared = solution.get("submission_name"), solution.get("capabilities") or {}
    # This is safe only now that read_yaml has held the file to its limits.
    documents = yaml.compose_all(
        text.replace("\xa0", " "), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )
    root = next(node for node in documents if isinstance(node, yaml.MappingNode))
    lines = dict(_lines(root, ()))
    secret = {n for n, line in enumerate(text.split("\n"), 1) if redact(line) != line}
    secret |= {_line(lines, at) for at, _ in _secret_settings(given, ())}
    refused, tolerated = list[str](), list[str]()
    for line, key, fault in sorted((_line(lines, at), _dotted(at), fault) for at, fault in faults):
        # 2.0 had no schema, so nothing was refused for its description.
        is_tolerated = isinstance(fault, Departure) or (edition == "2.0" and fault != _UNFILLED)
        sentence = redact(f"{key} {fault}.")
        (tolerated if is_tolerated else refused).append(f"{path}:{line}: {sentence}")
    return Description(
        edition=edition,
        name=name,
        declarations={f"system.{k}": v for k, v in declared.items() if v is not None},
        faults=tuple(refused),
        departures=tuple(tolerated),
        credentials=tuple(f"{path}:{line}" for line in sorted(secret)),
        copy=path.read_bytes() if encoding and encoding.is_guess else text.encode(),
    )


def _conform(value: Any, shape: Any, at: KeyPath, faults: list[tuple[KeyPath, str]]) -> Any:
    """The value in the schema's spelling, or None with a fault on record."""
    if isinstance(value, str) and value.startswith(PLACEHOLDER):
        faults.append((at, _UNFILLED))
        return None
    if shape is object and isinstance(value, dict | list):
        shape = [object] if isinstance(value, list) else {ANY_OTHER: object}
    if isinstance(value, dict) and isinstance(shape, dict):
        return _mapping(value, shape, at, faults)
    if isinstance(value, list) and isinstance(shape, list):
        return [_conform(item, shape[0], (*at, i), faults) for i, item in enumerate(value)]
    if shape is object:
        return value
    if value is not None and not isinstance(value, dict | list):
        with suppress(ValueError, KeyError):
            return _scalar(str(value).strip(), shape)
    if value is None and "product_nodes" in at and at[-1] in _SERVER_FACTS:
        faults.append((at, Departure("is empty, which suits only hardware that is no server")))
        return None
    shown = "empty" if value in (None, "") else reprlib.repr(value)
    faults.append((at, f"must be {_expected(shape)}, not {shown}"))
    return None


def _mapping(
    given: dict[str, Any], shape: dict[str, Any], at: KeyPath, faults: list[tuple[KeyPath, str]]
) -> dict[str, Any]:
    keys = {key.rstrip("?").lower(): key for key in shape}
    found: dict[str, Any] = {}
    for name, value in given.items():
        spelled = name.strip().lower()
        key = keys.get(SPELLINGS.get(spelled, spelled), ANY_OTHER)
        ours = name if key == ANY_OTHER else key.rstrip("?")
        if key not in shape:
            advice = unknown("key", name[:200], (known.rstrip("?") for known in shape))
            faults.append(((*at, name), f"is not allowed. {advice}".rstrip(".")))
        elif ours in found:
            faults.append(((*at, name), "is set twice"))
        elif value == [] and isinstance(shape[key], list) and key == ours:
            faults.append(((*at, name), "needs at least one entry"))
            found[ours] = None
        elif value is not None or not key.endswith("?"):
            found[ours] = _conform(value, shape[key], (*at, ours), faults)
    required = (key for key in shape if key != ANY_OTHER and not key.endswith("?"))
    faults += [((*at, key), "is missing") for key in required if key not in found]
    return found


def _scalar(text: str, shape: Any) -> Any:
    if shape is bool:
        return typed.parse_bool(text)
    if isinstance(shape, tuple):
        return {word.lower(): word for word in shape}[text.lower()]
    if isinstance(shape, range) and (number := typed.parse_int(text)) in shape:
        return number
    if isinstance(shape, float) and (amount := typed.parse_float(text)) >= shape:
        return amount
    if shape is str and text:
        return text
    raise ValueError


def _expected(shape: Any) -> str:
    if isinstance(shape, tuple):
        return f"one of {', '.join(shape)}"
    if isinstance(shape, range):
        return f"a whole number from {shape.start}"
    if isinstance(shape, float):
        return f"a number from {shape:g}"
    if isinstance(shape, dict | list):
        return "a list" if isinstance(shape, list) else "`key: value` lines"
    return "true or false" if shape is bool else "text"


def _secret_settings(value: Any, at: KeyPath) -> Faults:
    if isinstance(value, dict):
        pair = {key.lower(): item for key, item in value.items()}
        if is_secret_name(str(pair.get("name"))) and _is_shown(pair.get("value")):
            yield (*at, "value"), ""
        for key, item in value.items():
            if is_secret_name(key) and _is_shown(item):
                yield (*at, key), ""
            yield from _secret_settings(item, (*at, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _secret_settings(item, (*at, index))


def _is_shown(secret: Any) -> bool:
    return secret is not None and not _MASKED.fullmatch(str(secret))


def _lines(node: Any, at: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
    for index, item in enumerate(node.value if isinstance(node.value, list) else ()):
        key, child = item if isinstance(item, tuple) else (None, item)
        place = (*at, key.value.lower() if key else str(index))
        yield place, (key or child).start_mark.line + 1
        yield from _lines(child, place)


def _line(lines: dict[tuple[str, ...], int], at: KeyPath) -> int:
    """A key that is missing is blamed on the block that lacks it."""
    place = tuple(str(step).lower() for step in at)
    return next((lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in lines), 1)


def _dotted(at: KeyPath) -> str:
    steps = at[1:] if len(at) > 1 and at[0] == _ROOT else at
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
