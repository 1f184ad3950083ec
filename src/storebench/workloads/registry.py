"""The one registry: the built-in workloads, those that packages ship, and mlpstorage's own."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from msgspec.structs import replace

from storebench.errors import InputError
from storebench.results.official.unrated import MLPSTORAGE
from storebench.results.run import Run
from storebench.results.spec import BUILT_IN, USER, Source, Spec
from storebench.workloads.saved import SavedWorkload
from storebench.workloads.unrated import UNRATED
from storebench.workloads.workload import PROMISED_ROLES, Workload

ENTRY_POINT_GROUP = "storebench.workloads"

_FIRST = ("checkpointing", "training", "ingestion", "inference", "pipeline", "replay")
"""A record that names no origin is of a built-in workload only if it has one of these names."""
_SAVED = SavedWorkload("saved")


@cache
def built_in_names() -> list[str]:
    """The folders here that have a definition.py, which holds their `WORKLOAD`."""
    return sorted(path.parent.name for path in Path(__file__).parent.glob("*/definition.py"))


def built_in(name: str) -> Workload:
    workload: Workload = resolve_name(f"{__package__}.{name}.definition:WORKLOAD")
    return workload


def installed_names() -> list[str]:
    return [*built_in_names(), *_entry_points()]


def installed(name: str) -> Workload | None:
    return built_in(name) if name in built_in_names() else _packaged(name)


def definition_of(spec: Spec) -> Workload:
    """The definition that a run was made with, or else one that repeats what it saved."""
    origin = _origin(spec)
    if origin == BUILT_IN and spec.workload in built_in_names():
        return built_in(spec.workload)
    if origin == MLPSTORAGE and spec.workload in UNRATED:
        return UNRATED[spec.workload]
    found = None if origin in (BUILT_IN, USER) else _packaged(spec.workload)
    return found if found and (found.origin, found.version) == (origin, spec.version) else _SAVED


def by_definition(runs: Iterable[Run]) -> dict[tuple[str, str, int], list[Run]]:
    """Group the runs, and fill in the origin and roles that older or foreign records lack."""
    groups: dict[tuple[str, str, int], list[Run]] = {}
    for run in runs:
        spec, workload = replace(run.spec, origin=_origin(run.spec)), definition_of(run.spec)
        if run.tool == "storebench" and spec.origin == BUILT_IN:
            spec = _with_later_settings(spec, workload)
        known = PROMISED_ROLES | spec.roles | workload.roles
        spec = replace(spec, roles={key: known[key] for key in spec.parameters if key in known})
        groups.setdefault(spec.definition, []).append(replace(run, spec=spec))
    return groups


def _with_later_settings(spec: Spec, workload: Workload) -> Spec:
    """A new setting's default is what earlier releases did, so their runs stay the same case."""
    later = {key: value for key, value in workload.defaults.items() if key not in spec.parameters}
    sources: dict[str, Source] = dict.fromkeys(later, "default")
    return replace(spec, parameters=spec.parameters | later, sources=spec.sources | sources)


def _origin(spec: Spec) -> str:
    return spec.origin or (BUILT_IN if spec.workload in _FIRST else USER)


@cache
def _entry_points() -> dict[str, str]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def _packaged(name: str) -> Workload | None:
    if (place := _entry_points().get(name)) is None:
        return None
    try:
        workload = resolve_name(place)
        if not isinstance(workload, Workload) or workload.name != name:
            raise TypeError(f"it is not what define_workload({name!r}) returns")
        if workload.origin in (BUILT_IN, USER):
            raise ValueError("it does not give its package's name as origin=")
    except Exception as error:
        raise InputError(
            f"The workload {name} ({place}) cannot be loaded: {type(error).__name__}: {error}. "
            "Repair or remove the package that provides it."
        ) from error
    return workload
