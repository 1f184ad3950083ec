"""The keys of DLIO's workload files that storebench ignores, and how a run reports them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from storebench.inputs.typed import parse_bool, parse_float
from storebench.inputs.yaml_file import Entry
from storebench.results import departures
from storebench.workloads.draft import Draft

Departures = dict[str, str]
"""By key of the file, what storebench does in its place."""


class Ignored(Struct, frozen=True):
    keys: str
    """A regular expression for the keys."""
    instead: str = ""
    """What storebench does. Empty where the keys have no effect on the I/O."""
    idle: tuple[object, ...] = ()
    """The values that ask for no more than storebench does anyway."""


_IN_ANY_SUITE = (
    Ignored(
        r"storage\.storage_type", "--sb-storage names the storage", ("local_fs", "parallel_fs")
    ),
    Ignored(
        r"checkpoint\.checkpoint_mechanism(_classname)?",
        "storebench writes the checkpoints itself",
        ("none", "pt_save", "tf_save"),
    ),
    Ignored(r"checkpoint\.randomize_tensor", "checkpoints never compress", (True,)),
    Ignored(
        r"(output|profiling|storage|evaluation|hydra|generator|storebench)(\..*)?"
        r"|logging(\.verbosity)?|model\.type"
        r"|checkpoint\.(checkpoint_folder|checkpoint_daos_(pool|cont)|rank_sync|ksm(\..*)?)"
    ),
)


def set_aside(
    entries: Mapping[str, Entry], ignored: Sequence[Ignored]
) -> tuple[dict[str, Entry], Departures]:
    """Split entries into settings and departures. The first pattern that fits a key decides."""
    kinds, kept, found = (*ignored, *_IN_ANY_SUITE), {}, {}
    for key, entry in entries.items():
        kind = next((kind for kind in kinds if re.fullmatch(kind.keys, key)), None)
        if kind is None:
            kept[key] = entry
        elif kind.instead and word_of(entry) not in (None, [], *kind.idle):
            found[key] = kind.instead
    return kept, found


def add_defaults(entries: dict[str, Entry], values: Mapping[str, object], where: str) -> Departures:
    """Add DLIO's default for each key that storebench requires and the file lacks."""
    missing = {key: value for key, value in values.items() if key not in entries}
    entries |= {key: Entry(value, where) for key, value in missing.items()}
    return {key: f"not set, so DLIO's default of {value}" for key, value in missing.items()}


def word_of(entry: Entry | None) -> object:
    """An entry's value, with text read as a number or a boolean, or else put in lower case."""
    value = entry.value if entry else None
    if not isinstance(value, str):
        return value
    for parse in (parse_float, parse_bool):
        with suppress(ValueError):
            return parse(value)
    return value.strip().lower()


def record_departures(draft: Draft, found: Departures) -> None:
    """Record the keys that storebench did not follow, unless the user set them.

    Their values are left out, because a file may hold credentials.
    """
    typed, by_cause = draft.spec.overrides if found else {}, dict[str, list[str]]()
    for key, instead in found.items():
        if key not in typed:
            by_cause.setdefault(instead, []).append(key)
    if by_cause:
        parts = (f"{', '.join(keys)} ({instead})" for instead, keys in by_cause.items())
        draft.record({departures.KEY: "; ".join(parts)})
