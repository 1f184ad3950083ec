"""The settings of the NFS and Lustre clients that are not among a mount's options."""

import glob
import os
import struct

from storebench.storage.surroundings.kernel_files import Settings, found, read_settings

MAX_TARGETS = 32
"""Lustre has a folder of settings for each of up to thousands of targets."""

_NFS = {
    "proc/sys/sunrpc": "tcp_slot_table_entries tcp_max_slot_table_entries",
    "proc/sys/fs/nfs": "nfs_congestion_kb",
    "sys/module/nfs/parameters": "max_session_slots",
}
_LUSTRE_ROOTS = ("sys/fs/lustre", "proc/fs/lustre", "sys/kernel/debug/lustre")
"""Releases differ in which of these holds a setting."""
_LUSTRE = {
    ("llite", "?" * 16): "max_read_ahead_mb max_read_ahead_per_file_mb max_read_ahead_whole_mb "
    "max_cached_mb statahead_max",
    ("osc", "OST*"): "max_rpcs_in_flight max_pages_per_rpc max_dirty_mb checksums",
    ("mdc", "MDT*"): "max_rpcs_in_flight max_mod_rpcs_in_flight",
    ("lov", "clilov-*"): "stripecount stripesize",
}
_LAYOUT = struct.Struct("=I20xIh2x16s")
"""`struct lov_user_md_v3`: the magic, stripe size, stripe count and pool."""
_PLAIN, _POOLED, _COMPOSITE = 0x0BD10BD0, 0x0BD30BD0, 0x0BD60BD0


def nfs_settings() -> Settings:
    for folder, names in _NFS.items():
        yield from read_settings("nfs", found(folder), names)


def lustre_settings(filesystem_name: str) -> Settings:
    for root in _LUSTRE_ROOTS:
        yield from read_settings("lustre", found(root), "version")
        for (layer, instance), names in _LUSTRE.items():
            instances = found(f"{root}/{layer}/{glob.escape(filesystem_name)}-{instance}")
            yield from read_settings(f"lustre.{layer}", instances[:MAX_TARGETS], names)


def lustre_layout(folder: str) -> Settings:
    """What `lfs getstripe -d` shows."""
    try:
        data = os.getxattr(folder, "lustre.lov")
    except OSError:
        return
    magic, size_bytes, count, pool = _LAYOUT.unpack_from(data.ljust(_LAYOUT.size, b"\0"))
    if magic == _COMPOSITE:
        yield "lustre.stripe_count", "composite"
    elif magic in (_PLAIN, _POOLED):
        yield "lustre.stripe_count", str(count)
        yield "lustre.stripe_bytes", str(size_bytes)
    if magic == _POOLED:
        yield "lustre.pool", os.fsdecode(pool.partition(b"\0")[0])
