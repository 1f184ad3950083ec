"""Builds the command that starts the ranks."""

import os
import shlex
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from storebench.errors import InputError, unknown
from storebench.ranks import numa, protocol, shared_memory
from storebench.ranks.hosts import HostSlots, spread
from storebench.ranks.installations import (
    LIBRARY_VARIABLE,
    MPICH_LIBRARY,
    OPENMPI_LIBRARY,
    embedded_file,
    library_beside,
    site_program,
)
from storebench.ranks.mpi_operator import operator_host_file, pod_address

RANK_PROGRAM = ("/bin/sh", str(Path(__file__).with_name("witness.sh")), sys.executable)
FORWARDED = (
    *("STOREBENCH_", "PYTHON", "MPI4PY_", "OPENBLAS_", "LD_LIBRARY_PATH"),
    *("SSL_CERT_", "REQUESTS_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("AWS_", "AZURE_", "AZURITE_", "IDENTITY_", "MSI_"),
    *("GOOGLE_", "CLOUDSDK_", "GCE_", "NO_GCE_CHECK", "STORAGE_EMULATOR_HOST"),
)
"""Prefixes of the variables that Open MPI is told to pass on. Other launchers pass them all."""
_OVER_SSH = ("embedded", "hydra", "openmpi")
OVERLAP_VARIABLE = "SLURM_OVERLAP"
# An enclosing job step's numbers would make witness.sh name the wrong rank.
_NOT_INHERITED = ("MPI4PY_MPIABI", "OMPI_COMM_WORLD_RANK", "PALS_RANKID", "PMI_RANK", "PMIX_RANK")


class Placement(Struct, frozen=True):
    """Where and how ranks start. With no hosts, they start on this one."""

    hosts: tuple[HostSlots, ...] = ()
    launcher: str = "embedded"
    """A key of LAUNCHERS, or "command" for the user's own."""
    arguments: tuple[str, ...] = ()
    """Extra arguments, or the whole of the user's command."""

    @property
    def is_local(self) -> bool:
        """Whether every rank is known to run on this host."""
        if not self.hosts:
            return self.launcher in _OVER_SSH
        return all(is_this_host(host.name) for host in self.hosts)

    @property
    def slots(self) -> int | None:
        """How many ranks the hosts ask for, if each of them says."""
        counts = [host.slots or 0 for host in self.hosts]
        return sum(counts) if counts and all(counts) else None


class Launch(Struct, frozen=True):
    arguments: tuple[str, ...]
    environment: dict[str, str]
    is_local: bool = True
    hosts: tuple[str, ...] = ()
    awaited: tuple[str, ...] = ()
    """The hosts that may still be starting, and that the launcher reaches over ssh."""


class Wanted(NamedTuple):
    ranks: int
    counts: dict[str, int]
    """Ranks by host, or nothing if no hosts were named."""
    is_local: bool
    environment: dict[str, str]

    @property
    def hosts(self) -> str:
        counts = self.counts or {"localhost": self.ranks}
        return ",".join(f"{name}:{count}" for name, count in counts.items())


def is_this_host(name: str) -> bool:
    own = socket.gethostname().lower()
    return name.lower() in ("localhost", "127.0.0.1", own, own.partition(".")[0])


def parse_launcher(text: str, origin: str) -> tuple[str, tuple[str, ...]]:
    """A launcher's name and extra arguments, or a whole command if it holds {ranks}."""
    try:
        words = tuple(shlex.split(text))
    except ValueError as error:
        raise InputError(f"{origin}: {error}. Close the quote.") from None
    if "{ranks}" in text:
        return "command", words
    if words[0].lower() not in LAUNCHERS:
        advice = "A command of your own must hold {ranks}, such as 'mpirun -n {ranks}'."
        raise InputError(f"{unknown('launcher', words[0], LAUNCHERS, origin)} {advice}")
    return words[0].lower(), words[1:]


def launch_for(placement: Placement, ranks: int, on_numa_nodes: bool = True) -> Launch:
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    numa.is_wanted(environment)  # A wrong value is refused here, and not by every rank.
    if not on_numa_nodes:
        environment[numa.VARIABLE] = "off"
    # Launchers start in /, since a host may lack this folder. witness.sh enters it where it can.
    environment |= {"OPENBLAS_NUM_THREADS": "1", "STOREBENCH_WORKING_FOLDER": os.getcwd()}
    environment[protocol.LEASE_VARIABLE] = ""  # Set later, but forwarded by name from here.
    # The pipeline's jobs share an allocation, in which Hydra and Open MPI call srun too.
    is_exclusive = any(word.startswith("--exclusive") for word in placement.arguments)
    if not is_exclusive and "SLURM_EXCLUSIVE" not in environment:
        environment.setdefault(OVERLAP_VARIABLE, "1")
    counts = spread(placement.hosts, ranks) if placement.hosts else {}
    shared_memory.fit_job(environment, max(counts.values(), default=ranks))
    wanted = Wanted(ranks, counts, placement.is_local, environment)
    command = LAUNCHERS[placement.launcher](wanted) if placement.launcher != "command" else []
    for word in placement.arguments:
        command.append(word.replace("{ranks}", str(ranks)).replace("{hosts}", wanted.hosts))
    awaited: tuple[str, ...] = ()
    if placement.launcher in _OVER_SSH and operator_host_file(environment):
        awaited = tuple(name for name in counts if not is_this_host(name))
    if awaited and placement.launcher != "openmpi":
        command += _call_back_options(placement.arguments)
    return Launch((*command, *RANK_PROGRAM), environment, wanted.is_local, tuple(counts), awaited)


def _call_back_options(given: tuple[str, ...]) -> list[str]:
    """Hydra's proxies call the launcher by name, but a new pod's name reaches DNS late."""
    address = None if "-localhost" in given else pod_address()
    return ["-localhost", address] if address else []


def _embedded(wanted: Wanted) -> list[str]:
    """The MPICH that is installed with storebench. It reaches other hosts over ssh.

    It ran on two hosts made of namespaces.
    """
    wanted.environment[LIBRARY_VARIABLE] = embedded_file(MPICH_LIBRARY)
    return [embedded_file("mpiexec.hydra"), *_hydra_options(wanted)]


def _hydra(wanted: Wanted) -> list[str]:
    """The site's MPICH `mpiexec`, with the `libmpi.so.12` of the same installation.

    Only its arguments were checked. They are those of `embedded`.
    """
    program = site_program("mpiexec.hydra", "mpiexec")
    wanted.environment.setdefault(LIBRARY_VARIABLE, library_beside(program, MPICH_LIBRARY))
    return [program, *_hydra_options(wanted)]


def _hydra_options(wanted: Wanted) -> list[str]:
    here = ["-launcher", "fork", "-hosts", "localhost"]
    where = here if wanted.is_local else ["-hosts", wanted.hosts]
    # Without auto-cleanup the survivors of a dead rank get a signal, and can tidy up.
    return [*where, "-rmk", "user", "-disable-auto-cleanup", "-wdir", "/", "-n", str(wanted.ranks)]


def _openmpi(wanted: Wanted) -> list[str]:
    """The site's `mpirun`, with the `libmpi.so.40` of the same installation.

    Open MPI 4.1 ran on two hosts made of namespaces.
    """
    program = site_program("mpirun.openmpi", "mpirun")
    wanted.environment.setdefault(LIBRARY_VARIABLE, library_beside(program, OPENMPI_LIBRARY))
    names = sorted(name for name in wanted.environment if name.upper().startswith(FORWARDED))
    return [
        *(program, "-n", str(wanted.ranks), "--host", wanted.hosts, "--wdir", "/"),
        *("--bind-to", "none", "--oversubscribe"),
        *(["--allow-run-as-root"] if os.geteuid() == 0 else []),
        *(word for name in names for word in ("-x", name)),
    ]


def _srun(wanted: Wanted) -> list[str]:
    """Slurm's `srun --overlap --mpi=pmi2`, with the embedded MPI library.

    Slurm 22.05 ran on two nodes made of namespaces.
    """
    command = [site_program("srun"), f"--ntasks={wanted.ranks}", "--input=0", "--chdir=/"]
    command += ["--export=ALL", "--cpu-bind=none", "--kill-on-bad-exit=1"]
    if wanted.environment.get(OVERLAP_VARIABLE) == "1":
        command.append("--overlap")
    if LIBRARY_VARIABLE not in wanted.environment:
        wanted.environment[LIBRARY_VARIABLE] = embedded_file(MPICH_LIBRARY)
        command.append("--mpi=pmi2")
    if len(counts := set(wanted.counts.values())) == 1:
        command += [f"--nodes={len(wanted.counts)}", f"--ntasks-per-node={max(counts)}"]
        command.append(f"--nodelist={','.join(wanted.counts)}")
    elif counts:
        each = (name for name, count in wanted.counts.items() for _ in range(count))
        command += ["--distribution=arbitrary", f"--nodelist={','.join(each)}"]
    return command


def _pals(wanted: Wanted) -> list[str]:
    """HPE's `mpiexec`, with the `libmpi.so.12` of `cray-mpich-abi`. Every host but the last must
    get the same number of ranks.

    Only its arguments were checked, against the options of HPE's `cray mpiexec`.
    """
    wanted.environment.setdefault(LIBRARY_VARIABLE, MPICH_LIBRARY)
    command = [site_program("mpiexec"), "-n", str(wanted.ranks), "--cpu-bind", "none"]
    if counts := list(wanted.counts.values()):
        if any(count != max(counts) for count in counts[:-1]) or counts[-1] > counts[0]:
            raise InputError(
                f"PALS fills every host but the last alike, so it cannot start {wanted.hosts}. "
                "Choose a number of ranks that the hosts share evenly."
            )
        command += ["--ppn", str(counts[0]), "--hosts", ",".join(wanted.counts)]
    return [*command, "--wdir", "/"]


LAUNCHERS: dict[str, Callable[[Wanted], list[str]]] = {
    "embedded": _embedded,
    "hydra": _hydra,
    "openmpi": _openmpi,
    "srun": _srun,
    "pals": _pals,
}
"""Each returns its command, and names its MPI library in the environment.

The reference shows the two paragraphs of each docstring: what it runs, and how it was tested.
"""
