"""Joins a job's ranks in PyTorch's process group, through which DCP agrees on its plans."""

import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch.distributed as dist

from storebench.errors import RankError
from storebench.ranks.rank import Rank

_INTERFACE_VARIABLE = "GLOO_SOCKET_IFNAME"
_TO_CONNECT = timedelta(minutes=2)
_FOR_THE_SLOWEST = timedelta(days=7)
"""A collective waits for the slowest rank's I/O. The watchdog says whether that has stalled."""


@contextmanager
def process_group(rank: Rank) -> Iterator[None]:
    """On one host it listens on the loopback alone, and otherwise on each host's own address."""
    spans_hosts = rank._activity.world.spans_hosts
    if not spans_hosts:
        os.environ[_INTERFACE_VARIABLE] = "lo"
    address = _own_address() if spans_hosts else "127.0.0.1"
    listener, place = None, ""
    if rank.index == 0:  # Left to itself, the store would listen on every interface.
        server = socket.create_server((address, 0), backlog=rank.count)
        place, listener = f"{address} {server.getsockname()[1]}", server.detach()
    host, port = rank.broadcast(place.encode()).decode().split()
    try:
        store = dist.TCPStore(
            host, int(port), rank.count, rank.index == 0, _TO_CONNECT, master_listen_fd=listener
        )
        dist.init_process_group(
            "gloo", store=store, rank=rank.index, world_size=rank.count, timeout=_FOR_THE_SLOWEST
        )
    except RuntimeError as error:
        raise _unreachable(str(error).partition("\n")[0]) from error
    yield
    rank.barrier()
    dist.destroy_process_group()


def _own_address() -> str:
    """This host's address, chosen in the same way as gloo chooses it."""
    if interface := os.environ.get(_INTERFACE_VARIABLE, "").partition(",")[0]:
        import psutil

        for found in psutil.net_if_addrs().get(interface, ()):
            if found.family == socket.AF_INET:
                return found.address
        raise _unreachable(f"this host has no IPv4 address on {interface}")
    name = socket.gethostname()
    try:
        address = socket.gethostbyname(name)
    except OSError as error:
        raise _unreachable(f"the host's name, {name}, has no IPv4 address") from error
    if ipaddress.ip_address(address).is_loopback:
        raise _unreachable(f"the host's name, {name}, stands for {address}")
    return address


def _unreachable(cause: str) -> RankError:
    return RankError(
        f"checkpoint.engine=torch cannot connect the ranks with gloo: {cause}. "
        f"Set {_INTERFACE_VARIABLE} to the network interface that joins the hosts."
    )
