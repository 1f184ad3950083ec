"""A workload's definition: the one value that all shared code asks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, get_args

from msgspec import NODEFAULT, Struct, structs, to_builtins

from storebench.errors import unknown
from storebench.inputs.names import folder_name
from storebench.inputs.settings import as_struct
from storebench.results.latency_names import with_whole_latencies
from storebench.results.metrics import Metric
from storebench.results.run import Curve, Run, Score
from storebench.results.scoring.attempt import Attempt, Measurement, with_rest_of_latencies
from storebench.results.scoring.generic import block_scores
from storebench.results.spec import USER, Role, Spec
from storebench.rules.on_scores import ScoreRule, rule_of
from storebench.rules.rule import Rule
from storebench.workloads import declarations, searches
from storebench.workloads.draft import Draft, Request, resolve
from storebench.workloads.hooks import Official, Phase, Plan, Search
from storebench.workloads.join import join_phases
from storebench.workloads.metric_file import read_metrics
from storebench.workloads.presets import Presets

P = ParamSpec("P")
Planner = Callable[[Spec, Collection[str]], Plan]
Joiner = Callable[[Sequence[Run]], Iterable[Attempt]]
Aligner = Callable[[Sequence[Spec]], Iterable[Spec]]
Measurer = Callable[[Attempt], Mapping[str, Measurement | float | None]]

PROMISED_ROLES = {"seed": Role.INCIDENTAL, "repeats": Role.REPEATS}
"""For settings that state no role. Release 0.1.0 lets these differ from a baseline's."""


class Workload:
    """Describe a workload. Assign the result to `WORKLOAD` in the test file.

    To give one test another workload, mark it with `pytest.mark.storebench(workload=...)`. A record
    keeps what the hooks and rules concluded, so a later report needs none of your code. Your
    workload keeps its own figures and rules even if a built-in one has the same name.

    Args:
        name: The name in reports, and of the workload's folders.
        version: Raise it when the same settings come to mean other work. Runs of two versions are
            never joined or compared.
        origin: The name of the package that ships the workload, if one does.
        edition: The edition to record, in place of `--sb-edition`.
        settings: A frozen dataclass or msgspec Struct with lower-case fields, or a tuple of them.
            `--sb-param` sets the fields. One that ends in `_bytes` takes values such as `4MiB`.
        roles: The role of each parameter that `draft.record` adds.
        presets: Values of the settings by preset name, or the path of a folder of YAML files.
            `--sb-model` takes a name or a YAML file, and the first preset is the default.
        scaled: The settings that `--sb-scale` multiplies, besides those with `Role.SIZE`. Pass True
            if the tests apply the scale themselves.
        ranks: The default of `--sb-ranks`.
        phases: A `Phase` for each test, by its name without `test_`, in the order that they run.
        metrics: A `Metric` by name, or the path of a `benchmark.yaml`.
        rules: The functions that decide the verdict. Each is made with `rule`, or else takes the
            scores by name and returns True, False, or None where it does not apply. If it reads a
            declared metric that was not reported, the result is INCOMPLETE.
        fit: Completes a case's settings, or raises InputError. Without it, `draft.shrink()` applies
            the scale.
        plan: Works out what a case needs, from its spec and the names of the selected phases.
        join: Groups the workload's runs, which come oldest first, and returns `Attempt.of(runs)`
            for each result. It replaces the joining that `Phase` describes.
        measure: Returns the figure of each declared metric, in place of the usual scores for each
            timed block. It needs `phases`. It is also called on a partial result, so it must allow
            for blocks that have not run. If `measure` or `join` raises, the record is kept and the
            result is INVALID.
        search: What `--sb-find-max` does.
        node_local: Says whether each host may have its own storage at the path, such as a local
            disk. Otherwise all hosts must see the same files.
        numa: Says whether ranks may be placed on NUMA nodes. Return False if one rank does most of
            the work.
    """

    def __init__(
        self,
        name: str,
        *,
        version: int = 1,
        origin: str = USER,
        edition: str | None = None,
        settings: type | tuple[type, ...] | None = None,
        roles: Mapping[str, Role] | None = None,
        presets: Presets | Path | str | Mapping[str, Mapping[str, Any]] | None = None,
        scaled: Iterable[str] | bool = False,
        ranks: int = 2,
        phases: Mapping[str, Phase] | None = None,
        metrics: Mapping[str, Metric] | Path | str | None = None,
        rules: Iterable[Rule | ScoreRule] = (),
        fit: Callable[[Draft], None] | None = None,
        plan: Planner | None = None,
        join: Joiner | None = None,
        measure: Measurer | None = None,
        align: Aligner | None = None,
        search: Search | None = None,
        official: Official | None = None,
        own_folder: bool = True,
        node_local: Callable[[Spec], bool] = lambda spec: False,
        numa: Callable[[Spec], bool] = lambda spec: True,
    ) -> None:
        """Three arguments serve only the built-in suites, and are not promised.

        `align` changes the specs of a sweep's points so that they can share data. `official` is
        the workload's part in MLPerf's files. With `own_folder=False`, ranks see the whole storage
        folder, and `clean` removes only what `folders`, `datasets` and `checkpoints` made.
        """
        self.name, self.version, self.origin = folder_name(name), version, origin
        self.settings = settings if isinstance(settings, tuple) else (settings,) if settings else ()
        presets = presets or {"default": {}}
        self.presets = presets if isinstance(presets, Presets) else Presets(presets)
        scaled = [scaled] if isinstance(scaled, str) else scaled
        self.scaled = scaled if isinstance(scaled, bool) else tuple(scaled)
        self.phases: dict[str, Phase] = declarations.by_name(phases or {}, Phase, "phases=")
        self.official = official or Official()
        self.edition, self.ranks = edition, ranks
        self.own_folder, self.node_local, self.numa = own_folder, node_local, numa
        self.fit, self.plan, self.join, self.measure, self.search = fit, plan, join, measure, search
        self.align = align
        self._roles = declarations.by_name(roles or {}, Role, "roles=")
        self._rules = declarations.rules_of(rules)
        self.metric_sources: list[Mapping[str, Metric] | Path] = [
            Path(metrics)
            if isinstance(metrics, str | Path)
            else declarations.by_name(metrics or {}, Metric, "metrics=")
        ]
        declarations.check(self)

    @cached_property
    def structs(self) -> list[type[Struct]]:
        return [as_struct(kind) for kind in self.settings]

    @cached_property
    def roles(self) -> dict[str, Role]:
        fields = {f.encode_name: f.type for kind in self.structs for f in structs.fields(kind)}
        return {
            key: next(_roles_in(annotation), PROMISED_ROLES.get(key, Role.LOAD))
            for key, annotation in fields.items()
        } | self._roles

    @cached_property
    def defaults(self) -> dict[str, Any]:
        fields = (field for kind in self.structs for field in structs.fields(kind))
        return {f.encode_name: to_builtins(f.default) for f in fields if f.default is not NODEFAULT}

    @property
    def sizes(self) -> tuple[str, ...]:
        """The settings that `--sb-scale` multiplies."""
        named = () if isinstance(self.scaled, bool) else self.scaled
        return tuple(dict.fromkeys([*named, *(k for k, r in self.roles.items() if r is Role.SIZE)]))

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        last = next(reversed(list(self.phases)), None)
        each = (read_metrics(s) if isinstance(s, Path) else s for s in self.metric_sources)
        found = {n: structs.replace(m, phase=m.phase or last) for s in each for n, m in s.items()}
        declarations.check_metrics(found, self.phases)
        return with_whole_latencies(found) if self.measure else found

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(r if isinstance(r, Rule) else rule_of(r, self.metrics) for r in self._rules)

    @property
    def is_rated(self) -> bool:
        return any(not rule.is_evidence for rule in self.rules)

    def phase(self, name: str | None) -> Phase:
        """The declaration of a phase, or the default for a test that has none."""
        return self.phases.get(name or "", Phase())

    def ignored_by(self, name: str, spec: Spec) -> set[str]:
        """The settings in which points of a sweep may differ, and still share a phase's data."""
        phase = self.phase(name)
        if not (phase.once or any(other.after == name for other in self.phases.values())):
            return set()
        # With no role stated, any setting may shape the data.
        if phase.once and (self.sizes or Role.DATA in self.roles.values()):
            return {*phase.ignores, "direct", *spec.with_roles(Role.LOAD, Role.REPEATS)}
        return set(phase.ignores)

    def resolve(self, request: Request) -> Spec:
        """Raises InputError for a request that makes no sense."""
        return resolve(self, request)

    def attempts(self, runs: Sequence[Run]) -> list[Attempt]:
        """Group this workload's runs, which come oldest first, and measure each group."""
        joined = self.join(runs) if self.join else join_phases(runs, self.phases)
        return [self.measured(attempt) for attempt in joined]

    def measured(self, attempt: Attempt) -> Attempt:
        try:
            scores = self._scores(attempt)
        except Exception as error:
            return structs.replace(attempt, fault=crash_of("measure", error))
        for phase in (part.phase for part in attempt.parts):
            unknown_now = {n: Score(score.metric, None) for n, score in phase.reported.items()}
            scores |= unknown_now if phase.status == "failed" else phase.reported
        return structs.replace(attempt, scores=scores)

    def curve(self, attempt: Attempt) -> Curve | None:
        return ((self.search and self.search.curve) or searches.curve)(attempt)

    def point_of(self, probe: Run) -> dict[str, Any]:
        """The figures of one count of ranks in a search, and whether it met the target."""
        attempt = self.measured(Attempt.of([probe]))
        held = self.search and self.search.holds and self.search.holds(attempt)
        leading = {n: v for n, v in attempt.metrics.items() if attempt.scores[n].metric.headline}
        return {"ranks": probe.spec.ranks, **leading, "holds": bool(held)}

    def rules_for(self, attempt: Attempt) -> Sequence[Rule]:
        return self.rules

    def summary(self, run: Run) -> dict[str, Any]:
        if self.official.summary:
            return self.official.summary(run)
        return {"metric": self.measured(Attempt.of([run])).metrics}

    def epoch_stats(self, run: Run, rank: int) -> dict[str, Any]:
        return self.official.epoch_stats(run, rank)

    def _scores(self, attempt: Attempt) -> dict[str, Score]:
        found = {} if self.search and self.search.curve else searches.scores(attempt)
        if self.measure is None:
            return found | block_scores(attempt)
        given, failed = self.measure(attempt), {phase.name for phase in attempt.failures}
        measured = with_rest_of_latencies(
            {n: f if isinstance(f, Measurement) else Measurement(f) for n, f in given.items()}
        )
        for name in dict.fromkeys([*filter(measured.__contains__, self.metrics), *measured]):
            figure = measured[name]
            if metric := figure.metric or self.metrics.get(name):
                figure = Measurement() if metric.better and metric.phase in failed else figure
                found[name] = figure.as_score(metric)
            elif figure.value is not None:
                raise unknown("metric", name, self.metrics)
        return found


def _as_function(kind: Callable[P, Workload]) -> Callable[P, Workload]:
    @wraps(kind, ("__doc__",), ())
    def define_workload(*arguments: P.args, **keywords: P.kwargs) -> Workload:
        return kind(*arguments, **keywords)

    return define_workload


define_workload = _as_function(Workload)


def crash_of(hook: str, error: Exception) -> str:
    return f"the {hook} hook crashed: {type(error).__name__}: {error}"


def _roles_in(annotation: Any) -> Iterator[Role]:
    for inner in get_args(annotation):
        yield from [inner] if isinstance(inner, Role) else _roles_in(inner)
