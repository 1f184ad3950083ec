"""This project's own edition of the rules, for the workloads that MLCommons has none for."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import msgspec

from storebench.results.machines import has_memory_limit, usable_memory
from storebench.results.modes import block_of
from storebench.results.run import JobWindow
from storebench.results.scoring.attempt import Attempt
from storebench.results.scoring.measures import known
from storebench.rules import placement
from storebench.rules.clients import caching_hosts, doubt_of_limits, source_of
from storebench.rules.mounts import how_to_sync
from storebench.rules.rule import Finding, Rule, checked, failed, passed, rule, unchecked
from storebench.units import count_of, format_size


class ProjectLimits(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    models: list[str]
    closed_keys: list[str]
    """What CLOSED may tune. Any other change is OPEN at best."""
    fixed_keys: list[str] = []
    """What not even OPEN may change."""
    figures: dict[str, float] = {}
    """The workload's own minimums and targets, by name."""


LimitsOf = Callable[[Attempt], ProjectLimits]


def limits_in(folder: Path) -> LimitsOf:
    """The folder holds a YAML file for each edition."""

    @cache
    def read(edition: str) -> ProjectLimits:
        return msgspec.yaml.decode((folder / f"{edition}.yaml").read_bytes(), type=ProjectLimits)

    return lambda attempt: read(attempt.spec.edition)


def project_rules(limits_of: LimitsOf, *rules: Rule) -> tuple[Rule, ...]:
    """A workload's rules, among those that all have."""
    return (_full_size, _model(limits_of), _parameters(limits_of), verified, *rules, _filesystems)


_full_size = msgspec.structs.replace(
    placement.full_size, reason="Small data fits in caches, and short runs hide slowdowns."
)
_filesystems = rule(
    "filesystems", before_io=True, reason="Saving results must not load the storage under test."
)(placement.separate_filesystems)


def _model(limits_of: LimitsOf) -> Rule:
    @rule("model", before_io=True, reason="Results compare only when the work is the same.")
    def check(attempt: Attempt) -> Finding:
        """CLOSED uses one of the presets."""
        spec, presets = attempt.spec, limits_of(attempt).models
        if spec.model in presets and "file" not in spec.sources.values():
            return passed(spec.model)
        return failed(f"{spec.model} is not a rated preset", f"Use {', '.join(presets)}.", "OPEN")

    return check


def _parameters(limits_of: LimitsOf) -> Rule:
    @rule(
        "parameters",
        before_io=True,
        reason="You may tune the client, but you may not make the work easier.",
    )
    def check(attempt: Attempt) -> Finding:
        """CLOSED changes only the tuning parameters, and OPEN none of the fixed ones."""
        limits = limits_of(attempt)
        changed = sorted({key for run in attempt.runs for key in run.spec.overrides})
        if fixed := [key for key in changed if key in limits.fixed_keys]:
            return failed(f"{', '.join(fixed)} may not be set", "Leave it out of --sb-param.")
        if others := [key for key in changed if key not in limits.closed_keys]:
            advice = "Leave it out of --sb-param, or use --sb-division=open."
            return failed(f"CLOSED may not set {', '.join(others)}", advice, "OPEN")
        return passed(f"tuned: {', '.join(changed)}" if changed else "none was changed")

    return check


@rule("verified", essential=True, reason="A read rate counts only if the data was right.")
def verified(attempt: Attempt) -> Finding:
    """Every byte that was read was compared with what was written."""
    reads = [window for window in attempt.windows() if window.read_bytes]
    if not reads:
        return unchecked("nothing was read")
    read_bytes = sum(known(window.read_bytes for window in reads))
    verified_bytes = sum(known(window.verified_bytes for window in reads))
    message = f"{format_size(verified_bytes)} of {format_size(read_bytes)}"
    return checked(
        verified_bytes >= read_bytes, message, "Verify all of it, on real storage.", "OPEN"
    )


def _named(attempt: Attempt, names: Sequence[str]) -> list[JobWindow]:
    return [window for window in attempt.windows() if block_of(window) in names]


def durable(files_written: Callable[[JobWindow], float], *names: str) -> Rule:
    """`files_written` counts the files of a window that must have been synced."""

    @rule(
        "durable",
        essential=True,
        is_telling=True,
        reason="Otherwise the write would measure only a copy into memory.",
    )
    def check(attempt: Attempt) -> Finding | None:
        """Each file that must survive a crash is synced as part of its timed write."""
        if not (windows := _named(attempt, names)):
            return None
        if any(window.written_bytes and not files_written(window) for window in windows):
            return unchecked("the records do not say how many files were written")
        made = round(sum(map(files_written, windows)))
        syncs = sum(window.requests.get("fsync", 0) for window in windows)
        message = f"{count_of(syncs, 'fsync')} for {count_of(made, 'file')}"
        advice = how_to_sync(attempt, "Leave fsync on.")
        return checked(syncs >= made, message, advice)

    return check


def cold_reads(*names: str) -> Rule:
    @rule("cold-reads", essential=True, reason="A cached read measures the client's memory.")
    def check(attempt: Attempt) -> Finding | None:
        """No scored read came from the client's cache."""
        windows = list(_named(attempt, names))
        caches = [window.cache for window in windows if window.cache]
        is_mapped = any("map" in window.requests for window in windows)
        direct = "Use --sb-direct" + " without mmap" * is_mapped
        if cached := [cache for cache in caches if cache.state == "cached"]:
            return failed(f"cached: {cached[0].reason}", f"{direct}, or other storage.")
        if unknown := [cache for cache in caches if cache.state == "unknown"]:
            return unchecked(unknown[0].reason, f"{direct}, which bypasses the cache.")
        return passed("the reads were cold") if caches else None

    return check


def larger_than_memory(
    limits_of: LimitsOf, what: str, size_bytes: Callable[[Attempt], float | None]
) -> Rule:
    """`size_bytes` gives the measured size, or the planned one when nothing has run."""

    @rule("data-size", before_io=True, reason="Smaller data could be served from a cache.")
    def check(attempt: Attempt) -> Finding | None:
        if (found_bytes := size_bytes(attempt)) is None:
            return None
        hosts = caching_hosts(attempt)
        memory = known(usable_memory(hosts))
        if not memory:
            return unchecked("the records lack the hosts' memory")
        multiple = limits_of(attempt).figures["memory_multiple"]
        message = (
            f"{what}: {format_size(found_bytes)}, against {multiple:g} x "
            f"{format_size(sum(memory))} of {source_of(attempt.lead.hosts)} client memory"
        )
        if has_memory_limit(attempt.lead.hosts):
            doubt = doubt_of_limits(attempt)
            message += f"; its limit does not count, as {doubt}" if doubt else ", under its limit"
        advice = "Use more data, or hosts with less memory."
        return checked(found_bytes >= multiple * sum(memory), message, advice)

    summary = (
        f"The size of {what} is at least `memory_multiple` times the clients' memory. A memory "
        "limit counts in its place if it bounds the storage's cache and no read was cached."
    )
    return msgspec.structs.replace(check, summary=summary)


def repeated(limits_of: LimitsOf, name: str) -> Rule:
    """The limit is the figure `<name>_repeats`."""

    @rule(f"{name}-count", essential=True, reason="One sample cannot show how steady a figure is.")
    def check(attempt: Attempt) -> Finding | None:
        if not (found := len(_named(attempt, [name]))):
            return None
        wanted = limits_of(attempt).figures[f"{name}_repeats"]
        message = f"{found} of {wanted:g} finished"
        return checked(found >= wanted, message, "Run all the repeats.")

    summary = f"The timed `{name}` finished at least `{name}_repeats` times."
    return msgspec.structs.replace(check, summary=summary)
