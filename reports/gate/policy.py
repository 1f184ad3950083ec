"""The gate file: tolerances, floors, ceilings and the outcomes that may pass."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from storebench.errors import InputError, unknown
from storebench.inputs.yaml_file import Entry, read_flat_yaml
from storebench.reports.gate.checks import OUTCOMES, PASSING, GateOutcome
from storebench.units import plain
from storebench.workloads.registry import installed, installed_names
from storebench.workloads.workload import Workload

_NUMBER = re.compile(
    r"(\+?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:e[+-]?[0-9]{1,2})?)\s*(.*)"
)
_METRIC_KEYS = ("tolerance", "floor", "ceiling")


class Bounds(Struct, frozen=True, kw_only=True):
    where: str
    tolerance: float | None = None
    floor: float | None = None
    ceiling: float | None = None

    @property
    def fixed(self) -> bool:
        return self.floor is not None or self.ceiling is not None


class Policy(Struct, frozen=True, kw_only=True):
    tolerance: float = 0.1
    tolerances: dict[str, float] = {}
    """By workload."""
    limits: dict[str, dict[str, Bounds]] = {}
    """By workload, then by metric."""
    allowed: frozenset[str] = frozenset()

    def tolerance_of(self, workload: str, metric: str) -> float:
        own = self.limits.get(workload, {}).get(metric)
        if own and own.tolerance is not None:
            return own.tolerance
        return self.tolerances.get(workload, self.tolerance)

    def fails(self, outcome: GateOutcome) -> bool:
        return outcome not in PASSING and outcome not in self.allowed


ONLY_COMPARES = Policy(allowed=frozenset(OUTCOMES))


def read_policy(
    path: Path | None,
    allowed: Iterable[str] = (),
    in_use: Mapping[str, Workload] = {},
    *,
    are_all: bool = False,
) -> Policy:
    """Read the gate file at `path`, and add the `allowed` outcomes to its own.

    Unless `are_all` is set, the file may name a workload that is not installed or in use, since
    one file can serve several commands. A name that looks like a typing slip is always refused.
    """
    outcomes = _outcomes(allowed, "")
    default = Policy().tolerance
    tolerances: dict[str, float] = {}
    limits: dict[str, dict[str, Bounds]] = {}
    for key, entry in (read_flat_yaml(path) if path else {}).items():
        match key.split("."):
            case ["tolerance"]:
                default = _tolerance(entry)
            case ["allow"]:
                names = entry.value if isinstance(entry.value, list) else [entry.value or ""]
                outcomes |= _outcomes(map(str, names), entry.where)
            case ["workloads", workload, "tolerance"]:
                _check_workload(workload, in_use, are_all, entry.where)
                tolerances[workload] = _tolerance(entry)
            case ["workloads", workload, "metrics", *name, field] if name:
                _check_workload(workload, in_use, are_all, entry.where)
                metric, known = ".".join(name), limits.setdefault(workload, {})
                so_far = known.get(metric, Bounds(where=entry.where))
                known[metric] = _with_limit(
                    so_far, in_use.get(workload) or installed(workload), metric, field, entry
                )
            case parts:
                raise _misplaced(parts, entry.where)
    return Policy(tolerance=default, tolerances=tolerances, limits=limits, allowed=outcomes)


def _outcomes(texts: Iterable[str], where: str) -> frozenset[str]:
    names = [n.strip().lower().replace("_", "-") for text in texts for n in text.split(",")]
    for name in filter(None, names):
        if name not in OUTCOMES:
            raise unknown("outcome", name, set(OUTCOMES) - set(PASSING), where)
    return frozenset(filter(None, names))


def _check_workload(name: str, in_use: Iterable[str], are_all: bool, where: str) -> None:
    known = {*installed_names(), *in_use}
    if name not in known and (
        are_all or difflib.get_close_matches(name.lower(), known, cutoff=0.8)
    ):
        raise unknown("workload", name, known, where)


def _misplaced(parts: list[str], where: str) -> InputError:
    if parts[0] not in ("tolerance", "allow", "workloads"):
        return unknown("key", parts[0], ("tolerance", "allow", "workloads"), where)
    if len(parts) > 2 and parts[2] not in ("tolerance", "metrics"):
        return unknown("key", parts[2], ("tolerance", "metrics"), where)
    return InputError(
        f"{where}: {'.'.join(parts)} is incomplete or misplaced. A metric's limits go under "
        "workloads, NAME, metrics, as in `read_gib_per_s: {tolerance: 5%, floor: 2}`."
    )


def _with_limit(
    limits: Bounds, workload: Workload | None, name: str, field: str, entry: Entry
) -> Bounds:
    if field not in _METRIC_KEYS:
        raise unknown("key", field, _METRIC_KEYS, entry.where)
    unit = None
    if workload and workload.measure:  # Only then are all of its metrics declared.
        metrics = workload.metrics
        if name not in metrics:
            raise unknown(f"{workload.name} metric", name, metrics, entry.where)
        if field == "tolerance" and not metrics[name].better:
            raise InputError(
                f"{entry.where}: {name} takes no tolerance, since neither a higher nor a lower "
                "value is worse. Give it a floor or a ceiling."
            )
        unit = metrics[name].unit
    value = _tolerance(entry) if field == "tolerance" else _bound(entry, unit)
    limits = replace(limits, **{field: value})
    if limits.floor is not None and limits.ceiling is not None and limits.floor > limits.ceiling:
        raise InputError(f"{entry.where}: The floor of {name} is above its ceiling. Swap them.")
    return limits


def _number(entry: Entry, units: Iterable[str], example: str) -> tuple[float, str]:
    found = _NUMBER.fullmatch((entry.text or "").strip().replace("E", "e"))
    if not found or found[2] not in ("", *units):
        typed = entry.value if entry.text is None else entry.text
        raise InputError(f"{entry.where}: {str(typed)[:40]!r} cannot be read. Write {example}.")
    return float(found[1]), found[2]


def _tolerance(entry: Entry) -> float:
    value, unit = _number(entry, ["%"], "how much worse it may get, such as 10% or 7.5%")
    if not unit and value >= 1:
        raise InputError(
            f"{entry.where}: A tolerance of {plain(value)} is ambiguous. "
            f"Write {plain(value)}% or {plain(value * 100)}%."
        )
    return value / 100 if unit else value


def _bound(entry: Entry, unit: str | None) -> float:
    example = f"a number in {unit or 'the unit of the metric'}, such as 2.5"
    value, typed = _number(entry, [unit or ""], example)
    if unit == "%" and not typed and 0 < value <= 1:
        raise InputError(
            f"{entry.where}: {plain(value)} is ambiguous for a percentage. "
            f"Write {plain(value * 100)}% or {plain(value)}%."
        )
    return value
