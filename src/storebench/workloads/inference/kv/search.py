"""The controller's part: send the requests, and under `--sb-find-max` choose their rate."""

from collections.abc import Callable
from typing import Any

from storebench.results.spec import Spec
from storebench.workloads.inference.kv import phases, schedule
from storebench.workloads.inference.kv.scoring import Replay
from storebench.workloads.inference.kv.settings import KvSettings

MOST_DOUBLINGS = 20
MOST_HALVINGS = 3
BISECTIONS = 3


def serve_requests(run: Callable[..., Any], spec: Spec, folder: str) -> None:
    """`run` is `ranks.run`. After a search, the scored replays are at the rate that it found."""
    settings = spec.settings(KvSettings)
    arguments = {"spec": spec, "folder": folder, "requests": schedule.requests_of(settings)}

    def holds(boost: float) -> bool:
        by_rank = run(phases.probe, boost=boost, **arguments).returned
        names = {name for counters in by_rank for name in counters}
        return Replay.of({n: [counters.get(n, 0.0) for counters in by_rank] for n in names}).holds

    found = highest(holds) if settings.find_max else None
    run(phases.serve, boost=found or 1.0, **arguments)


def highest(holds: Callable[[float], bool]) -> float | None:
    """The highest multiple of the starting rate that holds, to within an eighth of it."""
    held = 1.0
    if holds(held):
        while held < 2**MOST_DOUBLINGS and holds(2 * held):
            held *= 2
    else:
        lower = (0.5**halvings for halvings in range(1, MOST_HALVINGS + 1))
        if not (held := next(filter(holds, lower), 0.0)):
            return None
    failed = 2 * held
    for _ in range(BISECTIONS):
        middle = (held + failed) / 2
        held, failed = (middle, failed) if holds(middle) else (held, middle)
    return held
