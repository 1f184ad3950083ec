"""The built-in suites, in the order that the manual gives them."""

from storebench.workloads.registry import built_in, built_in_names
from storebench.workloads.workload import Workload

_FIRST = ("checkpointing", "training", "ingestion", "inference", "pipeline", "vector")


def suites() -> list[Workload]:
    return [built_in(name) for name in dict.fromkeys([*_FIRST, *built_in_names()])]


def heading(suite: Workload) -> str:
    return f"## {suite.name.capitalize()}"
