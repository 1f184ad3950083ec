"""Recognises the files that PyTorch wrote for storebench, by the payload in their archives."""

import re

from storebench.storage.claims import Claim
from storebench.storage.payload import shows_moved_payload
from storebench.storage.storage import Storage
from storebench.workloads.checkpointing.dcp.files import METADATA, UNFINISHED_METADATA, file_name

_LOOK_BYTES = 16 << 10
_DATA_RECORD = re.compile(rb"/data/0FB..Z*", re.DOTALL)
"""The end of the header before a tensor's bytes: its name, and the padding that aligns them."""
_PICKLED_CLASS = b"torch.distributed.checkpoint.metadata"


def is_library_file(storage: Storage, claim: Claim, name: str) -> bool:
    folder, _, own_name = name.rpartition("/")
    if own_name.endswith(".distcp"):
        head = storage.read(name, 0, _LOOK_BYTES)
        starts = (record.end() for record in _DATA_RECORD.finditer(head))
        return any(shows_moved_payload(head[start : start + 64]) for start in starts)
    if own_name not in (METADATA, UNFINISHED_METADATA) or not claim.seed:
        return False
    if _PICKLED_CLASS not in storage.read(name, 0, _LOOK_BYTES):
        return False
    if claim.seed.encode() in storage.read(name, max(storage.size(name) - _LOOK_BYTES, 0)):
        return True
    first = f"{folder}/{file_name(0, 0)}"  # A killed writer has not got to the id.
    return own_name != METADATA and storage.exists(first) and is_library_file(storage, claim, first)
