"""What the plugin needs to know of a workload before it runs."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from storebench.errors import InputError
from storebench.inputs.settings import SettingsT
from storebench.results.metrics import Metric
from storebench.results.records import Host
from storebench.results.spec import EDITIONS, Source, Spec
from storebench.units import MIB

RANK_BASE_BYTES = 64 * MIB
"""An allowance for the interpreter, MPI, numpy and the payload's pool."""

OwnRule = Callable[[Mapping[str, float]], bool | None]
"""Whether a run's scores are acceptable; None where the rule does not apply."""


class Request(Struct, frozen=True, kw_only=True):
    """One case as the user asked for it. None leaves the choice to the workload."""

    workload: str
    model: str | None = None
    accelerator: str | None = None
    ranks: int | None = None
    scale: float | None = None
    edition: str = EDITIONS[0]
    division: str | None = None
    system: str = ""
    storage: str = ""
    results: str = ""
    direct: bool = False
    hosts: tuple[Host, ...] = ()
    """The client hosts as measured, for sizing."""
    parameters: dict[str, str] = {}
    """The text of each `--sb-param`, by key."""
    given: frozenset[str] = frozenset()
    """The fields above that the user set."""

    def spec(
        self,
        *,
        model: str,
        ranks: int,
        scale: float,
        accelerator: str | None,
        parameters: dict[str, Any],
        sources: dict[str, Source],
    ) -> Spec:
        """Complete the request with the workload's choices."""
        options = [f for f in Spec.__struct_fields__ if f not in ("parameters", "sources")]
        origins: dict[str, Source] = {
            name: "user" if name in self.given else "default" for name in options[1:]
        }
        return Spec(
            workload=self.workload,
            model=model,
            ranks=ranks,
            accelerator=accelerator,
            scale=scale,
            edition=self.edition,
            division=self.division,
            system=self.system,
            storage=self.storage,
            results=self.results,
            direct=self.direct,
            parameters=parameters,
            sources=origins | sources,
        )


class Plan(Struct, frozen=True, kw_only=True):
    """What a case will need, worked out with no I/O."""

    storage_bytes: int
    files: int
    memory_per_rank_bytes: int
    details: dict[str, str] = {}
    """Further lines for `--sb-plan`, by label."""


class Workload(Struct, frozen=True, kw_only=True):
    name: str
    resolve: Callable[[Request], Spec]
    """Raises InputError for a request that makes no sense."""
    plan: Callable[[Spec, Collection[str]], Plan] | None = None
    """What the selected phases write or read."""
    skips: Callable[[Spec, str], str | None] = lambda spec, phase: None
    """Why the settings leave a phase out, if they do."""
    needs: Callable[[Spec, str], dict[str, str]] = lambda spec, phase: {}
    """What a phase needs of the things that a mount may lack, each with its reason."""
    commands: dict[str, str] = {}
    """The folder that a phase's runs go in, where phases have run folders of their own."""
    once: tuple[str, ...] = ()
    """The phases that prepare data, and so are not repeated by `--sb-runs`."""
    division_runs: int = 1
    """How many runs a division's rules ask for."""
    searched: str | None = None
    """The phase that `--sb-find-max` repeats under rising load."""
    probe: Callable[[Spec, int], Spec] | None = None
    """The settings for one count of ranks in that search, given those for its upper limit."""
    traces: tuple[str, ...] = ()
    """The default cases of a workload that takes its models from `--sb-trace`."""
    owns_folder: bool = False
    """Whether its tests work in a folder of its own, where they may make any file."""
    metrics: dict[str, Metric] = {}
    """What its tests may give to `ranks.report`."""
    metrics_file: str | None = None
    """A `benchmark.yaml` that declares more of them."""
    rules: tuple[OwnRule, ...] = ()


def recorded_settings(spec: Spec, kind: type[SettingsT]) -> SettingsT:
    try:
        return msgspec.convert(spec.parameters, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"The recorded settings of {spec.model} are not usable: {error}."
        ) from None
