"""Knows storebench's own files where the payload is not at its usual place."""

from storebench.storage.claims import Claim
from storebench.storage.storage import Storage
from storebench.workloads.checkpointing.dcp.recognition import is_library_file
from storebench.workloads.datasets.recognition import is_dataset_file


def is_own_file(storage: Storage, claim: Claim, name: str) -> bool:
    return is_dataset_file(storage, claim, name) or is_library_file(storage, claim, name)
