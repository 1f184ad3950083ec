"""Real jobs with little room in /dev/shm, or none."""

import os

import pytest

from private_mounts import after_mounting
from storebench.ranks import shared_memory

CELLS = "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS"
WORKLOAD = """
    def work(rank):
        with rank.timed("write"):
            rank.storage.write(f"{rank.index}", rank.broadcast(bytes(10_000)))

    def test_write(ranks):
        ranks.run(work)
"""
CONTAINER = "mount -t tmpfs -o size=64m none /dev/shm"
NEARLY_FULL = f"{CONTAINER}; fallocate -l 63m /dev/shm/other"
READ_ONLY = "mount -t tmpfs -o ro none /dev/shm"
MISSING = """
    mkdir dev; mount -t tmpfs none dev; cp -a /dev/null /dev/zero /dev/urandom dev
    mount --move dev /dev
"""


def run(product, script, *options, env=None):
    product.write("test_work.py", WORKLOAD)
    return product.pytest(*options, prefix=after_mounting(script), env=env)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("script", "options", "env"),
    [
        (CONTAINER, ["--sb-ranks=16"], {}),
        (NEARLY_FULL, ["--sb-ranks=4"], {}),
        (NEARLY_FULL, ["--sb-ranks=2"], {"UCX_TLS": "self,posix,tcp"}),
        (NEARLY_FULL, ["--sb-ranks=2", "--sb-launcher=openmpi"], {}),
    ],
    ids=["container", "nearly-full", "own-transports", "open-mpi"],
)
def test_ranks_run_in_little_shared_memory(product, script, options, env):
    done = run(product, script, *options, env=env)
    assert done.returncode == 0, done.output
    logs = "".join(path.read_text() for path in product.results.rglob("*.log"))
    assert "/dev/shm" not in logs


@pytest.mark.extended
@pytest.mark.parametrize(
    ("script", "said"),
    [(NEARLY_FULL, "has 1.00 MiB free"), (READ_ONLY, "cannot be"), (MISSING, "cannot be")],
    ids=["nearly-full", "read-only", "missing"],
)
def test_a_run_names_the_size_that_it_needs(product, script, said):
    done = run(product, script, "--sb-ranks=2", env={CELLS: "64"})
    assert done.returncode == 1
    assert f"/dev/shm on {os.uname().nodename} {said}" in done.output
    assert "MiB there for 2 ranks" in done.output


@pytest.mark.extended
def test_each_host_fits_its_own_and_doctor_names_one_that_cannot(cluster):
    product, hosts = cluster.product, "alpha:1,beta:3"
    product.write("test_work.py", WORKLOAD)
    cluster.run("beta", "mount -t tmpfs -o size=1m none /dev/shm")
    done = product.pytest(f"--sb-hosts={hosts}", prefix=cluster.prefix())
    assert done.returncode == 0, done.output

    cluster.run("beta", READ_ONLY)
    doctor = (*cluster.prefix(), "sh", "-c", f'"$1" -m storebench.cli doctor --hosts={hosts}', "sh")
    done = product.pytest(prefix=doctor)
    assert done.returncode == 1
    assert "/dev/shm on beta cannot be written" in " ".join(done.output.split())
    assert not cluster.survivors()


@pytest.mark.parametrize(
    ("ranks", "given", "cells"),
    [
        (1, {}, None),
        (1 << 40, {}, "8"),
        (1 << 40, {CELLS: "32"}, "32"),
        (1 << 40, {"MPICH_CH4_SHM_POSIX_IQUEUE_NUM_CELLS": "32"}, None),
    ],
)
def test_queues_shrink_only_for_want_of_room(tmp_path, monkeypatch, ranks, given, cells):
    monkeypatch.setattr(shared_memory, "FOLDER", str(tmp_path))
    shared_memory.fit_job(environment := dict(given), ranks)
    assert environment.get(CELLS) == cells
