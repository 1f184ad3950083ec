"""The fields of a system description.

A shape is a mapping (a key that ends in `?` is optional), a list of one shape, a tuple of the
allowed words, a range of whole numbers, a float for any number from it up, or a type.
"""

from typing import Any

ANY_OTHER = "*"
"""As a key, gives the shape of the keys that are not named."""

_COUNT, _WHOLE = range(1, 1 << 63), range(1 << 63)
_POWER = {
    "min_psus_active": _COUNT,
    "psus_configured": [
        {
            "unit_count": _COUNT,
            "inlet_voltage": _COUNT,
            "nameplate_power_watts": _COUNT,
            "efficiency": (
                *("Standard", "Bronze", "Silver", "Gold"),
                *("Platinum", "Titanium", "Ruby", "Unrated"),
            ),
        }
    ],
}
_PORT = {
    "unit_count": _COUNT,
    "type": ("ethernet", "infiniband", "other"),
    "state": ("up", "down"),
    "speed?": _COUNT,
    "traffic?": [("management", "data", "metadata", "backend")],
}
_PRODUCT = {"unit_count": _COUNT, "vendor_name": str, "model_name": str}
_DRIVE = _PRODUCT | {
    "interface": ("nvme", "sas", "sata", "other"),
    "media_type": ("HDD", "TLC", "QLC", "other"),
    "capacity_in_GB": _COUNT,
    ANY_OTHER: object,
}
_SETTINGS = [{"name": str, "value": str}]
_NODE = {
    "friendly_description": str,
    "quantity": _COUNT,
    "chassis": {
        "model_name": str,
        "cpu_model": str,
        "cpu_qty": _COUNT,
        "cpu_cores": _COUNT,
        "memory_capacity": _COUNT,
        "rack_units?": _COUNT,
        "power?": _POWER,
    },
    "operating_system": {"name": str, "version": str},
    "networking?": [_PORT],
    "drives?": [_DRIVE],
    "environment?": _SETTINGS,
    "sysctl?": _SETTINGS,
}
_SWITCH = _PRODUCT | {
    "ports": [_PORT],
    "rack_units": _COUNT,
    "configuration?": [object],
    "power?": _POWER,
}
_SOLUTION = {
    "submission_name": str,
    "friendly_description": str,
    "architecture": {
        "storage_location": ("remote", "local", "remote_and_local"),
        "benchmark_API": ("file", "object", "daos"),
        "product_API": ("file", "object", "block"),
        "client_footprint": ("open_source", "closed_source", "n/a"),
        "client_installation": ("in_box", "installable", "n/a"),
    },
    "capabilities": {
        "multi_host": bool,
        "simultaneous_write": bool,
        "simultaneous_read": bool,
        "remap_time_in_seconds": _WHOLE,
    },
    "usable_capacity_tib": 1.0,
    "availability": ("available", "preview", "RDI"),
    "int_client_store_tib?": 1.0,
}
REMAP_KEY = "system.remap_time_in_seconds"
CAPABILITY_KEYS = ("system.multi_host", "system.simultaneous_write", "system.simultaneous_read")
"""With the remap time, what a run or a system description declares of the storage."""
CAPABILITIES_2_0 = {
    "multi_host_support": "multi_host",
    "simultaneous_write_support": "simultaneous_write",
    "simultaneous_read__support": "simultaneous_read",
}
SPELLINGS = {"simultaneous_read_support": "simultaneous_read__support"}
"""Some submitters corrected the slip in 2.0's example."""
SCHEMAS: dict[str, dict[str, Any]] = {
    "3.0": {
        "system_under_test": {
            "solution": _SOLUTION,
            "deployment": ("onprem", "cloud"),
            "clients": [_NODE],
            "product_nodes?": [_NODE],
            "product_switches?": [_SWITCH],
            "total_rack_units?": _WHOLE,
            "rack_power_supplies?": [object],
        }
    },
    # 2.0 published an example and no schema, so other keys are let through.
    "2.0": {
        "System": {
            "name": str,
            "description": str,
            "type?": str,
            "shared_capabilities?": dict.fromkeys(CAPABILITIES_2_0, bool) | {ANY_OTHER: object},
            ANY_OTHER: object,
        },
        "Nodes": {ANY_OTHER: {"quantity": _COUNT, ANY_OTHER: object}},
        ANY_OTHER: object,
    },
}
