"""The name of this host's CPU."""

import contextlib
import os

_ARM_CORES = {
    ("0x41", "0xd0c"): "Neoverse-N1",
    ("0x41", "0xd40"): "Neoverse-V1",
    ("0x41", "0xd49"): "Neoverse-N2",
    ("0x41", "0xd4f"): "Neoverse-V2",
    ("0x41", "0xd84"): "Neoverse-V3",
    ("0x41", "0xd8e"): "Neoverse-N3",
}
"""Arm's server cores. Linux gives only these two numbers, the implementer's and the part's."""


def cpu_model(cpuinfo: str = "/proc/cpuinfo") -> str:
    """That of the first core, or just the architecture if the kernel tells no more."""
    fields: dict[str, str] = {}
    with contextlib.suppress(OSError), open(cpuinfo, errors="replace") as lines:
        for line in lines:
            key, _, value = line.partition(":")
            fields[key.strip()] = value.strip()
            if "model name" in fields or "CPU part" in fields:  # The rest is slow on a large host.
                break
    machine = os.uname().machine
    if part := fields.get("CPU part"):
        maker = fields.get("CPU implementer", "unknown")
        return _ARM_CORES.get((maker, part), f"{machine} (implementer {maker}, part {part})")
    return fields.get("model name") or machine
