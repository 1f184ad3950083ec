"""Resolve a workload's settings from layers, remembering where each value came from.

Settings are one frozen Struct. Each field is renamed to its dotted key and annotated with a Meta
that gives its bounds. A field whose name ends in `_bytes` also takes `4MiB`.
"""

import dataclasses
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypeVar, get_type_hints

import msgspec
from msgspec import Struct, inspect

from storebench.errors import InputError, unknown
from storebench.inputs import typed
from storebench.inputs.yaml_file import Entry

Source = Literal["default", "preset", "file", "user", "derived"]
SettingsT = TypeVar("SettingsT", bound=Struct)


class Layer(Struct, frozen=True):
    """Values from one source, by dotted key."""

    source: Source
    entries: Mapping[str, Entry]


class Parameter(Struct, frozen=True, kw_only=True):
    key: str
    field: msgspec.structs.FieldInfo
    kinds: tuple[inspect.Type, ...]

    @property
    def is_size(self) -> bool:
        return self.field.name.endswith("_bytes")

    @property
    def expected(self) -> str:
        return ", or ".join(dict.fromkeys(_expected(kind, self.is_size) for kind in self.kinds))


def value_layer(source: Source, values: Mapping[str, Any], where: str) -> Layer:
    """Values that code worked out; `where` names their cause, should one be out of bounds."""
    return Layer(source, {key: Entry(value, where) for key, value in values.items()})


def resolve_settings(
    kind: type[SettingsT], layers: Iterable[Layer], where: str = "Settings"
) -> SettingsT:
    return msgspec.convert(resolve_values([kind], layers, where)[0], kind)


def resolve_values(
    kinds: Sequence[type[Struct]], layers: Iterable[Layer], where: str
) -> tuple[dict[str, Any], dict[str, Source]]:
    """Each key's value and source. Later layers win, and every layer's values are checked.

    `where` is the place to blame for a required key that no layer has.
    """
    fields = {key: field for kind in kinds for key, field in parameters_in(kind).items()}
    values: dict[str, Any] = {}
    sources: dict[str, Source] = dict.fromkeys(fields, "default")
    for layer in layers:
        seen: dict[str, str] = {}
        for name, entry in layer.entries.items():
            key = name.strip().lower()
            if key not in fields:
                if entry.value is None and any(known.startswith(f"{key}.") for known in fields):
                    continue  # A section whose lines are all commented out.
                raise _unknown_key(name, entry, fields)
            if key in seen:
                raise InputError(f"{entry.where}: {key} is also set at {seen[key]}. Keep one.")
            seen[key] = entry.where
            values[key], sources[key] = _convert(fields[key], entry), layer.source
    missing = [key for key, each in fields.items() if each.field.required and key not in values]
    if missing:
        raise InputError(f"{where}: No value for {', '.join(missing)}. Add what is missing.")
    each = (parameters_of(msgspec.convert(values, kind)) for kind in kinds)
    return {key: value for own in each for key, value in own.items()}, sources


def parameters_of(settings: Struct) -> dict[str, Any]:
    """The values under their dotted keys, as a spec records them."""
    values: dict[str, Any] = msgspec.to_builtins(settings)
    return values


def as_struct(kind: type) -> type[Struct]:
    if isinstance(kind, type) and issubclass(kind, Struct):
        return kind
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise InputError(f"settings= must be a dataclass or a msgspec Struct, not {kind!r}.")
    hints = get_type_hints(kind, include_extras=True)
    fields = [(f.name, hints[f.name], _default(f)) for f in dataclasses.fields(kind)]
    return msgspec.defstruct(kind.__name__, fields, frozen=True, kw_only=True)


def _default(field: "dataclasses.Field[Any]") -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return msgspec.field(default_factory=field.default_factory)
    return msgspec.field() if field.default is dataclasses.MISSING else field.default


@cache
def parameters_in(kind: type[Struct]) -> dict[str, Parameter]:
    found = {}
    for field in msgspec.structs.fields(kind):
        info, key = _unwrap(inspect.type_info(field.type)), field.encode_name
        kinds = tuple(map(_unwrap, getattr(info, "types", (info,))))
        if custom := next((k.cls for k in kinds if isinstance(k, inspect.CustomType)), None):
            raise InputError(
                f"The setting {key} is a {custom.__name__}, which a record cannot hold. "
                "Make it a number, a bool, a str or a list of those."
            )
        found[key] = Parameter(key=key, field=field, kinds=kinds)
    return found


def _unwrap(info: inspect.Type) -> inspect.Type:
    return info.type if isinstance(info, inspect.Metadata) else info


def _expected(kind: inspect.Type, is_size: bool) -> str:
    if isinstance(kind, inspect.LiteralType):
        return "one of " + ", ".join(map(str, kind.values))
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
        bounds = {
            "from": kind.ge,
            "above": kind.gt,
            "up to" if kind.ge is None else "to": kind.le,
            "below": kind.lt,
            "in steps of": kind.multiple_of,
        }
        words = [f"{word} {bound}" for word, bound in bounds.items() if bound is not None]
        return " ".join(["a size in bytes" if is_size else noun, *words])
    nouns = {inspect.BoolType: "true or false", inspect.NoneType: "null", inspect.StrType: "text"}
    return nouns.get(type(kind), "a list")


def _unknown_key(name: str, entry: Entry, known: Iterable[str]) -> InputError:
    # A key at the wrong depth is a surer guess than one with a similar spelling.
    leaf = name.lower().rpartition(".")[2]
    misplaced = [key for key in known if key.rpartition(".")[2] == leaf]
    if len(misplaced) == 1:
        return InputError(
            f"{entry.where}: Unknown parameter {name[:200]!r}. Did you mean {misplaced[0]}?"
        )
    return unknown("parameter", name[:200], known, entry.where)


def _convert(parameter: Parameter, entry: Entry) -> Any:
    advice = ""
    for kind in parameter.kinds:
        try:
            is_text = entry.text is not None and entry.value is not None
            value = (
                _from_text(kind, entry.text or "", parameter.is_size) if is_text else entry.value
            )
            if not isinstance(value, float) or math.isfinite(value):
                return msgspec.convert(value, parameter.field.type)
        except msgspec.ValidationError:
            continue
        except ValueError as error:
            advice = advice or str(error)
    given = entry.value if entry.text is None else entry.text
    shown = "empty" if given in ("", None) else reprlib.repr(given)
    problem = f"{parameter.key} must be {parameter.expected}, not {shown}"
    raise InputError(f"{entry.where}: {problem}. {advice}".strip())


def _from_text(kind: inspect.Type, text: str, is_size: bool) -> Any:
    word = text.strip().lower()
    match kind:
        case inspect.BoolType():
            return typed.parse_bool(text)
        case inspect.IntType():
            return typed.parse_size_bytes(text) if is_size else typed.parse_int(text)
        case inspect.FloatType():
            return typed.parse_float(text)
        case inspect.LiteralType():
            return next((value for value in kind.values if str(value).lower() == word), text)
        case inspect.NoneType() if word in ("null", "none", "~"):
            return None
    return text
