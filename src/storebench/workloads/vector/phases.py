"""The controller's part in each phase."""

from functools import partial

from msgspec.structs import replace

from storebench import Folder, Folders, Outcome, Ranks, Spec
from storebench.workloads.vector.blocks import PEAK, PROBE, QUIET, SEARCH, UPDATE
from storebench.workloads.vector.engines.choice import GRAPH, on_ranks
from storebench.workloads.vector.scoring import INDEX_BYTES, holds
from storebench.workloads.vector.settings import CONTENT, NEIGHBOURS, VectorSettings

FORMAT_KEY, FORMAT = "index_format", "storebench-vector/1"
"""The version of what a build stores: the graph's layout, or an engine's files and neighbours."""
BISECTIONS = 6
"""Six halvings find the rate to within a 64th of the closed loop's."""


def folder_name(spec: Spec) -> str:
    """Each engine and preset keeps its own index."""
    return f"{spec.settings(VectorSettings).engine}-{spec.model}"


def find_index(spec: Spec, folders: Folders) -> Folder:
    return folders.find(folder_name(spec), misfit=partial(_misfit, spec))


def _misfit(spec: Spec, index: Folder) -> str | None:
    """Why an earlier index cannot be used. Other vectors are named first, as the likely cause."""
    if (found := index.facts.get(FORMAT_KEY)) != FORMAT:
        return f"has the format {found}, and this storebench reads {FORMAT}"
    built, wanted = index.facts.get(CONTENT), spec.parameters.get(CONTENT)
    if built != wanted:
        if built and wanted:
            return "was made from other content than vector.file or vector.query_file has now"
        return "was made from a vector.file" if built else "was made with no vector.file"
    for key, value in index.facts.items():
        if (now := spec.parameters.get(key, value)) != value:
            return f"was made with {key}={value}, not {now}"
    return None


def build(ranks: Ranks, folder: Folder) -> None:
    settings = ranks.settings(VectorSettings)
    built = ranks.run(on_ranks(settings).build, settings=settings, folder=folder)
    folder.facts.update({FORMAT_KEY: FORMAT, INDEX_BYTES: sum(built.returned)})


def search(ranks: Ranks, folder: Folder) -> None:
    """After `--sb-find-max`, the scored blocks are at the rate that it found."""
    settings = ranks.settings(VectorSettings)
    if ranks.searches:
        settings = replace(settings, queries_per_s=_highest_rate(ranks, settings, folder))
    searched = _run(ranks, settings, folder, [SEARCH] * settings.repeats)
    if settings.engine != GRAPH:
        _report_recall(ranks, searched.returned)


def update(ranks: Ranks, folder: Folder) -> None:
    """Blocks with and without updates take turns, so that a drift affects both alike."""
    settings = ranks.settings(VectorSettings)
    for _ in range(settings.repeats):
        _run(ranks, settings, folder, [QUIET, UPDATE])


def _report_recall(ranks: Ranks, by_rank: list[list[list[int]]]) -> None:
    """Each rank gives its hits and its judged queries, for each block."""
    blocks = list(zip(*by_rank, strict=True))
    hits, judged = ([sum(pair[n] for pair in block) for block in blocks] for n in (0, 1))
    samples = (h / (NEIGHBOURS * count) for h, count in zip(hits, judged, strict=True) if count)
    ranks.report("recall_at_10", sum(hits) / (NEIGHBOURS * sum(judged)), samples=samples)
    ranks.report("recall_queries", sum(judged))


def _highest_rate(ranks: Ranks, settings: VectorSettings, folder: Folder) -> float | None:
    """A rate that fails is tried twice, since one hiccup would lower the result for good."""

    def held(rate: float) -> bool:
        probe = _run(ranks, replace(settings, queries_per_s=rate), folder, [PROBE])
        return holds(partial(probe.total, PROBE))

    peak = _run(ranks, settings, folder, [PEAK])
    low, high = 0.0, peak.total(PEAK, "queries") / peak.duration_s(PEAK)
    for _ in range(BISECTIONS):
        rate = min(max((low + high) / 2, 0.001), 1_000_000)
        low, high = (rate, high) if held(rate) or held(rate) else (low, rate)
    return low or None


def _run(ranks: Ranks, settings: VectorSettings, folder: Folder, blocks: list[str]) -> Outcome:
    function = on_ranks(settings).search
    return ranks.run(
        function, settings=settings, folder=folder, blocks=blocks, direct=ranks.spec.direct
    )
