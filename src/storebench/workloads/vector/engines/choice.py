"""The engines by name. Each is imported only when it is chosen."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from storebench import Folder, Rank, Spec
from storebench.workloads.vector.engines.protocol import Library
from storebench.workloads.vector.settings import VectorSettings

GRAPH = "graph"


class EngineTraits(NamedTuple):
    library: str | None
    """The module of a real index."""
    trial: Mapping[str, int]
    """The largest value of each of these settings in a trial."""
    own_settings: tuple[str, ...]
    """The settings that this engine uses, and that some other engine refuses."""
    needs: Mapping[str, str] = {}
    """The abilities that the storage must have, each with its reason."""


_REAL = ("distance", "seed", "file", "query_file", "recall_queries")
ENGINES = {
    GRAPH: EngineTraits(
        None, {"count": 20_000}, ("degree", "shards", "beam_width", "cached_nodes")
    ),
    "lancedb": EngineTraits(
        "lance",
        {"count": 5000, "recall_queries": 150},
        (*_REAL, "partitions", "probes"),
        {"rename": "LanceDB publishes its files by renaming them"},
    ),
    "pgvector": EngineTraits(
        "pgvector",
        {"count": 1000, "recall_queries": 45, "update_batch": 1},
        (*_REAL, "degree", "build_list"),
        {
            "rename": "PostgreSQL replaces its files by renaming them",
            "random writes": "PostgreSQL rewrites pages",
        },
    ),
}


class OnRanks(Protocol):
    build: Callable[[Rank, VectorSettings, Folder], int]
    search: Callable[[Rank, VectorSettings, Folder, list[str], bool], object]


def needs(spec: Spec) -> Mapping[str, str]:
    return ENGINES[spec.settings(VectorSettings).engine].needs


def is_emulated(spec: Spec) -> bool:
    return spec.settings(VectorSettings).engine == GRAPH


def on_ranks(settings: VectorSettings) -> OnRanks:
    name = GRAPH if settings.engine == GRAPH else "real"
    return cast(OnRanks, import_module(f"{__package__}.{name}"))


def library_of(settings: VectorSettings) -> Library:
    return cast(Library, import_module(f"{__package__}.{ENGINES[settings.engine].library}"))
