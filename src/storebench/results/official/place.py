"""What a run's path says of it. Paths recorded inside the files are stale."""

from pathlib import Path

from msgspec import Struct

from storebench.results.spec import DIVISIONS

WORKLOADS = ("checkpointing", "training")


class Place(Struct, frozen=True, kw_only=True):
    root: Path
    """The folder that holds one system's results."""
    system: str = ""
    """Empty outside a submission tree."""
    division: str | None = None
    model: str | None = None


def place_of(folder: Path) -> Place:
    parts = folder.parts
    levels = [i for i, part in enumerate(parts[:-1]) if part.lower() in WORKLOADS]
    level = levels[-1] if levels and len(parts) - levels[-1] <= 6 else None
    model = parts[level + 1] if level and level + 2 < len(parts) else None
    for i in reversed(range(len(parts) - 4)):
        if parts[i].lower() in DIVISIONS and parts[i + 2].lower() == "results":
            root, division = Path(*parts[: i + 4]), parts[i].lower()
            return Place(root=root, system=root.name, division=division, model=model)
    root = Path(*parts[:level]) if level else folder.parent
    return Place(root=root, model=model)
