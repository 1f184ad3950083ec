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
    if not direct:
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
EROFS = "mkdir tree; head -c 1M /dev/urandom > tree/f; mkfs.erofs --quiet image tree\n"
FUSE = "mkdir disk m; bindfs --no-allow-other {} disk m"
IS_MEMORY = "cached: loop"
BYPASSED = "cold: a direct read left the page cache empty; a cache of fuse's own cannot be seen"
CASES = {
    "loop-on-tmpfs": (MEMORY + loop_mount("ram/image", "m"), IS_MEMORY, IS_MEMORY),
    "deleted-image": (MEMORY + loop_mount("ram/i", "m") + "rm ram/i", IS_MEMORY, IS_MEMORY),
    "partition": (MEMORY + PARTITIONED, IS_MEMORY, IS_MEMORY),
    "overlay": (MEMORY + loop_mount("ram/image", "under") + OVERLAY, IS_MEMORY, IS_MEMORY),
    "buffered-loop": (loop_mount("image", "m"), *["unknown: the file behind loop"] * 2),
    "direct-loop": (loop_mount("image", "m", DIRECT), *["cold: the disk served 100%"] * 2),
    "unlisted": (
        EROFS + loop_mount("image", "m", DIRECT, mkfs="true"),
        *["cold: the disk served 100%"] * 2,
    ),
    "fuse": (FUSE.format(""), "unknown: fuse may have a cache", BYPASSED),
    "fuse-direct-io": (FUSE.format("-o direct_io"), "unknown: fuse may have a cache", BYPASSED),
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


def test_a_mount_that_ignores_direct_io_is_found_out(tmp_path):
    # With the flag taken away, FUSE does just what such a file system does.
    found = states(tmp_path, FUSE.format(""), f"import os; os.O_DIRECT = 1 << 30\n{READ}")
    assert found[1].startswith("unknown: fuse fills the page cache in spite of direct I/O")


def test_names_that_are_not_utf_8_stay_out_of_the_result(tmp_path):
    (folder := tmp_path / os.fsdecode(b"a \xff")).mkdir()
    assert states(folder, CASES["loop-on-tmpfs"][0])[0].startswith(IS_MEMORY)
    script = "bindfs --no-allow-other -o subtype=$(printf '\\377') ram m"
    assert "fuse.\ufffd" in states(folder, script)[0]
