"""Recognises a dataset that storebench did not make: the official tool's, or a user's files."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from msgspec.structs import replace

from storebench.errors import InputError, StorageError
from storebench.inputs.tree import PassedOver
from storebench.inputs.utf8 import escaped
from storebench.storage.areas import Area
from storebench.storage.claims import MANIFEST
from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.formats import FORMATS, SAMPLE_FORMATS
from storebench.workloads.datasets.names import file_name, suffix_of
from storebench.workloads.datasets.sizes import layout_of

MAX_USER_FILES = 2_000_000
"""Every rank holds the names of a user's files. Official names are derived, and have no limit."""

_MEASURED_FILES = 64
_OFFICIAL = re.compile(r"train/(?:(\d+)/)?img_(\d+)_of_(\d{1,9})\.(\w+)")


def discover(
    area: Area,
    folder: str,
    wanted: Shape,
    *,
    whole_folder: bool,
    samples_told: bool,
    passed_over: list[PassedOver],
) -> Dataset | None:
    """Look in `train/`; with `whole_folder`, failing that, take every file of the folder.

    `passed_over` gets the links and folders that gave no files.
    """
    for place in ("train", "") if whole_folder else ("train",):
        names = _data_files(area, place, wanted.format, passed_over)
        if (first := next(names, None)) is None:
            _refuse_if_hidden(area, passed_over)
            continue
        found = Dataset(id="", folder=folder, shape=wanted, size_bytes=None, origin="user")
        if match := _OFFICIAL.fullmatch(first):
            found = _official(area, found, match, chain([first], names), passed_over)
        else:
            found = _users(area, found, chain([first], names), samples_told)
        if wanted.format in SAMPLE_FORMATS and _is_of(wanted.format, first) and not samples_told:
            found = replace(found, shape=_by_size(area, found))
        identity = f"{area.location} {found.shape.files}".encode(errors="surrogateescape")
        return replace(found, id=f"{found.origin}-{hashlib.sha256(identity).hexdigest()[:12]}")
    return None


def _data_files(
    area: Area, place: str, format: str, passed_over: list[PassedOver]
) -> Iterator[str]:
    """The libraries of some formats keep indexes and notes beside the data. Those are left out."""

    def visible(suffix: str = "") -> Iterator[str]:
        passed_over.clear()
        for found in area.visible_files(place, suffix):
            if isinstance(found, PassedOver):
                passed_over.append(found)
            elif not found.endswith(MANIFEST):
                yield found

    if format in SAMPLE_FORMATS:
        own = visible(f".{suffix_of(format)}")
        if first := next(own, None):
            return chain([first], own)
    return (n for n in visible() if not (n.endswith(".idx") and _OFFICIAL.fullmatch(n)))


def _refuse_if_hidden(area: Area, passed_over: list[PassedOver]) -> None:
    """Otherwise a link to a missing mount would look like an empty folder to generate in."""
    if doubts := [each for each in passed_over if each.may_hide_files]:
        raise StorageError(
            f"{area.location} shows no dataset, but {escaped(str(min(doubts)))}. "
            "Repair or remove that path, or choose another folder."
        )


def _is_of(format: str, name: str) -> bool:
    return name.lower().endswith(f".{suffix_of(format)}")


def _by_size(area: Area, found: Dataset) -> Shape:
    """Count as many samples to a file as fit the mean size of some of the shards."""
    shape = found.shape
    indexes = range(0, shape.files, -(-shape.files // _MEASURED_FILES))
    mean_bytes = sum(area._storage.size(file_name(found, n)) for n in indexes) // len(indexes)
    sample_bytes = layout_of(replace(shape, record_stdev_bytes=0), 0).span_bytes
    return replace(shape, samples_per_file=max(mean_bytes // sample_bytes, 1))


def _official(
    area: Area,
    found: Dataset,
    first: re.Match[str],
    names: Iterable[str],
    passed_over: list[PassedOver],
) -> Dataset:
    total, suffix = int(first[3]), first[4]
    present, subfolders = bytearray(total), set()
    for name in names:
        match = _OFFICIAL.fullmatch(name)
        if match and (match.group(3, 4) != first.group(3, 4) or int(match[2]) >= total):
            raise StorageError(
                f"{area.location} mixes two datasets: it has both {first[0]} and {name}. "
                "Move one of them away."
            )
        if match:
            present[int(match[2])] = 1
            subfolders.add(match[1])
    if suffix != suffix_of(found.shape.format):
        held = next((format for format in FORMATS if suffix_of(format) == suffix), suffix)
        advice = f"Add --sb-param=dataset.format={held}, or choose" if held in FORMATS else "Choose"
        raise InputError(
            f"{area.location} holds {held} files, and the model reads {found.shape.format}. "
            f"{advice} another folder."
        )
    shape = replace(found.shape, files=total, subfolders=len(subfolders - {None}))
    found = replace(found, shape=shape, origin="official")
    if (missing := present.find(0)) >= 0:
        cause = f", and {escaped(str(min(passed_over)))}" if passed_over else ""
        raise StorageError(
            f"The dataset in {area.location} is partial: {present.count(0)} of its {total} files "
            f"are missing, such as {file_name(found, missing)}{cause}. storebench did not make it "
            "and will not change it: generate it again with its own tool, or choose another folder."
        )
    return found


def _users(area: Area, found: Dataset, names: Iterable[str], told: bool) -> Dataset:
    kept = sorted(islice(names, MAX_USER_FILES + 1))
    if len(kept) > MAX_USER_FILES:
        raise InputError(
            f"{area.location} holds over {MAX_USER_FILES} files, the limit for a folder of your "
            "own. Name one of its subfolders with --sb-param=dataset.data_folder=."
        )
    for name in kept:
        if re.search("[\ud800-\udfff]", name):
            raise InputError(f"The name {name!a} in {area.location} is not UTF-8. Rename it.")
    shape = replace(found.shape, files=len(kept))
    if not told and not kept[0].lower().endswith(shape.format):
        shape = replace(shape, samples_per_file=1)  # These are not the model's packed files.
    return replace(found, shape=shape, names=tuple(kept))
