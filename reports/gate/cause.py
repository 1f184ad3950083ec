"""Names where the time went, when a figure has moved. See docs/explanation/gate-method.md."""

from collections.abc import Sequence
from typing import TypeVar, cast, get_args

from storebench.reports.breakdown import NAMES
from storebench.reports.gate.checks import Cause, CauseKind, Evidence, Request
from storebench.reports.gate.gap import SLOWER, Gap, largest
from storebench.reports.gate.observations import Observation, engine_change
from storebench.reports.gate.profile import Spend, profiles
from storebench.reports.gate.straggler import Straggler, find_straggler
from storebench.results.spending import OTHER
from storebench.units import count_of, plain

MAJORITY = 0.5
CACHE_SHARE = 0.2
"""How much more of the bytes must have come from a device, for the cache to be the cause."""
_PLACES = NAMES | {OTHER: "work outside the storage's calls"}
_T = TypeVar("_T")


def find_cause(
    old: Sequence[Observation], new: Sequence[Observation], metric: str, is_gain: bool = False
) -> Cause:
    cause = _in_times(old, new, metric, is_gain)
    if not (change := engine_change(old, new)):
        return cause
    was, now = change
    said = f"The I/O engine is {now}, and was {was}."
    engines: Evidence = {"baseline_io_engine": was, "io_engine": now}
    return Cause(cause.kind, f"{cause.message} {said}", cause.evidence | engines)


def _in_times(
    old: Sequence[Observation], new: Sequence[Observation], metric: str, is_gain: bool
) -> Cause:
    found = profiles(new, old, metric) if is_gain else profiles(old, new, metric)
    if not found:
        message = (
            "The cause is unknown: the two sides have no ranks' records of the same timed block. "
            "Keep whole run folders in the baseline."
        )
        return Cause("unknown", message)
    gaps = {name: Gap(*sides) for name, sides in found.items()}
    name = max(gaps, key=lambda name: gaps[name].whole_s / (gaps[name].was.own_s or 1))
    return _Inquiry(name, gaps[name], is_gain).cause()


class _Inquiry:
    def __init__(self, window: str, gap: Gap, is_gain: bool) -> None:
        self._window, self._gap, self._is_gain = window, gap, is_gain
        self._change = "gain" if is_gain else "loss"

    def cause(self) -> Cause:
        """A request's time includes its waits for a core, so the client comes before it."""
        if self._gap.whole_s < 0.02 * self._gap.was.own_s:
            return self._named("unknown", "The cause is unknown: the ranks' times did not move.")
        lagging = find_straggler(self._gap, self._gap.time_s)
        found = self._cache() or self._busy_rank(lagging) or self._client()
        return found or (lagging and self._straggler(lagging)) or self._request() or self._unknown()

    def _cache(self) -> Cause | None:
        gap = self._gap
        warm, cool = gap.fast, gap.slow
        if largest(gap.added) != "read":
            return None
        if warm.is_cached and cool.is_cold:
            states = ("cached", "cold")
        elif (
            warm.filesystem == cool.filesystem  # Most network storage shows no device reads.
            and warm.device_share is not None
            and (cool.device_share or 0) - warm.device_share >= CACHE_SHARE
        ):
            states = (f"{warm.device_share:.0%} from a device", f"{cool.device_share:.0%} from one")
        else:
            return None
        was, now = self._in_order(*states)
        share = gap.share(gap.added["read"])
        said = f"The reads are {now} and were {was}: {self._calls('read', gap.was_alike, gap.now)}"
        old, new = self._in_order(warm.device_share, cool.device_share)
        evidence = Evidence(operation="read", baseline_device_share=old, device_share=new)
        return self._explaining("cache", said, share, evidence)

    def _client(self) -> Cause | None:
        gap = self._gap
        wait_s = gap.wait_s if gap.was.wait_s is None else gap.most_wait_s
        share = gap.share(gap.cpu_s + wait_s)
        if share < MAJORITY or not (wait_s > gap.cpu_s or gap.has_grown(gap.time_s)):
            return None
        is_wait = wait_s > gap.cpu_s and (gap.slow.rival or gap.cpu_s < 0.1 * wait_s)
        if is_wait:
            said = f"Waiting for a CPU core {self._takes(gap.was.wait_s, gap.now.wait_s)}"
        else:
            said = f"The client's own CPU work {self._takes(gap.was.cpu_s, gap.now.cpu_s)}"
        detail = f", as {gap.slow.rival}" if is_wait and gap.slow.rival else ""
        return self._explaining("client-cpu", said, share, {}, detail)

    def _busy_rank(self, found: Straggler | None) -> Cause | None:
        """One rank's own work has grown, by more than its waits for a core explain."""
        if found and found.kind == OTHER and not self._gap.is_newly_crowded:
            waited_s = (found.slow.wait_s or 0) - (found.fast.wait_s or 0)
            if found.slow.cpu_s - found.fast.cpu_s > waited_s:
                return self._straggler(found)
        return None

    def _straggler(self, found: Straggler) -> Cause:
        kind, times_s = found.kind, map(self._gap.time_s, (found.fast, found.slow))
        if kind in _PLACES:
            where = f"it is in {_PLACES[kind]}"
        else:
            where = f"its {self._calls(kind, found.fast, found.slow)}"
        host = next((h.name for h in self._gap.slow.hosts if found.ranks[0] in (h.ranks or ())), "")
        who = f"Rank {found.ranks[0]}" + f" on {host}" * bool(host)
        if found.host:
            who = f"Host {host} ({count_of(len(found.ranks), 'rank')})"
        return self._explaining(
            "one-host" if found.host else "one-rank",
            f"{who}, unlike the others, {self._takes(*times_s)}",
            found.share,
            Evidence(
                ranks=found.ranks,
                host=host,
                operation=kind,
                peers_ratio=1 / found.peers_ratio if self._is_gain else found.peers_ratio,
            ),
            f": {where}",
        )

    def _request(self) -> Cause | None:
        gap = self._gap
        kind = largest(gap.added)
        if kind in _PLACES:
            return None
        beyond_client_s = gap.whole_s - gap.cpu_s - gap.most_wait_s
        if gap.share(min(gap.added[kind], beyond_client_s)) <= MAJORITY or not gap.is_clear(kind):
            return None
        # Noise in the rest of the time can hide that only one rank's requests slowed.
        if found := find_straggler(gap, lambda spend: spend.parts_s.get(kind, 0)):
            return self._straggler(found._replace(share=found.share * gap.share(gap.added[kind])))
        was, now = self._in_order(gap.was_alike, gap.now)
        return self._explaining(
            cast(CauseKind, kind) if kind in get_args(Request) else "unknown",
            self._calls(kind, gap.was_alike, gap.now),
            gap.share(gap.added[kind]),
            Evidence(
                operation=kind,
                baseline_call_s=_call_s(was, kind),
                call_s=_call_s(now, kind),
                baseline_calls=was.calls.get(kind),
                calls=now.calls.get(kind),
            ),
        )

    def _unknown(self) -> Cause:
        gap = self._gap
        kinds = sorted(gap.added, key=lambda kind: -gap.added[kind])[:3]
        grown_s = sum(s for s in gap.added.values() if s > 0) or 1
        shares = [(_PLACES.get(kind, kind), gap.added[kind] / grown_s) for kind in kinds]
        listed = ", ".join(f"{share:.0%} in {name}" for name, share in shares if share >= 0.1)
        doubt = ""
        if gap.is_newly_crowded:
            doubt = ", but the client was short of CPU too"
        elif shares[0][1] > MAJORITY and kinds[0] not in _PLACES:
            doubt = ", but noise or the client's CPU could explain that"
        said = f"the {self._change} lies {listed}{doubt}" if listed else "no part stands out"
        return self._named("unknown", f"No single cause is shown: {said}.")

    def _calls(self, kind: str, fast: Spend, slow: Spend) -> str:
        said = f"{kind} {self._takes(_call_s(fast, kind), _call_s(slow, kind))}"
        was, now = self._in_order(fast.calls.get(kind, 0), slow.calls.get(kind, 0))
        if was and now and max(was, now) >= SLOWER * min(was, now):
            said += f", is called {plain(now / was, 2)} times as often"
        return said

    def _takes(self, fast_s: float | None, slow_s: float | None) -> str:
        was, now = self._in_order(*(s if s is None else _time(s) for s in (fast_s, slow_s)))
        return f"{f'takes {now}' if now else 'is gone'}, was {was or 'not on record'}"

    def _in_order(self, fast: _T, slow: _T) -> tuple[_T, _T]:
        """The baseline's, and then the new runs'."""
        return (slow, fast) if self._is_gain else (fast, slow)

    def _explaining(
        self, kind: CauseKind, said: str, share: float, evidence: Evidence, detail: str = ""
    ) -> Cause:
        message = f"{said}, and explains {share:.0%} of the {self._change}{detail}."
        return self._named(kind, message, {"share": share, **evidence})

    def _named(self, kind: CauseKind, message: str, evidence: Evidence | None = None) -> Cause:
        was, now = self._in_order(self._gap.was, self._gap.now)
        times = Evidence(
            baseline_time_s=was.own_s,
            time_s=now.own_s,
            baseline_spent_s=was.parts_s,
            spent_s=now.parts_s,
            baseline_cpu_s=was.cpu_s,
            cpu_s=now.cpu_s,
            baseline_core_wait_s=was.wait_s,
            core_wait_s=now.wait_s,
        )
        return Cause(kind, message, {"window": self._window, **(evidence or {}), **times})


def _call_s(spend: Spend, kind: str) -> float | None:
    return spend.busy_s[kind] / spend.calls[kind] if spend.calls.get(kind) else None


def _time(time_s: float) -> str:
    factor, unit = (1, "s") if time_s >= 1 else (1e3, "ms") if time_s >= 1e-3 else (1e6, "µs")
    return f"{plain(time_s * factor, 3 if time_s * factor >= 100 else 2)} {unit}"
