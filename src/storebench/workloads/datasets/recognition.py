"""Recognises storebench's own dataset files that hold too little payload to be known by it."""

from contextlib import suppress
from itertools import islice

import msgspec

from storebench.errors import InputError
from storebench.storage import buffers
from storebench.storage.claims import Claim
from storebench.storage.holdings import holds_payload
from storebench.storage.storage import Storage
from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.names import file_name, index_names
from storebench.workloads.datasets.seals import content_id
from storebench.workloads.datasets.sizes import layout_of
from storebench.workloads.datasets.stream import REQUEST_BYTES, FileStream

_INDEX_PARTS = 4
"""Enough to know an index by: all of a small one, and over 100 KiB of a large one."""


class _Made(Exception):
    """Carries a file's first bytes out of the stream that would go on to make them all."""


def is_dataset_file(storage: Storage, claim: Claim, name: str) -> bool:
    """Whether it is an index, or a file of tiny samples, as the claim's writer makes it."""
    if not claim.content:
        return False
    with suppress(ValueError, InputError):  # The claim does not describe a dataset that can exist.
        shape, index = msgspec.json.decode(claim.content, type=Shape), claim.position(name)
        dataset = Dataset(id="", folder="", shape=shape, size_bytes=None, seed=claim.seed)
        if not name.endswith(".idx"):
            return _starts_alike(storage, name, _first_bytes(dataset, index))
        indexes = zip(index_names(shape, index), layout_of(shape, index).indexes(), strict=True)
        own_name, parts = next((each for each in indexes if name.endswith(each[0])), ("", ()))
        # Another tool makes the same index for the same shape, so check its data file too.
        data_name = name.removesuffix(own_name) + file_name(dataset, index)
        return _starts_alike(storage, name, b"".join(islice(parts, _INDEX_PARTS))) and (
            not storage.exists(data_name)
            or not (size_bytes := storage.size(data_name))
            or holds_payload(storage, claim, data_name, size_bytes)
            or _starts_alike(storage, data_name, _first_bytes(dataset, index))
        )
    return False


def _starts_alike(storage: Storage, name: str, wanted: bytes) -> bool:
    return bool(wanted) and wanted.startswith(storage.read(name, 0, len(wanted)))


def _first_bytes(dataset: Dataset, index: int) -> bytes:
    def stop(data: memoryview, offset: int) -> None:
        raise _Made(bytes(data))

    buffer = buffers.take(REQUEST_BYTES)
    try:
        FileStream(layout_of(dataset.shape, index), content_id(dataset), index, buffer, stop).run()
    except _Made as made:
        return bytes(made.args[0])
    finally:
        buffers.give_back(buffer)
    return b""
