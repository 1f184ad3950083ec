"""When mlpstorage's command began and ended, on DLIO's clock.

The launcher may be in another time zone than rank 0, and no record names either zone. Both clocks
are read within minutes of each other, so the whole steps between them are the zones' difference.
A slow start-up looks like a further step, so the halves of a split run are given the same one.
A gap between times that are not both the launcher's can still be half an hour out, if a start-up
or a clean-up took over 20 minutes.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.files import stamp_time
from storebench.results.official.records import CLOCK_SHIFT_S, TIMED_BY, OfficialMetadata
from storebench.results.run import Run

_ZONE_STEP = timedelta(minutes=30)
_USUAL_DELAY = timedelta(minutes=5)
"""The middle of the span for a start-up or a clean-up: from 10 minutes of skew to 20 of delay."""


class CommandTimes(Struct, frozen=True):
    invoked_at: datetime | None = None
    exited_at: datetime | None = None
    keys: tuple[str, ...] = ()
    """Those of the metadata that gave them. Each later build of 3.0 records more."""
    shift_s: float | None = None


def command_times(
    request: OfficialMetadata | None, started_at: datetime | None, ended_at: datetime | None
) -> CommandTimes:
    if not (request and started_at and ended_at):
        return CommandTimes()
    stated_at = _moved(request.invocation_start_time, timedelta())
    if not (stamped_at := stamp_time(request.run_datetime or "") or stated_at):
        return CommandTimes()
    ahead = _zones_in(started_at - stamped_at)
    start = {"invocation_start_time": _moved(request.invocation_start_time, ahead)}
    end = {"invocation_end_time": _moved(request.invocation_end_time, ahead)}
    if request.invocation_end_time is None:
        end = {"cluster_snapshots.end": _last_collection(request, ended_at)}
    times = start | end
    invoked_at, exited_at = times.values()
    keys = tuple(key for key in times if times[key])
    return CommandTimes(invoked_at, exited_at, keys, ahead.total_seconds())


def on_one_clock(run: Run, halves: Sequence[Run]) -> Run:
    """Moves its launcher's times as those of the half that started fastest were moved."""
    if (own_s := run.fact(CLOCK_SHIFT_S)) is None:
        return run
    shifts_s = (half.fact(CLOCK_SHIFT_S) for half in halves)
    by = timedelta(seconds=min(each for each in shifts_s if each is not None) - own_s)
    if "invocation_end_time" in run.fact(TIMED_BY):
        run = replace(run, exited_at=_moved(run.exited_at, by))
    return replace(run, invoked_at=_moved(run.invoked_at, by))


def _last_collection(request: OfficialMetadata, ended_at: datetime) -> datetime | None:
    """A command's last work is to gather the hosts' state once more."""
    last = request.cluster_snapshots and request.cluster_snapshots.end
    parts = (last, *(last.hosts or ())) if last else ()
    moments = [at.replace(tzinfo=None) for part in parts if (at := part.collection_timestamp)]
    if not moments:
        return None
    local = _moved(max(moments), -_zones_in(max(moments) - ended_at))
    return local and max(local, ended_at)


def _zones_in(delay: timedelta) -> timedelta:
    return round((delay - _USUAL_DELAY) / _ZONE_STEP) * _ZONE_STEP


def _moved(moment: datetime | None, by: timedelta) -> datetime | None:
    try:
        return moment and moment.replace(tzinfo=None) + by
    except OverflowError:
        return None
