"""A user's workload with roles, phases, hooks and rules. It checks what the API gives back."""

import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import storebench
from storebench import (
    Attempt,
    Draft,
    Finding,
    Folder,
    Measurement,
    Metric,
    Phase,
    Plan,
    Role,
    Search,
    checked,
    rule,
    unchecked,
    warned,
)

PRESETS = Path(__file__).with_name("atlas-presets")
PIECE_BYTES = 4096


@dataclass(frozen=True)
class Atlas:
    tiles: Annotated[int, Role.SIZE] = 1
    tile_bytes: Annotated[int, Role.DATA] = 2 * PIECE_BYTES
    zoom: Annotated[int, Role.LOAD] = 1
    legend: Annotated[str, Role.FILE] = str(PRESETS)
    passes: Annotated[int, Role.REPEATS] = 2
    owner: Annotated[str, Role.INCIDENTAL] = "nobody"


def fit(draft: Draft):
    draft.ranks, draft.scale = draft.request.ranks or 1, draft.scale or 1
    draft.shrink()
    if "find_max" in draft.request.given:
        draft.derive({"passes": 1}, cause="--sb-find-max")
    if draft.spec.overrides.get("zoom") == 0:
        draft.use_direct_io()
    atlas = draft.settings(Atlas)
    draft.record({"atlas_bytes": atlas.tiles * atlas.tile_bytes})


def plan(spec, phases):
    return Plan(
        storage_bytes=spec.parameters["atlas_bytes"],
        files=spec.settings(Atlas).tiles,
        memory_per_rank_bytes=1 << 20,
        least_s=0.001,
        details={"Case": spec.name, "Phases": ", ".join(phases)},
    )


def measure(attempt: Attempt):
    if not (windows := attempt.windows("browse")):
        return {}
    window, overall = windows[0], attempt.latency("browse", "tile")
    tiles = attempt.spec.settings(Atlas).tiles
    assert window.total("tiles") == sum(window.values["tiles"]) == tiles
    assert (window.read_bytes, window.written_bytes) == (attempt.spec.parameters["atlas_bytes"], 0)
    assert window.operations >= window.latency["tile"].count == tiles
    assert window.cache.state in ("cold", "cached", "unknown")
    assert overall.p50_ms <= overall.p95_ms <= overall.p99_ms <= overall.p999_ms <= overall.max_ms
    rates = tuple(tiles / window.duration_s for window in windows)
    return {
        "tiles_per_s": Measurement(max(rates), rates, remark="the best pass", headline=True),
        "tile_p99_ms": attempt.percentile("browse", "tile", 99),
        "sharpness": attempt.spec.settings(Atlas).zoom,
    }


@rule("few-ranks", before_io=True, reason="An atlas is small.")
def few_ranks(attempt: Attempt) -> Finding:
    """At most two ranks browse."""
    ranks = attempt.spec.ranks
    return checked(ranks <= 2, f"{ranks} ranks", advice="Use fewer.", allows="OPEN")


@rule("browsed", essential=True, is_telling=True)
def browsed(attempt: Attempt) -> Finding:
    """Some tiles were browsed."""
    if attempt.missing:
        return unchecked("nothing was browsed", advice="Run the browse phase.")
    return checked(attempt.metrics["tiles_per_s"] > 0, "tiles were browsed")


@rule("sketch", is_evidence=True)
def sketch(attempt: Attempt) -> Finding:
    """Warns that the atlas is tiny."""
    return warned("the atlas is only a sketch", advice="Draw more tiles.")


WORKLOAD = storebench.define_workload(
    "atlas",
    version=2,
    edition="atlas-1",
    settings=Atlas,
    roles={"atlas_bytes": Role.DATA},
    presets=PRESETS,
    phases={
        "draw": Phase(once=True, ignores=("ranks",), needs=lambda spec: {"fsync": "tiles last"}),
        "browse": Phase(after="draw", cached_share=0.5, sample="Pass"),
        "caption": Phase(optional=True, cached_share=1),
        "print": Phase(skips=lambda spec: "there is no printer"),
    },
    metrics={
        "tiles_per_s": Metric(label="Tiles", unit="/s", better="higher", phase="browse"),
        "tile_p99_ms": Metric(label="Tile P99", unit="ms", better="lower", phase="browse"),
        "sharpness": Metric(label="Zoom", better="higher", phase="browse", against="tiles_per_s"),
    },
    rules=[few_ranks, browsed, sketch],
    fit=fit,
    plan=plan,
    measure=measure,
    search=Search("browse", holds=lambda attempt: attempt.metrics["tiles_per_s"] > 0),
    node_local=lambda spec: False,
    numa=lambda spec: False,
)


def draw(rank, atlas: Atlas, folder: Folder, seed: str):
    tiles = rank.storage.at(folder.name)
    with rank.timed("draw"):
        for number in rank.share(atlas.tiles):
            tiles.write_payload(f"{number}.tile", atlas.tile_bytes, seed=seed)


def browse(rank, atlas: Atlas, folder: Folder):
    sizes = {f"{number}.tile": atlas.tile_bytes for number in rank.share(atlas.tiles)}
    offsets = range(0, atlas.tile_bytes, PIECE_BYTES)
    for _ in range(atlas.passes):
        with (
            rank.storage.at(folder.name).open_payloads(sizes, seed=folder.id) as files,
            rank.timed("browse"),
        ):
            for number in range(len(sizes)):
                assert files.read([(number, offset) for offset in offsets], PIECE_BYTES) >= 0
                rank.record_latency("tile", 0.001)
                rank.add("tiles")


def caption(rank):
    name, host = f"{rank.index}.caption", storebench.describe_host()
    assert (host.memory_limit_bytes or 0) < host.memory_bytes
    assert host.cpu_count >= 1 or host.cpu_quota_cores
    assert rank.storage.s3_access() is None
    with rank.timed("files"):
        with rank.storage.create(name) as file:
            assert file.seekable()
            pickle.dump("north", file)
            file.sync()
        with rank.storage.open(name) as file:
            assert isinstance(file, io.BufferedIOBase)
            assert (file.read(1), file.read(offset=0)[:1], file.tell()) == (b"\x80", b"\x80", 1)
            file.seek(0)
            assert pickle.load(file) == "north"
    with rank.timed("path"):
        Path(rank.storage.location, name).write_bytes(bytes(8192))


def test_draw(ranks, folders):
    with folders.new("tiles") as folder:
        for seed in folder.seeds(2):
            ranks.run(draw, atlas=ranks.settings(Atlas), folder=folder, seed=seed)


def test_browse(ranks, folders):
    atlas = ranks.settings(Atlas)
    folder = folders.find(
        "tiles", misfit=lambda found: "is too small" if found.facts["tiles"] < atlas.tiles else None
    )
    ranks.run(browse, atlas=atlas, folder=folder)


def test_caption(ranks):
    outcome = ranks.run(caption)
    assert (outcome.counted_by("files"), outcome.counted_by("path")) == ("storage", "process")


def test_print(ranks):
    raise AssertionError("Its phase is always skipped.")
