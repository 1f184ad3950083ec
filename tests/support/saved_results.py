"""A real results folder of every workload, made with as few runs as can be."""

import shutil
import tarfile

import pytest

from product import CHECKOUT, Product
from tiny_runs import passes

FIRST_RELEASE = CHECKOUT / "tests/compatibility/releases/0.1.0/files.tar.gz"


@pytest.fixture(scope="session")
def saved_results(tmp_path_factory):
    """Copies a case of release 0.1.0, or a tiny run of a workload that came later."""
    root = tmp_path_factory.mktemp("saved")
    with tarfile.open(FIRST_RELEASE) as archive:
        for member in archive:
            if "/storebench-results/" in member.name and member.name.endswith(".json"):
                (root / member.name).parent.mkdir(parents=True, exist_ok=True)
                (root / member.name).write_bytes(archive.extractfile(member).read())

    def copy(name):
        product = Product(root / name)
        if not product.folder.exists():
            product.folder.mkdir()
            passes(product, name)
        return shutil.copytree(product.results, tmp_path_factory.mktemp(name) / "results")

    return copy
