"""The settings of one case: resolved once, then both run and recorded."""

from enum import StrEnum
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from storebench.errors import InputError
from storebench.inputs.settings import Source as Source

EDITIONS = ("3.0", "2.0")
OWN_EDITION = "storebench-1"
"""The current version of this project's rules, for workloads that the two editions lack."""
DIVISIONS = ("closed", "open")
FOR_LIMITS_KEY = "sizing.for_limits"
"""Only a spec whose data is sized for memory limits, below the rules' minimum, has this."""
NULL_STORAGE = "null://"
BUILT_IN, USER = "storebench", "user"
"""The origins of workloads, besides the packages that ship one."""

SettingsT = TypeVar("SettingsT")


class Role(StrEnum):
    """What a setting does. Annotate its field, as in `files: Annotated[int, Role.SIZE] = 1000`.

    With no role, a field called `seed` is `INCIDENTAL`, `repeats` is `REPEATS`, and others are
    `LOAD`. Runs are compared only if their `DATA`, `SIZE`, `LOAD` and `FILE` settings match.
    """

    DATA = "data"
    """It shapes the data, so `folders.find` refuses data that was made with another value."""
    SIZE = "size"
    """It is like `DATA`, and `--sb-scale` also shrinks it unless `--sb-param` sets it."""
    LOAD = "load"
    """It shapes the load, but not the data."""
    FILE = "file"
    """It names a file or folder that shapes the load. The content counts, and the path does not."""
    REPEATS = "repeats"
    """It only counts repeats, so it may differ from a baseline's."""
    INCIDENTAL = "incidental"
    """It does not change the work, like a seed or a place, so it may differ from a baseline's."""


class SweepPoint(Struct, frozen=True, kw_only=True):
    """Where a case stands in a sweep."""

    id: str
    """The same for all points of the sweep, also when it is resumed."""
    grid: str
    """A digest of all its points' settings, by which it is found again."""
    number: int
    """The point's number, from 1."""
    points: int
    """How many points the sweep has."""
    values: dict[str, Any]
    """The point's value on each axis."""
    texts: dict[str, str]
    """The same values, as the user typed them."""

    def __post_init__(self) -> None:
        if not self.values or self.values.keys() != self.texts.keys():
            raise ValueError("a sweep's values and texts must name the same axes")

    @property
    def label(self) -> str:
        return ", ".join(f"{axis}={text}" for axis, text in self.texts.items())


class Spec(Struct, frozen=True, kw_only=True):
    """The settings of one case."""

    workload: str
    """The workload's name."""
    model: str
    """The name of the preset or model file."""
    ranks: int
    """The number of ranks."""
    accelerator: str | None = None
    scale: float = 1.0
    """The fraction of full size."""
    edition: str = EDITIONS[0]
    """The edition of the rules that applies."""
    division: str | None = None
    """The division that was asked for, if any."""
    system: str = ""
    """The system's name in reports."""
    storage: str = ""
    """The storage's absolute folder or URL.

    It is empty where another tool's record does not say.
    """
    results: str = ""
    """The results folder."""
    direct: bool = False
    """Whether direct I/O is on."""
    shared_client: bool = False
    """Other cases ran on the client at the same time, under pytest-xdist."""
    parameters: dict[str, Any] = {}
    """The value of every setting, under the key that `--sb-param` takes."""
    sources: dict[str, Source] = {}
    """The source of each parameter, and of the fields above under their own names."""
    origin: str = ""
    """Who defined the workload. It is empty, like the fields below, in a record of 0.1.0."""
    version: int = 1
    """The version of the workload's definition."""
    roles: dict[str, Role] = {}
    digests: dict[str, str] = {}
    """The content of each file that a parameter names."""
    sweep: SweepPoint | None = None

    @property
    def definition(self) -> tuple[str, str, int]:
        return self.origin, self.workload, self.version

    @property
    def name(self) -> str:
        """A name that tells this case from the others of its command, such as `small-2ranks`."""
        named = self.accelerator if self.sources.get("accelerator") == "user" else None
        return "-".join(filter(None, (self.model, named, f"{self.ranks}ranks")))

    def settings(self, kind: type[SettingsT]) -> SettingsT:
        """The parameters, as an instance of the settings class `kind`."""
        try:
            return msgspec.convert(self.parameters, kind)
        except msgspec.ValidationError as error:
            name = f"{self.workload} {self.model}"
            raise InputError(f"The settings of {name} are not usable: {error}") from None

    def with_roles(self, *roles: Role) -> dict[str, Any]:
        """The parameters that have one of these roles."""
        return {k: v for k, v in self.parameters.items() if self.roles.get(k, Role.LOAD) in roles}

    @property
    def overrides(self) -> dict[str, Any]:
        """The parameters that the user set by name."""
        return {k: v for k, v in self.parameters.items() if self.sources.get(k) == "user"}

    @property
    def is_trial(self) -> bool:
        is_small = self.scale < 1 or FOR_LIMITS_KEY in self.parameters
        return is_small or self.storage == NULL_STORAGE or self.shared_client
