"""When mlpstorage's command began and ended, on DLIO's clock.

The launcher may be in another time zone than rank 0, and no record names either zone. Both clocks
are read within minutes of each other, so the whole steps between them are the zones' difference.
"""

from datetime import datetime, timedelta

from msgspec import Struct

from storebench.results.files import stamp_time
from storebench.results.official.records import OfficialMetadata

_ZONE_STEP = timedelta(minutes=30)
_USUAL_DELAY = timedelta(minutes=5)
"""The middle of the span for a start-up or a clean-up: from 10 minutes of skew to 20 of delay."""


class CommandTimes(Struct, frozen=True):
    invoked_at: datetime | None = None
    exited_at: datetime | None = None
    keys: tuple[str, ...] = ()
    """Those of the metadata that gave them. Each later build of 3.0 records more."""


def command_times(
    request: OfficialMetadata | None, started_at: datetime | None, ended_at: datetime | None
) -> CommandTimes:
    stamped_at = stamp_time(request.run_datetime or "") if request else None
    if not (request and stamped_at and started_at and ended_at):
        return CommandTimes()
    ahead = _zones_in(started_at - stamped_at)
    start = {"invocation_start_time": _moved(request.invocation_start_time, ahead)}
    end = {"invocation_end_time": _moved(request.invocation_end_time, ahead)}
    if request.invocation_end_time is None:
        end = {"cluster_snapshots.end": _last_collection(request, ended_at)}
    times = start | end
    invoked_at, exited_at = times.values()
    return CommandTimes(invoked_at, exited_at, tuple(key for key in times if times[key]))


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
