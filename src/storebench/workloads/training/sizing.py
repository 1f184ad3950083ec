"""The smallest dataset that the rules allow, and the folders that it needs."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

from msgspec import Struct

from storebench.results.machines import has_memory_limit
from storebench.results.records import Host
from storebench.rules.clients import MemorySource, client_memory
from storebench.units import count_of, format_size

MEMORY_MULTIPLE = 5
MIN_STEPS = 500
FOLDER_FILES = 10_000
"""Above this many files, the official tool suggests subfolders too."""


class Minimum(Struct, frozen=True, kw_only=True):
    files: int
    size_bytes: int
    bound: Literal["memory", "steps"]
    """The bound that asks for more files."""
    files_by_memory: float
    files_by_steps: float
    memory_bytes: int
    memory_source: MemorySource | Literal["unknown"]
    is_limit: bool = False
    """Whether the memory is what control groups allow, and less than the machines have."""

    @property
    def reason(self) -> str:
        steps = f"{MIN_STEPS} steps per epoch"
        if self.memory_source == "unknown":
            return f"{steps}; the client memory is not known"
        size = format_size(self.memory_bytes)
        what = "client memory limit" if self.is_limit else "client memory"
        memory = f"{MEMORY_MULTIPLE} x the {self.memory_source} {what} of {size}"
        if self.bound == "memory":
            return f"{memory}; {steps} need {count_of(math.ceil(self.files_by_steps), 'file')}"
        return f"{steps}; {memory} needs {count_of(math.ceil(self.files_by_memory), 'file')}"


def subfolders_for(files: int) -> int:
    """The fewest that keep each to FOLDER_FILES; 0 if one folder does."""
    return math.ceil(files / FOLDER_FILES) if files > FOLDER_FILES else 0


def memory_arguments(hosts: Sequence[Host], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The clients' memory, as `minimum_dataset` takes it."""
    memory_bytes, source = client_memory(hosts, parameters)
    is_limit = source != "declared" and has_memory_limit(hosts)
    return {f"{source}_memory_bytes": memory_bytes, "is_limit": is_limit}


def minimum_dataset(
    *,
    edition: str,
    ranks: int,
    batch: int,
    samples_per_file: int,
    record_bytes: float,
    measured_memory_bytes: int | None = None,
    declared_memory_bytes: int | None = None,
    assumed_memory_bytes: int | None = None,
    is_limit: bool = False,
) -> Minimum:
    """Memory is the sum over all client hosts, and the largest figure counts."""
    given: dict[MemorySource, int] = {
        "measured": measured_memory_bytes or 0,
        "declared": declared_memory_bytes or 0,
        "assumed": assumed_memory_bytes or 0,
    }
    source = max(given, key=given.__getitem__)
    memory_bytes = given[source]
    # Exact, so that a bound which falls on a whole number is not rounded past it.
    file_bytes = samples_per_file * Fraction(str(record_bytes))
    by_memory = MEMORY_MULTIPLE * memory_bytes / file_bytes
    by_steps = Fraction(MIN_STEPS * ranks * batch, samples_per_file)
    rounded = math.floor if edition == "2.0" else math.ceil
    files = max(1, rounded(max(by_memory, by_steps)))
    return Minimum(
        files=files,
        size_bytes=int(files * file_bytes),
        bound="memory" if by_memory > by_steps else "steps",
        files_by_memory=float(by_memory),
        files_by_steps=float(by_steps),
        memory_bytes=memory_bytes,
        memory_source=source if memory_bytes else "unknown",
        is_limit=is_limit,
    )
