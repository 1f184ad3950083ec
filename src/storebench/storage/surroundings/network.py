"""The speed and MTU of the links that a storage's traffic may take.

Their names are not kept: those of equal hosts differ, and a container's change at each start.
"""

import socket
from contextlib import suppress
from pathlib import Path

from storebench.storage.devices import attribute
from storebench.storage.surroundings.kernel_files import Settings, found, read_settings


def network_settings(servers: list[str]) -> Settings:
    routed = [_link_to(server) for server in servers]
    if routed and all(routed):
        links = [link for name in set(routed) for link in found(f"sys/class/net/{name}")]
        yield "network.links", f"{len(set(routed))} to the server"
    else:
        links = _working_links()
        yield "network.links", f"{len(links)} up"
    yield from read_settings("network", links, "mtu")
    for _, speed in read_settings("network", links, "speed"):
        if speed != "-1":  # A virtual card has none.
            yield "network.speed_mbit_per_s", speed


def _link_to(server: str) -> str | None:
    """Connecting a UDP socket sends nothing. A name is not looked up, as that would."""
    import psutil

    number = "127.0.0.1" if server == "localhost" else server
    with suppress(OSError, UnicodeError):
        family, *_, address = socket.getaddrinfo(number, 9, flags=socket.AI_NUMERICHOST)[0]
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(address)
            own = probe.getsockname()[0]
        if own == address[0]:
            return "lo"
        for name, addresses in psutil.net_if_addrs().items():
            if any(each.address.partition("%")[0] == own for each in addresses):
                return str(name).partition(":")[0]
    return None


def _working_links() -> list[Path]:
    """The host's cards. A container has none, and its virtual links stand in for them."""
    cards = [device.parent for device in found("sys/class/net/*/device")]
    links = cards or [link for link in found("sys/class/net/*") if link.name != "lo"]
    return [link for link in links if attribute(link, "operstate") in ("up", "unknown")]
