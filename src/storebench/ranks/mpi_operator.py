"""What the Kubeflow MPI operator tells the launcher pod of an MPIJob."""

import socket
from collections.abc import Mapping
from pathlib import Path

from storebench.errors import InputError
from storebench.ranks.hosts import HostSlots, read_host_file

_USUAL_FILE = "/etc/mpi/hostfile"
_FILE_VARIABLES = ("HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE", "OMPI_MCA_orte_default_hostfile")
"""The operator sets one of them, by the job's mpiImplementation."""


def operator_host_file(environment: Mapping[str, str]) -> str | None:
    """The host file, or None outside a launcher pod.

    Sites set the MPIs' variables too, so those alone do not show that this is a pod.
    """
    paths = [path for name in _FILE_VARIABLES if (path := environment.get(name))]
    is_in_pod = environment.get("KUBERNETES_SERVICE_HOST") or _USUAL_FILE in paths
    role = environment.get("K_MPI_JOB_ROLE")  # Kubeflow's other runtimes set none.
    if not (role == "launcher" if role else is_in_pod):
        return None
    # The image may set another MPI's variable.
    return _USUAL_FILE if _USUAL_FILE in paths else next(iter(paths), None)


def operator_hosts(environment: Mapping[str, str]) -> tuple[HostSlots, ...]:
    if not (path := operator_host_file(environment)):
        return ()
    try:
        hosts = read_host_file(Path(path))
    except InputError as error:
        raise InputError(
            f"Cannot use the MPI operator's host file: {error} The operator writes it from the "
            "MPIJob's Worker replicas and slotsPerWorker, so check those, or name the hosts "
            "with --sb-hosts=."
        ) from None
    # With runLauncherAsWorker the file lists this pod, which needs neither DNS nor an sshd.
    own = socket.gethostname()
    return tuple(
        HostSlots(own, host.slots) if host.name.partition(".")[0] == own else host for host in hosts
    )


def pod_address() -> str | None:
    """This pod's IPv4 address, which Kubernetes writes in its /etc/hosts."""
    try:
        address = socket.gethostbyname(socket.gethostname())
    except OSError:
        return None
    return None if address.startswith("127.") else address
