"""The one resolver: from what the user asked for to the spec that runs and is recorded."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, final

import msgspec
from msgspec import Struct

from storebench.errors import InputError, unknown
from storebench.inputs.settings import Layer, Source, resolve_values, value_layer
from storebench.inputs.tree import names_below
from storebench.inputs.yaml_file import Entry
from storebench.results.records import Host
from storebench.results.spec import EDITIONS, NULL_STORAGE, Role, SettingsT, Spec
from storebench.storage.backends import is_object_store
from storebench.units import GIB, format_size, plain

if TYPE_CHECKING:
    from storebench.workloads.workload import Workload

MAX_RANKS = 1 << 17
MAX_BUFFER_BYTES = 4 * GIB

_OPTIONS = {
    "checkpoint.checkpoint_folder": "--sb-storage=FOLDER",
    "storage.storage_root": "--sb-storage=FOLDER",
    "storage.storage_type": "--sb-storage=URL",
    "output.folder": "--sb-results=FOLDER",
    "model.name": "--sb-model=NAME",
    "checkpoint.odirect": "--sb-direct",
}
PASSED_ON = ("division", "system", "storage", "results", "direct")
"""The options that go into the spec as the user gave them."""
_CHOSEN = ("model", "ranks", "accelerator", "scale", "edition", *PASSED_ON, "shared_client")


class Request(Struct, frozen=True, kw_only=True):
    """One case as the user asked for it. None leaves the choice to the workload."""

    model: str | None = None
    accelerator: str | None = None
    ranks: int | None = None
    """The number of ranks that the user asked for, or None."""
    scale: float | None = None
    edition: str = EDITIONS[0]
    division: str | None = None
    system: str = ""
    storage: str = ""
    results: str = ""
    direct: bool = False
    hosts: tuple[Host, ...] = ()
    """The client hosts as measured, for sizing."""
    for_limits: bool = False
    """Whether training's dataset is sized for the hosts' memory limits, not their whole memory."""
    parameters: dict[str, str] = {}
    """The text of each `--sb-param`, by key."""
    places: dict[str, str] = {}
    """Where a parameter was written, if that is not on the command line."""
    given: frozenset[str] = frozenset()
    """The options that the user set, by names such as `scale`, `direct` and `find_max`."""

    @classmethod
    def beside(cls, spec: Spec, **changes: Any) -> "Request":
        """A request for another workload, on that case's ranks, scale and storage."""
        same = {name: getattr(spec, name) for name in PASSED_ON if name != "division"}
        is_chosen = spec.sources.get("scale") in ("user", "derived")
        scale = spec.scale if is_chosen or spec.division else None
        return cls(ranks=spec.ranks, scale=scale, **same, **changes)


@final
class Draft:
    """A case's settings while a workload's `fit` hook completes and checks them."""

    def __init__(self, workload: "Workload", request: Request) -> None:
        self.request: Request = request
        """What the user asked for."""
        self.model = workload.presets.find(request.model)
        self.name: str = self.model.name
        """The model's name, as it is recorded."""
        self.ranks: int = request.ranks or workload.ranks
        """The number of ranks, which the hook may change."""
        self.scale: float | None = request.scale or (1.0 if request.division else None)
        """The scale, which the hook may change. If it stays None, the case runs at full size."""
        self.accelerator: str | None = None
        typed = {
            key: Entry(text, request.places.get(key, "--sb-param"), text)
            for key, text in request.parameters.items()
        }
        self.layers: list[Layer] = [self.model.layer, Layer("user", typed)]
        """The sources of settings. A later one overrides an earlier one."""
        self._workload = workload
        self._further: dict[str, tuple[Any, Source]] = {}

    @property
    def spec(self) -> Spec:
        """The case with the changes that were made so far."""
        request, workload = self.request, self._workload
        try:
            values, sources = resolve_values(workload.structs, self.layers, self.model.where)
        except msgspec.ValidationError as error:
            raise InputError(f"The settings of {workload.name} are not usable: {error}") from None
        chosen: dict[str, Source] = {
            name: "user" if name in request.given else "default" for name in _CHOSEN
        }
        values |= {key: value for key, (value, _) in self._further.items()}
        return Spec(
            workload=workload.name,
            model=self.name,
            ranks=self.ranks,
            accelerator=self.accelerator,
            scale=float(self.scale or 1),
            edition=workload.edition or request.edition,
            **{name: getattr(request, name) for name in PASSED_ON},
            parameters=values,
            sources=chosen | sources | {key: source for key, (_, source) in self._further.items()},
            origin=workload.origin,
            version=workload.version,
            roles={key: workload.roles.get(key, Role.LOAD) for key in values},
        )

    def settings(self, kind: type[SettingsT]) -> SettingsT:
        """The parameters so far, as an instance of the settings class `kind`."""
        return self.spec.settings(kind)

    def derive(self, values: Mapping[str, Any], cause: str = "--sb-scale") -> None:
        """Change settings to these `values`. An error about one of them names `cause`."""
        sources = self.spec.sources
        for key, value in values.items():
            source: Source = "user" if sources.get(key) == "user" else "derived"
            self.layers.append(value_layer(source, {key: value}, cause))

    def record(self, values: Mapping[str, Any], source: Source = "derived") -> None:
        """Record further `values` among the parameters, such as a size that was worked out.

        Their roles go in `define_workload(roles=)`.
        """
        plain = msgspec.to_builtins(dict(values), enc_hook=str)
        self._further |= {key: (value, source) for key, value in plain.items()}

    def use_direct_io(self) -> None:
        """Turn on direct I/O, as `--sb-direct` does.

        Do not call it if `direct` is in `request.given`, because the user may have turned it off.
        """
        self.request = msgspec.structs.replace(self.request, direct=True)

    def shrink(self) -> None:
        """Multiply the size settings by the scale, except those that the user set."""
        spec, keys, shrunk = self.spec, self._workload.sizes, {}
        if spec.scale == 1 or not keys:
            return
        numbers = [key for key, value in spec.parameters.items() if type(value) in (int, float)]
        for key in keys:
            if key not in numbers:
                raise unknown("numeric parameter", key, numbers, "scaled=")
            if key not in spec.overrides:
                value = spec.parameters[key]
                whole = max(round(value * spec.scale), min(value, 1))
                shrunk[key] = whole if isinstance(value, int) else value * spec.scale
        if not shrunk:
            raise InputError(
                f"--sb-scale would change nothing, since --sb-param sets {', '.join(keys)}. "
                "Leave one of them out."
            )
        self.derive(shrunk)


def resolve(workload: "Workload", request: Request) -> Spec:
    _refuse_unusable(workload, request)
    _check_options(request)
    draft = Draft(workload, request)
    (workload.fit or Draft.shrink)(draft)
    _check_options(draft.request)  # A setting may have chosen other storage.
    spec = draft.spec
    if spec.direct and is_object_store(spec.storage):  # Refused before the storage is locked.
        raise InputError(
            f"Direct I/O bypasses the page cache, which {spec.storage} never uses. "
            "Leave out --sb-direct, or the parameter that stands for it."
        )
    for kind in workload.settings:
        spec.settings(kind)  # Runs a dataclass's own checks.
    files = {key: _digest(key, path) for key, path in spec.with_roles(Role.FILE).items() if path}
    return msgspec.structs.replace(spec, digests=files)


def check_buffers(size_bytes: int, keys: str) -> None:
    if size_bytes > MAX_BUFFER_BYTES:
        raise InputError(
            f"The threads would need {format_size(size_bytes)} of buffers in each rank, and the "
            f"limit is {format_size(MAX_BUFFER_BYTES)}. Lower {keys}."
        )


def _refuse_unusable(workload: "Workload", request: Request) -> None:
    is_preset = request.model is None or workload.presets.named(request.model)
    scales = workload.fit or workload.scaled or workload.sizes
    unusable = {
        "--sb-model": not (is_preset or workload.settings),
        "--sb-accelerator": request.accelerator and not workload.fit,
        "--sb-division": request.division and not workload.is_rated,
        "--sb-param": request.parameters and not workload.settings,
        "--sb-scale": request.scale not in (None, 1) and not scales,
    }
    for option, value in unusable.items():
        if value:
            raise InputError(f"The workload {workload.name} takes no {option}. Leave it out.")
    options = {k: v for k, v in _OPTIONS.items() if k not in workload.roles}
    for key in request.parameters:
        if better := {**options, **workload.official.replaced}.get(key.strip().lower()):
            where = request.places.get(key, "--sb-param")
            raise InputError(f"{where}: {key} is an option in storebench. Use {better}.")


def _check_options(request: Request) -> None:
    if request.ranks is not None and not 1 <= request.ranks <= MAX_RANKS:
        raise InputError(f"--sb-ranks must be from 1 to {MAX_RANKS}, not {request.ranks}.")
    if request.scale is not None and not 0 < request.scale <= 1:
        raise InputError(
            f"--sb-scale must be above 0 and at most 1, not {request.scale}. "
            "It is the fraction of full size, such as 0.001."
        )
    if request.division is None:
        return
    division = f"--sb-division={request.division}"
    if request.scale is not None and request.scale < 1:
        raise InputError(
            f"{division} runs at full size, not at --sb-scale={plain(request.scale)}. "
            "Leave one out."
        )
    if request.storage == NULL_STORAGE:
        raise InputError(
            f"{division} needs real storage, and {NULL_STORAGE} does no I/O. "
            "Name a folder with --sb-storage, or leave out the division."
        )


def _digest(key: str, name: str) -> str:
    """A digest of a file's content, or of the names and contents of a folder's files."""
    top, digest = Path(name).expanduser(), hashlib.sha256()
    try:
        for path in sorted(map(top.joinpath, names_below(str(top)))) if top.is_dir() else [top]:
            digest.update(os.fsencode(path.relative_to(top)))
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise InputError(
            f"{key}: {error.filename} cannot be read: {error.strerror}. "
            "Name a file or folder that this host can read."
        ) from None
    return f"content {digest.hexdigest()[:16]}"
