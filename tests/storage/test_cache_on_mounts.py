"""The cache state of real reads on real mounts."""

import json
import os
import subprocess
import sys

import pytest

from private_mounts import after_mounting, loop_mount

pytestmark = pytest.mark.extended

READ = """
import json, os
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage

found = []
for direct in (False, True):
    backend, meter = open_backend(os.path.abspath("m"), direct=direct), Meter()
    storage = Storage(backend, meter)
    if not storage.exists("f"):
        storage.write("f", os.urandom(1 << 20))
    storage.evict("f")
    meter.begin()
    storage.read("f")
    cache = meter.finish(backend).cache
    found.append(f"{cache.state}: {cache.reason}")
print(json.dumps(found))
"""
MEMORY = "mkdir ram; mount -t tmpfs none ram\n"
DIRECT = "--direct-io=on"
PARTITIONED = """
    truncate -s 64M ram/image; mkdir m
    device=$(losetup --find --show --partscan ram/image)
    { addpart $device 1 2048 100000 && mkfs.ext4 -q ${device}p1 && mount ${device}p1 m; } || true
    losetup --detach $device; mountpoint -q m
"""
OVERLAY = """
    mkdir m low under/up under/work
    mount -t overlay -o lowerdir=low,upperdir=$PWD/under/up,workdir=$PWD/under/work none m
"""
LOWER = """
    mkdir m up work
    mount -t overlay -o lowerdir=$PWD/under,upperdir=$PWD/up,workdir=$PWD/work none m
"""
RAM_LOOP = MEMORY + loop_mount("ram/image", "under")
FILLED = RAM_LOOP + "head -c 1M /dev/urandom > under/f; sync under/f"
HIDE = "umount --lazy under"
HIDDEN = "unknown: a layer of the overlay cannot be seen"
EROFS = "mkdir tree; head -c 1M /dev/urandom > tree/f; mkfs.erofs --quiet image tree\n"
FUSE = "mkdir disk m; bindfs --no-allow-other {} disk m"
GATEWAY = FUSE + "; mv disk elsewhere"
"""The daemon keeps its folder, but the source that the mount names is gone."""
BEHIND = "behind the FUSE mount"
IS_MEMORY = "cached: loop"
BYPASSED = (
    "cold: a direct read left the page cache empty; the FUSE daemon's own cache cannot be seen"
)
CASES = {
    "loop-on-tmpfs": (MEMORY + loop_mount("ram/image", "m"), IS_MEMORY, IS_MEMORY),
    "deleted-image": (MEMORY + loop_mount("ram/i", "m") + "rm ram/i", IS_MEMORY, IS_MEMORY),
    "partition": (MEMORY + PARTITIONED, IS_MEMORY, IS_MEMORY),
    "overlay": (RAM_LOOP + OVERLAY, IS_MEMORY, IS_MEMORY),
    "lower-layer": (FILLED + LOWER + "touch up/other", *["unknown: loop"] * 2),
    "hidden-lower-layer": (FILLED + LOWER + HIDE, HIDDEN, HIDDEN),
    "hidden-upper-layer": (RAM_LOOP + OVERLAY + HIDE, HIDDEN, HIDDEN),
    "buffered-loop": (loop_mount("image", "m"), *["unknown: the file behind loop"] * 2),
    "direct-loop": (loop_mount("image", "m", DIRECT), *["cold: the disk served 100%"] * 2),
    "unlisted": (
        EROFS + loop_mount("image", "m", DIRECT, mkfs="true"),
        *["cold: the disk served 100%"] * 2,
    ),
    "fuse": (GATEWAY.format(""), "unknown: fuse may have a cache", BYPASSED),
    "fuse-direct-io": (GATEWAY.format("-o direct_io"), "unknown: fuse may have a cache", BYPASSED),
    "fuse-on-disk": (FUSE.format(""), "unknown: fuse may have a cache", f"cold: {BEHIND}"),
    "fuse-on-tmpfs": (
        MEMORY + "mkdir m; bindfs --no-allow-other ram m",
        *[f"cached: {BEHIND}, tmpfs"] * 2,
    ),
    "fuse-on-itself": ("mkdir m; bindfs --no-allow-other m m", *["unknown: what lies behind"] * 2),
    "fuse-without-twins": (
        GATEWAY.format("") + "; mkdir disk",
        "unknown: fuse may have a cache",
        f"unknown: the files {BEHIND} cannot be found",
    ),
}


def states(folder, script, program=READ):
    prefix = after_mounting(script, "losetup", "addpart", "bindfs", "mkfs.erofs")
    command = [*prefix, sys.executable, "-c", program]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("script", "buffered", "direct"), CASES.values(), ids=CASES)
def test_the_state_follows_from_what_lies_below(tmp_path, script, buffered, direct):
    found = states(tmp_path, script)
    assert found[0].startswith(buffered)
    assert found[1].startswith(direct)


def test_the_file_behind_a_fuse_mount_counts_as_evidence(tmp_path):
    # Eviction leaves the pages that a process has mapped.
    held = """
import mmap, os
with open("disk/f", "w+b") as file:
    file.write(os.urandom(1 << 20))
    file.flush()
    bytes(pages := mmap.mmap(file.fileno(), 0))
"""
    found = states(tmp_path, FUSE.format(""), held + READ)
    assert found[1].startswith("cached: 100% of the data stayed")


def test_a_file_behind_a_fuse_mount_that_was_not_evicted_is_not_cold(tmp_path):
    found = states(tmp_path, FUSE.format(""), READ.replace('storage.evict("f")', "pass"))
    assert found[1] == f"unknown: {BEHIND}, more was read than had been evicted"


@pytest.mark.parametrize("xino", ["on", "off"])
def test_a_read_only_device_may_be_behind_a_hidden_lower_layer(tmp_path, xino):
    lower = loop_mount("image", "under", "--read-only", mkfs="true")
    overlay = LOWER.replace("-o ", f"-o xino={xino},")
    found = states(tmp_path, f"{EROFS}{lower}{overlay}{HIDE}")
    assert found[0].startswith(HIDDEN)


def test_a_mount_that_ignores_direct_io_is_found_out(tmp_path):
    # With the flag taken away, FUSE does just what such a file system does.
    found = states(tmp_path, FUSE.format(""), f"import os; os.O_DIRECT = 1 << 30\n{READ}")
    assert found[1].startswith("unknown: fuse fills the page cache in spite of direct I/O")


def test_names_that_are_not_utf_8_stay_out_of_the_result(tmp_path):
    (folder := tmp_path / os.fsdecode(b"a \xff")).mkdir()
    assert states(folder, CASES["loop-on-tmpfs"][0])[0].startswith(IS_MEMORY)
    script = "bindfs --no-allow-other -o subtype=$(printf '\\377') ram m"
    assert "fuse.\ufffd" in states(folder, script)[0]
