"""Where the ranks of several runs spent their time, on average and for an equal amount of work."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from msgspec import Struct

from storebench.reports.gate.estimate import TRIM
from storebench.reports.gate.observations import Observation
from storebench.results import spending
from storebench.results.client_limit import core_wait, others_share, rival
from storebench.results.rank_records import Block, read_blocks
from storebench.results.records import Host, Window
from storebench.results.run import Run

MOST_RECORDS = 4096
"""How many ranks' records are read for each side, from its newest runs. One run always is."""
_TAIL = re.compile(r"(^|_)(p9\d+|max)(_|$)")


class Spend(Struct, frozen=True, kw_only=True):
    """One rank's time in a timed block, or the mean of several."""

    own_s: float
    parts_s: dict[str, float]
    """They add up to `own_s`."""
    calls: dict[str, float]
    busy_s: dict[str, float]
    """The calls' own times, which may overlap."""
    cpu_s: float
    wait_s: float | None
    """The wait for a core. Like `cpu_s`, it is summed over threads."""
    threads: float

    @property
    def named_s(self) -> float:
        return self.own_s - self.parts_s[spending.OTHER]

    @property
    def off_cpu_s(self) -> float:
        return self.own_s - (self.cpu_s + (self.wait_s or 0)) / self.threads


class Profile(Struct, frozen=True, kw_only=True):
    blocks: list[dict[int, Spend]]
    """Every block, to show the noise. The means leave out the fastest and the slowest fifth."""
    slowest: list[Spend]
    """The slowest rank of each block."""
    typical: Spend
    """The mean of those."""
    slowest_ranks: list[int]
    by_rank: dict[int, Spend]
    hosts: tuple[Host, ...]
    filesystem: str | None
    rival: str | None
    """What took the slowest ranks' cores, if something did."""
    others_share: float
    device_share: float | None
    """Of the bytes read, how many came from a block device."""
    is_cached: bool
    is_cold: bool


def profiles(
    fast: Sequence[Observation], slow: Sequence[Observation], metric: str
) -> dict[str, tuple[Profile, Profile]]:
    """By the name of each timed block that both sides have, and that the metric may stem from."""
    one, other = _by_name(fast), _by_name(slow)
    names = _related([name for name in one if name in other], metric)
    trim = 0 if _TAIL.search(metric) else TRIM  # A tail latency comes from the slowest blocks.
    found = {}
    for name in names:
        usual = _usual_work([*one[name], *other[name]])
        found[name] = (
            _profile(one[name], fast[-1].run, usual, trim),
            _profile(other[name], slow[-1].run, usual, trim),
        )
    return found


def _by_name(runs: Sequence[Observation]) -> dict[str, list[Block]]:
    """Like the estimate, it leaves out a run's first block if that can be spared."""
    found: dict[str, list[Block]] = {}
    for seen in runs[-max(MOST_RECORDS // runs[-1].spec.ranks, 1) :]:
        blocks = read_blocks(seen.run, seen.record)
        for name, count in Counter(block[0].name for block in blocks).items():
            own = [block for block in blocks if block[0].name == name]
            found.setdefault(name, []).extend(own[count > 3 :])
    return found


def _related(names: list[str], metric: str) -> list[str]:
    if leading := [name for name in names if metric.startswith(f"{name}_")]:
        return [max(leading, key=len)]
    words = set(metric.split("_"))
    shared = {name: len(words.intersection(re.split(r"[\W_]", name))) for name in names}
    return [name for name in names if shared[name] == max(shared.values())]


def _usual_work(blocks: Sequence[Block]) -> Callable[[int, Window], float]:
    """The factor that brings a rank's block to its mean work. Some run for a set time."""
    measures: tuple[Callable[[Window], int], ...] = (
        lambda window: window.metered("read") + window.metered("write"),
        lambda window: (
            sum(tally.count for tally in window.timings.values()) * bool(window.unmetered)
        ),
        lambda window: window.operations,
        lambda window: 1,
    )
    usual = {}
    for rank in {rank for block in blocks for rank in block}:
        own = [block[rank] for block in blocks if rank in block]
        measure = next(each for each in measures if all(map(each, own)))
        usual[rank] = measure, fmean(map(measure, own))
    return lambda rank, window: usual[rank][1] / usual[rank][0](window)


def _profile(
    blocks: Sequence[Block],
    run: Run,
    factor: Callable[[int, Window], float],
    trim: float,
) -> Profile:
    scaled = [({r: _spend(w, factor(r, w)) for r, w in block.items()}, block) for block in blocks]
    scaled.sort(key=lambda pair: max(map(_load_s, pair[0].values())))
    cut = max(int(len(scaled) * trim), int(trim > 0 and len(scaled) > 2))
    spends, kept = zip(*scaled[cut : len(scaled) - cut], strict=True)
    ranks = [max(block.items(), key=lambda item: _load_s(item[1]))[0] for block in spends]
    slowest = [max(block.values(), key=_load_s) for block, _ in scaled]
    caches = [(w.cache, w.metered("read")) for block in kept for w in block.values() if w.cache]
    fetched = [cache.device_read_bytes for cache, _ in caches]
    read_bytes = 0 if None in fetched else sum(size for _, size in caches)
    states = {cache.state for cache, _ in caches}
    waits = list(filter(None, (core_wait(block, run.hosts) for block in blocks)))
    return Profile(
        blocks=[block for block, _ in scaled],
        slowest=slowest,
        typical=mean_spend(slowest[cut : len(slowest) - cut]),
        slowest_ranks=ranks,
        by_rank={rank: mean_spend([b[rank] for b in spends if rank in b]) for rank in spends[0]},
        hosts=run.hosts,
        filesystem=run.storage.filesystem if run.storage else None,
        rival=rival(waits),
        others_share=others_share(waits),
        device_share=min(sum(filter(None, fetched)) / read_bytes, 1) if read_bytes else None,
        is_cached="cached" in states,
        is_cold=states == {"cold"},
    )


def _load_s(spend: Spend) -> float:
    """Ranks that keep a pace take equally long, and there the busiest one counts."""
    return spend.own_s + spend.named_s


def _spend(window: Window, factor: float) -> Spend:
    wait_s = spending.core_wait_s(window)
    return Spend(
        own_s=spending.own_s(window) * factor,
        parts_s={kind: s * factor for kind, s in spending.spent_s(window).items()},
        calls={kind: tally.count * factor for kind, tally in window.requests.items()},
        busy_s={kind: s * factor for kind, s in spending.busy_s(window).items()},
        cpu_s=window.cpu_s * factor,
        wait_s=None if wait_s is None else wait_s * factor,
        threads=spending.threads(window),
    )


def mean_spend(spends: Sequence[Spend]) -> Spend:
    waits_s = [spend.wait_s for spend in spends if spend.wait_s is not None]
    return Spend(
        own_s=fmean(spend.own_s for spend in spends),
        parts_s=_means([spend.parts_s for spend in spends]),
        calls=_means([spend.calls for spend in spends]),
        busy_s=_means([spend.busy_s for spend in spends]),
        cpu_s=fmean(spend.cpu_s for spend in spends),
        wait_s=fmean(waits_s) if waits_s else None,
        threads=fmean(spend.threads for spend in spends),
    )


def _means(tables: Sequence[dict[str, float]]) -> dict[str, float]:
    keys: Iterable[str] = dict.fromkeys(key for table in tables for key in table)
    return {key: fmean(table.get(key, 0) for table in tables) for key in keys}
