"""Saved runs whose ranks spent their time as a test says, in the form of a real run's files."""

import random
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from storebench.results import files
from storebench.results.combine import combine
from storebench.results.documents import RankOutput, RankPhase
from storebench.results.records import Contention, Host, Tally, Window

HOSTS = tuple(
    Host(name=name, ranks=tuple(range(first, first + 4)), cpu_count=8)
    for name, first in (("alpha", 0), ("beta", 4))
)
USUAL_S = {"open": 0.1, "write": 6.0, "fsync": 3.0, "close": 0.1, "other": 0.8}


def made_up(real, folder, added=lambda rank, turn: {}, day=0, facts=None, size_bytes=1 << 30):
    """`real` is a write on 8 ranks. `added` gives a rank's extra seconds, by kind.

    Beside the requests, the kinds are `other`, `cpu` for more work, and `wait` for a core. The
    last two fall within the writes. Each time varies by 1%.
    """
    chance, start = random.Random(folder.name), real.started_at + timedelta(days=day)
    (phase,) = real.phases
    blocks = [
        {rank: _window(start, added(rank, turn), size_bytes, chance) for rank in range(8)}
        for turn in range(len(phase.windows))
    ]
    folder.mkdir()
    for rank in range(8):
        own = RankPhase(name=phase.name, status="passed", windows=tuple(b[rank] for b in blocks))
        output = RankOutput(rank=rank, hostname=HOSTS[rank // 4].name, phases=(own,))
        (folder / files.output_name(rank)).write_bytes(msgspec.json.encode(output))
    phase = replace(
        phase,
        windows=tuple(combine(block, HOSTS) for block in blocks),
        data_id=folder.name,
        started_at=start,
        facts=phase.facts | (facts or {}),
    )
    times = {"started_at": start, "invoked_at": start}
    return replace(real, path=str(folder), stamp=folder.name, hosts=HOSTS, phases=(phase,), **times)


def _window(start, added, size_bytes, chance):
    cpu_s, wait_s = added.get("cpu", 0), added.get("wait", 0)
    spent_s = {
        kind: (usual_s * size_bytes / (1 << 30) + added.get(kind, 0)) * chance.gauss(1, 0.01)
        for kind, usual_s in USUAL_S.items()
    }
    spent_s["write"] += cpu_s + wait_s
    duration_s = sum(spent_s.values())
    del spent_s["other"]
    cores_s = 8 * duration_s
    return Window(
        name="write",
        started_at=start,
        start_monotonic_s=0,
        duration_s=duration_s,
        operations=100,
        requests={k: Tally(100, size_bytes * (k == "write"), s) for k, s in spent_s.items()},
        cpu_s=1 + cpu_s,
        barrier_s=0,
        contention=Contention(
            run_queue_s=wait_s,
            process_s=1 + cpu_s,
            cores_s=cores_s,
            busy_s=cores_s if wait_s else 4 + 4 * cpu_s,
        ),
    )
