"""The options' text, checked and turned into values."""

import contextlib
import os
import re
import socket
from collections.abc import Callable, Sequence
from typing import TypeVar

import pytest
from msgspec import Struct

from storebench.errors import InputError, unknown
from storebench.inputs.assignments import parse_assignment
from storebench.inputs.credentials import refuse_credentials
from storebench.inputs.labels import parse_labels
from storebench.inputs.names import yaml_path
from storebench.inputs.text import name_encoding
from storebench.inputs.typed import Number, parse_bool, parse_float, parse_int, positive_option
from storebench.plugins.axes import Axes, count_points, read_axes, refuse_large_grid
from storebench.plugins.options import BARE, BY_NAME, FROM_MLPSTORAGE, Given, all_given
from storebench.plugins.places import continues_query
from storebench.ranks.allocation import allocated_hosts
from storebench.ranks.hosts import check_slots, parse_hosts
from storebench.ranks.launchers import Placement, parse_launcher
from storebench.results.spec import DIVISIONS, EDITIONS
from storebench.storage.backends import normalise_location, refuse_missing_colon

MAX_RANKS = 1 << 20
DEFAULT_TIMEOUT_S = 600.0

Value = TypeVar("Value")


class Choices(Struct, frozen=True, kw_only=True):
    storage: str
    results: str
    models: tuple[str | None, ...]
    traces: tuple[str, ...]
    accelerators: tuple[str | None, ...]
    ranks: tuple[int | None, ...]
    placement: Placement
    scale: float | None
    division: str | None
    edition: str
    parameters: dict[str, str]
    places: dict[str, str]
    """The flag, variable or ini key that gave each parameter, for messages."""
    axes: Axes
    resume: bool
    direct: bool
    runs: int | None
    find_max: bool
    save_trace: bool
    system: str
    labels: dict[str, str]
    timeout_s: float
    baseline: str | None
    against: str | None
    gate: str | None
    """The gate's file, or BARE for a gate without one."""
    allow: tuple[str, ...]
    gate_summary: str | None
    plan: bool
    given: frozenset[str]
    is_from_mlpstorage: bool = False


def read_choices(config: pytest.Config) -> Choices:
    def one(name: str, parse: Callable[[Given], Value], default: Value) -> Value:
        given = last_given(config, name)
        return parse(given) if given else default

    def several(name: str, parse: Callable[[Given], Value]) -> tuple[Value | None, ...]:
        given = last_given(config, name)
        if given is None:
            return (None,)
        parts = [part.strip() for part in given.text.split(",") if part.strip()]
        if not parts:
            raise InputError(f"{given.origin} lists nothing. Give it a value, or leave it out.")
        return tuple(dict.fromkeys(parse(given._replace(text=part)) for part in parts))

    encoding = last_given(config, "encoding")  # First, since other options name files.
    name_encoding(encoding and encoding.text, encoding.origin if encoding else "")
    here = str(config.invocation_params.dir)
    ranks, find_max = several("ranks", _rank_count), one("find_max", _switch, False)
    axes = _axes(config)
    placement = _placement(config, () if find_max else [*axes.get("ranks", {}).values()] or ranks)
    choices = Choices(
        storage=one("storage", _storage, os.path.join(here, "storebench-data")),
        results=results_folder(config),
        models=several("model", _name_or_file),
        traces=tuple(filter(None, several("trace", _path))),
        accelerators=several("accelerator", _name_or_file),
        ranks=ranks if find_max else tuple(count or placement.slots for count in ranks),
        placement=placement,
        scale=one("scale", _scale, None),
        division=one("division", lambda given: _one_of(given, "division", DIVISIONS), None),
        edition=one("edition", _edition, EDITIONS[0]),
        parameters=dict(map(_parameter, _repeated(config, "param"))),
        places={_parameter(each)[0]: each.origin for each in _repeated(config, "param")},
        axes=axes,
        resume=one("resume", _switch, False),
        direct=one("direct", _switch, False),
        runs=one("runs", _runs, None),
        find_max=find_max,
        save_trace=one("save_trace", _switch, False),
        system=one("system", lambda given: given.text, socket.gethostname()),
        labels=parse_labels((given.text, given.origin) for given in _repeated(config, "label")),
        timeout_s=one("timeout", _timeout, DEFAULT_TIMEOUT_S),
        baseline=one("baseline", _path, None),
        against=one("against", _against, None),
        gate=one("gate", _gate, None),
        allow=tuple(filter(None, several("allow", lambda given: given.text))),
        gate_summary=one("gate_summary", _path, None),
        plan=one("plan", _switch, False),
        given=frozenset(name for name in BY_NAME if name != "param" and all_given(config, name)),
        is_from_mlpstorage=config.pluginmanager.has_plugin(FROM_MLPSTORAGE),
    )
    if axes:
        models = (*filter(None, choices.models), *choices.traces) or (None,)
        counts = (None,) if "ranks" in axes else choices.ranks
        refuse_large_grid(count_points(axes, models, choices.accelerators, counts))
    return choices


def results_folder(config: pytest.Config) -> str:
    given = last_given(config, "results")
    if given and "://" in given.text:
        raise InputError(f"{given.origin} must be a folder on this host, not {given.text}.")
    if given:
        _refuse_list(given, "Name one")
    return _path(given) if given else str(config.invocation_params.dir / "storebench-results")


def last_given(config: pytest.Config, name: str) -> Given | None:
    for given in reversed(all_given(config, name)):
        refuse_credentials(given.text, given.origin)
        if not given.text.strip():
            raise InputError(f"{given.origin} is empty. Give it a value, or leave it out.")
        return given._replace(text=given.text.strip())
    return None


def _placement(config: pytest.Config, ranks: Sequence[int | None]) -> Placement:
    if given := last_given(config, "hosts"):
        hosts = parse_hosts(given.text, given.origin, given.folder)
        for count in ranks:
            check_slots(hosts, count, given.origin)
    else:
        hosts = allocated_hosts(os.environ)
    if given := last_given(config, "launcher"):
        return Placement(hosts, *parse_launcher(given.text, given.origin))
    return Placement(hosts)


def _repeated(config: pytest.Config, name: str) -> list[Given]:
    try:
        return all_given(config, name)
    except ValueError as error:
        option = BY_NAME[name]
        raise InputError(f"{option.variable} or {option.key}: {error}. Close the quote.") from None


def _axes(config: pytest.Config) -> Axes:
    """The sweep's axes. They override variables, ini keys and --sb-storage, but no other flag."""
    parsers = {"ranks": _rank_count, "direct": _switch, "storage": _location}
    axes = read_axes(_repeated(config, "sweep"), parsers)
    flags = {
        name: BY_NAME[name].flag for name in ("ranks", "direct") if config.getoption(f"sb_{name}")
    }
    for text in config.getoption("sb_param") or ():
        flags[text.partition("=")[0].strip().lower()] = "--sb-param"
    if key := next(filter(flags.__contains__, axes), None):
        raise InputError(f"--sb-sweep and {flags[key]} both set {key}. Leave one out.")
    return axes


def _path(given: Given) -> str:
    return os.path.abspath(os.path.join(given.folder, os.path.expanduser(given.text)))


def _location(given: Given) -> str:
    refuse_missing_colon(given.text)
    return normalise_location(given.text if ":/" in given.text else _path(given))


def _storage(given: Given) -> str:
    _refuse_list(given, f"To compare several, use --sb-sweep=storage={given.text}")
    return _location(given)


def _against(given: Given) -> str:
    _refuse_list(given, "Name one")
    return _location(given)


def _gate(given: Given) -> str | None:
    """A variable or an ini key cannot be bare, so it takes true or false."""
    if given.text == BARE:
        return BARE
    path = _path(given)
    if re.search(r"\.py$|::|^storebench\.suites\.", given.text) or os.path.isdir(path):
        raise InputError(
            f"{given.origin} takes a YAML file, not {given.text}. "
            "To use it without one, put the tests' path before it."
        )
    with contextlib.suppress(ValueError):
        if not os.path.exists(path):
            return BARE if parse_bool(given.text) else None
    return path


def _refuse_list(given: Given, advice: str) -> None:
    """A comma is part of a name only in a URL's own path or query, or in a folder that exists."""
    head, comma, tail = given.text.rpartition(",")
    if not comma:
        return
    if re.match(r"[\w+.-]+://", given.text):
        path, pieces = given.text.partition("?")[0], given.text.split(",")
        is_list = bool(re.search(r", *([\w+.-]+://|[~./])|^\w+://[^/]*,", path)) or not all(
            continues_query(",".join(pieces[:index]), pieces[index])
            for index in range(path.count(",") + 1, len(pieces))
        )
    else:
        is_list = not os.path.isdir(_path(given._replace(text=f"{head},{tail.partition('/')[0]}")))
    if is_list:
        raise InputError(
            f"{given.origin} takes one place, not the list {given.text}. {advice}. "
            "If that is the name of a folder, make the folder first."
        )


def _name_or_file(given: Given) -> str:
    return _path(given) if yaml_path(given.text) else given.text


def _up_to(most: float, parse: Callable[[str], Number], wanted: str) -> Callable[[Given], Number]:
    return lambda given: positive_option(given.text, given.origin, parse, most, wanted)


_rank_count = _up_to(MAX_RANKS, parse_int, f"a whole number from 1 to {MAX_RANKS}, such as 8")
_runs = _up_to(1000, parse_int, "a whole number from 1 to 1000")
_scale = _up_to(1, parse_float, "a fraction above 0 and at most 1, in few digits, such as 0.001")
_timeout = _up_to(1e7, parse_float, "a number of seconds above 0, such as 600")


def _one_of(given: Given, kind: str, known: Sequence[str]) -> str:
    if given.text.lower() not in known:
        raise unknown(kind, given.text, known, given.origin)
    return given.text.lower()


def _edition(given: Given) -> str:
    text = given.text.lower().removeprefix("v")
    return _one_of(
        given._replace(text=f"{text}.0" if text.isdecimal() else text), "edition", EDITIONS
    )


def _switch(given: Given) -> bool:
    try:
        return parse_bool(given.text)
    except ValueError:
        raise InputError(f"{given.origin} must be true or false, not {given.text!r}.") from None


def _parameter(given: Given) -> tuple[str, str]:
    example = "--sb-param=checkpoint.num_checkpoints_write=3"
    return parse_assignment(given.text, given.origin, example)
