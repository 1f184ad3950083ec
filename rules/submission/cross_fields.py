"""What the fields of a 3.0 description must say of each other.

A field that broke the schema is None here, and is not blamed a second time.
"""

from collections.abc import Iterator
from typing import Any

from storebench.rules.submission.departure import Departure

KeyPath = tuple[str | int, ...]
Faults = Iterator[tuple[KeyPath, str]]
Block = dict[str, Any]


def _items(block: Block, *keys: str, at: KeyPath = ()) -> list[tuple[KeyPath, Block]]:
    return [
        ((*at, key, index), item)
        for key in keys
        for index, item in enumerate(block.get(key) or ())
        if item
    ]


def _boxes(system: Block, *kinds: str) -> list[tuple[KeyPath, Block]]:
    """Whatever has rack units and power: each switch, and the chassis of those nodes."""
    nodes = _items(system, *kinds)
    chassis = [((*at, "chassis"), node["chassis"]) for at, node in nodes if node.get("chassis")]
    return chassis + _items(system, "product_switches")


def _solution(system: Block, key: str) -> Block:
    return (system.get("solution") or {}).get(key) or {}


def remap(system: Block) -> Faults:
    declared = _solution(system, "capabilities")
    flags = [declared.get(f"simultaneous_{phase}") for phase in ("write", "read")]
    remap_s = declared.get("remap_time_in_seconds")
    if None not in (*flags, remap_s) and all(flags) != (remap_s == 0):
        place = ("solution", "capabilities", "remap_time_in_seconds")
        yield place, "must be 0 exactly when both simultaneous flags are true"


def client_software(system: Block) -> Faults:
    values = [
        _solution(system, "architecture").get(f"client_{key}")
        for key in ("footprint", "installation")
    ]
    if None not in values and values.count("n/a") == 1:
        place = ("solution", "architecture", "client_footprint")
        yield place, "and client_installation must both be n/a, or neither"


def supplies(system: Block) -> Faults:
    for at, box in _boxes(system, "clients", "product_nodes"):
        power = box.get("power") or {}
        counts: list[Any] = [psu.get("unit_count") for _, psu in _items(power, "psus_configured")]
        if counts and all(counts) and (power.get("min_psus_active") or 0) > sum(counts):
            yield (*at, "power", "min_psus_active"), f"exceeds the {sum(counts)} installed"


def ports(system: Block) -> Faults:
    for at, owner in _items(system, "clients", "product_nodes", "product_switches"):
        for place, port in _items(owner, "networking", "ports", at=at):
            for key in ("speed", "traffic"):
                if port.get("state") == "up" and port.get(key, []) == []:
                    yield place, f"is up, so it needs {key}"


def deployment(system: Block) -> Faults:
    kind = system.get("deployment")
    for at, box in _boxes(system, "clients", "product_nodes"):
        for key in ("rack_units", "power") if at[-1] == "chassis" else ("power",):
            if kind == "onprem" and key not in box:
                yield at, f"needs {key} on premises"
            if kind == "cloud" and key in box:
                yield (*at, key), "is not allowed in the cloud"
    if kind == "cloud" and system.get("product_switches"):
        yield ("product_switches",), "is not allowed in the cloud"


def rack_total(system: Block) -> Faults:
    parts: list[tuple[Any, Any]] = [
        (
            item.get("quantity", item.get("unit_count")),
            (item.get("chassis") or item).get("rack_units"),
        )
        for _, item in _items(system, "product_nodes", "product_switches")
    ]
    if system.get("deployment") == "onprem" and all(map(all, parts)) and not _lacks_nodes(system):
        total = sum(count * units for count, units in parts)
        if system.get("total_rack_units", 0) not in (None, total):
            yield ("total_rack_units",), f"must be {total}, the product nodes' plus the switches'"


def location(system: Block) -> Faults:
    where = _solution(system, "architecture").get("storage_location")
    if where == "local" and system.get("product_switches"):
        yield ("product_switches",), "is not allowed with local storage"
    if where in ("remote", "remote_and_local"):
        for at, node in _items(system, "clients", "product_nodes"):
            if node.get("networking", []) == []:
                yield at, "needs networking with remote storage"
    if _lacks_nodes(system):
        yield ("product_nodes",), Departure("is needed for remote storage on premises")


def _lacks_nodes(system: Block) -> bool:
    where = _solution(system, "architecture").get("storage_location")
    needs_them = system.get("deployment") == "onprem" and where in ("remote", "remote_and_local")
    return needs_them and system.get("product_nodes", []) == []


CHECKS = (remap, client_software, supplies, ports, deployment, rack_total, location)
