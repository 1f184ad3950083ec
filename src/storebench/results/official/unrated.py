"""One folder of mlpstorage's KV-cache or vector database benchmark, as a Run."""

import re
from collections.abc import Collection as Names
from pathlib import Path

from storebench.results import files
from storebench.results.official import kv_cache, vector_database
from storebench.results.official.fields import Fields
from storebench.results.official.place import WORKLOADS, place_of
from storebench.results.official.reading import DATAGEN, RUN, UnratedRecord
from storebench.results.records import Host
from storebench.results.run import ANY_RANKS, Note, PhaseRecord, Run
from storebench.results.spec import Spec

MLPSTORAGE = "mlpstorage"
"""The origin of these workloads, which keeps them apart from any that storebench runs."""
FIGURES, REMARKS, DOUBTS = "figures", "remarks", "doubts"
"""The facts that hold those parts of an `UnratedRecord`."""

_READERS = {kv_cache.NAME: kv_cache.read, vector_database.NAME: vector_database.read}
_SPELLINGS = {"kvcache": kv_cache.NAME, "vectordb": vector_database.NAME} | {n: n for n in _READERS}
_OWN_FILE = re.compile(
    rf"({'|'.join(_SPELLINGS)})_"
    r"(\d{8}_\d{6}_metadata\.json|run_summary_.*\.json|(opt\d|run|datagen).*\.log)"
)
_INNER_FOLDER = re.compile(r"option_\d+|vectordb|kvcache_cache")
_STAMP = re.compile(r"2\d{7}_\d{6}")
_COMMANDS = (RUN, DATAGEN, "datasize")


def unrated_workload(folder: Path, names: Names[str]) -> str | None:
    """Which of the two the folder is a run of: by its files, or failing those, by its path."""
    metadata = files.metadata_among(names)
    if match := next(filter(None, map(_OWN_FILE.fullmatch, (metadata, *names))), None):
        is_run = metadata in names or files.SUMMARY in names or _STAMP.match(folder.name)
        return _SPELLINGS[match[1]] if is_run else None
    if metadata.startswith(WORKLOADS) or folder.parent.name not in _COMMANDS:
        return None
    home = _home(folder)
    return _SPELLINGS[home.name.lower()] if home and _STAMP.match(folder.name) else None


def is_inner(name: str) -> bool:
    """Whether a folder in such a run holds its trials' or ranks' files, which are no runs."""
    return bool(_INNER_FOLDER.fullmatch(name))


def read_unrated(folder: Path, names: Names[str], workload: str) -> Run | Note | None:
    """None for a command that measures nothing."""
    problems: list[str] = []
    metadata = Fields.read(folder / files.metadata_among(names), problems)
    args, stated = metadata.part("args"), metadata.needed("command", str)
    if metadata.needed("benchmark_type", str) not in (None, workload):
        metadata.refuse("benchmark_type", f"the folder is that of a {workload} run")
    if stated not in (None, *_COMMANDS):
        metadata.refuse("command", f"the commands are {', '.join(_COMMANDS)}")
    command = next(each for each in (stated, folder.parent.name, RUN) if each in _COMMANDS)
    if command == "datasize" or args.optional("dry_run", bool):
        return None
    command = RUN if workload == kv_cache.NAME else command
    try:
        reading = _READERS[workload](folder, command, metadata, problems)
    except vector_database.SweepError:
        if problems:
            return Note(str(folder), "; ".join(problems), "unreadable")
        said = "It is a sweep, with no figures of its own. Only timed or counted runs are read."
        return Note(str(folder), said, "refused")
    if not (metadata or reading.figures):
        return Note(str(folder), "; ".join(problems), "unreadable")

    place, home = place_of(folder), _home(folder)
    levels = folder.relative_to(home).parts[:-2] if home else ()
    mode = args.optional("mode", str)
    spec = Spec(
        workload=workload,
        origin=MLPSTORAGE,
        edition="3.0",
        model=metadata.needed("model", str) or "_".join(levels) or "unknown",
        ranks=reading.ranks or 1,
        division=place.division or (mode if mode in ("closed", "open") else None),
        system=place.system or args.optional("systemname", str) or (home or folder).parent.name,
        storage=reading.storage or "",
        parameters=reading.parameters,
    )
    stamp = _STAMP.search(f"{files.metadata_among(names)} {folder.name}")
    return Run(
        path=str(folder),
        stamp=folder.name,
        spec=spec,
        tool=MLPSTORAGE,
        started_at=files.stamp_time(stamp[0]) if stamp else None,
        hosts=tuple(Host(name=f"host {index + 1}") for index in range(reading.hosts or 0)),
        phases=(_phase(folder, command, reading, problems),),
        problems=tuple(dict.fromkeys(problems)),
    )


def _home(folder: Path) -> Path | None:
    """The workload's folder. A model's lies between it and the command's, or two for an index."""
    known = (up for up in folder.parents[1:4] if up.name.lower() in (*_SPELLINGS, *WORKLOADS))
    home = next(known, None)
    return home if home and home.name.lower() in _SPELLINGS else None


def _phase(folder: Path, command: str, reading: UnratedRecord, problems: list[str]) -> PhaseRecord:
    figures = {name: value for name, value in reading.figures.items() if value is not None}
    error = reading.error
    if command == RUN and not (figures or error):
        error = ": ".join(["it has no figures", *(problems or reading.doubts)[:1]])
    facts = {FIGURES: figures, REMARKS: reading.remarks, DOUBTS: reading.doubts}
    return PhaseRecord(
        name=command,
        status="failed" if error else "passed",
        error=error,
        data_id=str(folder),
        facts=facts | ({ANY_RANKS: True} if command == DATAGEN else {}),
    )
