"""A real two-node Slurm, in namespaces of its own, so that it listens to nothing outside."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from product import counts, wait_for
from storebench.results.reader import read_results

pytestmark = pytest.mark.extended

CONFIGURATION = """
ClusterName=test
SlurmctldHost=alpha
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=alpha,beta CPUs=3
PartitionName=all Nodes=alpha,beta Default=YES State=UP
"""
DYING = """
    import os, time

    def work(rank):
        os.kill(os.getpid(), 9) if rank.index == 4 else time.sleep(600)

    def test_write(ranks):
        ranks.run(work)
"""
TWO_JOBS = """
import os, pathlib, sys
from storebench.ranks.allocation import allocated_hosts
from storebench.ranks.job import Job
from storebench.ranks.launchers import Placement, launch_for

os.environ["HYDRA_LAUNCHER"] = "slurm"
del os.environ["HYDRA_LAUNCHER_EXEC"]
for launcher in ("srun", "embedded"):
    launch = launch_for(Placement(allocated_hosts(os.environ), launcher), 5)
    jobs = [Job(launch, 5, 5, pathlib.Path("log"), lambda event: None) for _ in range(2)]
    print([len(job.hosts()) for job in jobs])
    for job in jobs:
        job.finish()
"""


@pytest.fixture
def slurm(cluster):
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "salloc"))):
        pytest.skip("Slurm and munge are not installed")
    # Not in tmp_path: the path of a socket has to be short.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "key").write_bytes(os.urandom(128))
        Path(folder, "key").chmod(0o600)
        Path(folder, "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        env = cluster.product.env
        env["SLURM_CONF"] = f"{folder}/slurm.conf"
        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        munged = ["munged", "-F", *(f"--{flag}={folder}/{name}" for flag, name in files.items())]
        daemons = []
        try:
            for command in (munged, ["slurmctld", "-D"], ["slurmd", "-D"]):
                daemons.append(subprocess.Popen([*cluster.prefix(), *command], env=env))
                wait_for(Path(folder, "munge.socket").exists, timeout=10)
            daemons.append(subprocess.Popen([*cluster.prefix("beta"), "slurmd", "-D"], env=env))
            state = [*cluster.prefix(), "sinfo", "-h", "-o", "%t"]
            wait_for(
                lambda: subprocess.run(state, env=env, capture_output=True).stdout == b"idle\n", 20
            )
            yield (*cluster.prefix(), "salloc", "--nodes=2", "--ntasks=5")
        finally:
            for daemon in daemons:
                daemon.kill()
                daemon.wait()


def test_srun_takes_the_allocation_and_names_a_dead_rank(cluster, slurm):
    product = cluster.product
    product.write("test_dying.py", DYING)
    done = product.pytest("--sb-launcher=srun", prefix=slurm)
    assert done.returncode == 1
    assert "Lost rank 4 on beta" in done.output, done.output
    wait_for(lambda: not [p for p in cluster.processes() if "python" in p.name()], timeout=10)

    shutil.rmtree(product.results)
    options = ("--sb-launcher=srun", "--sb-scale=0.00002", *counts(1, 1))
    done = product.suite("checkpointing", *options, prefix=slurm)
    assert done.returncode == 0, done.output
    hosts = read_results([product.results]).runs[0].hosts
    assert {host.name: host.ranks for host in hosts} == {"alpha": (0, 1, 2), "beta": (3, 4)}


def test_jobs_share_an_allocation_as_the_pipelines_stages_do(cluster, slurm):
    command = [*slurm, sys.executable, "-c", TWO_JOBS]
    done = subprocess.run(command, env=cluster.product.env, capture_output=True, text=True)
    assert done.stdout == "[2, 2]\n" * 2, done.stderr
