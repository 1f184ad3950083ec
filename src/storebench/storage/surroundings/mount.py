"""A mount's settings. Only what is known to hold no secret is kept."""

import re

from storebench.inputs.credentials import MASK, redact
from storebench.storage.mounts import MountEntry
from storebench.storage.surroundings.kernel_files import Settings, found, read_settings

_OPTIONS = """
    ro rw sync dirsync mand lazytime atime diratime relatime strictatime suid dev exec symfollow
    acl user_xattr xattr quota usrquota grpquota prjquota discard barrier dax seclabel
    data commit stripe delalloc dioread_nolock dioread_lock journal_checksum journal_async_commit
    auto_da_alloc errors attr2 inode32 inode64 logbufs logbsize sunit swidth allocsize largeio wsync
    swalloc compress compress-force ssd datacow datasum autodefrag space_cache flushoncommit
    size nr_inodes huge mpol swap volatile metacopy redirect_dir index xino
    allow_other default_permissions max_read blksize msize trans cache
    vers minorversion proto addr port rsize wsize bsize rasize nconnect max_connect hard soft
    softerr softreval timeo retrans sec xprtsec ac acregmin acregmax acdirmin acdirmax actimeo cto
    lock local_lock lookupcache rdirplus fsc sharecache resvport write trunkdiscovery
    seal sign multichannel max_channels rdma serverino brl strictsync closetimeo
    flock localflock checksum lruresize lazystatfs always_ping encrypt
    dcache crc ms_mode readdir_max_bytes readdir_max_entries
    readcache writecache forcedirect readahead_kb
"""
"""Each may also start with `no`."""
_VALUE = r"[\w.:+-]{1,64}"
_PATH = r"/[\w./+ -]*"
_HOST = r"(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::\d{1,5})?"
_NAMED_BY_SOURCE = ("zfs", "gpfs", "wekafs", "beegfs", "virtiofs", "9p")


def mount_settings(mount: MountEntry) -> Settings:
    yield "mount.type", mount.filesystem
    yield "mount.point", redact(mount.point)
    yield "mount.source", public_source(mount.source, mount.filesystem)
    allowed, left_out = set(_OPTIONS.split()), 0
    lists = {"options": mount.own_options, "filesystem_options": mount.filesystem_options}
    for key, options in lists.items():
        flags = []
        for name, equals, value in (option.partition("=") for option in options):
            is_known = name in allowed or name.removeprefix("no") in allowed
            if is_known and not equals:
                flags.append(name)
            elif is_known and re.fullmatch(_VALUE, value):
                yield f"mount.option.{name}", value
            else:
                left_out += 1
        yield f"mount.{key}", ",".join(flags)
    yield "mount.options_left_out", str(left_out)
    yield from read_settings(
        "mount", found(f"sys/class/bdi/{mount.device_number}"), "read_ahead_kb"
    )


def public_source(source: str, filesystem: str) -> str:
    """A device, a folder, an export or a server. FUSE and tmpfs take any text at all."""
    if filesystem == "lustre" and re.fullmatch(rf"(?:[\w.:-]+@[a-z\d]+[,:])+{_PATH}", source):
        return source
    if source in ("none", "shm", filesystem.removeprefix("fuse.")):
        return source
    if re.search(r"[?#].*@", source, re.S):  # Either could be inside the other's secret.
        return MASK
    lead = re.match(r"(?:[a-z][a-z\d+]*:)?//|", source)
    scheme = lead[0] if lead else ""
    place = re.split(r"[?#]", source.removeprefix(scheme).rpartition("@")[2])[0]
    if ":" in scheme:  # A URL's path can be a token, as in a shared link.
        place, shape = place.partition("/")[0], _HOST
    elif scheme:
        shape = f"{_HOST}{_PATH}"
    elif filesystem in _NAMED_BY_SOURCE:
        shape = r"[\w./-]+"
    else:
        shape = rf"(?:{_HOST}(?:,{_HOST})*:)?{_PATH}"
    return redact(scheme + place) if re.fullmatch(shape, place) else MASK
