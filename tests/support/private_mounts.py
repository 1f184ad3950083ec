"""Runs commands among mounts that no other process sees, and that end with the command."""

import os
import shutil

import pytest


def after_mounting(script, *tools):
    """A prefix for a command. Loop devices from `mount -o loop` and servers go when it ends."""
    if os.geteuid() != 0 or not all(map(shutil.which, ("unshare", *tools))):
        pytest.skip(f"this needs root, and {', '.join(('unshare', *tools))}")
    namespaces = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
    # The shell stays, as the first process of a namespace ignores most signals.
    return (*namespaces, "sh", "-ec", f'{script}\n"$@"; exit', "sh")


def loop_mount(image, point, options="", mkfs="mkfs.ext4 -q", mount="mount", size="64M"):
    """Script lines. A device that is detached while it is mounted goes with its mount."""
    return f"""
        truncate -s {size} {image}; mkdir -p {point}
        device=$(losetup --find --show {options} {image})
        {{ {mkfs} $device && {mount} $device {point}; }} >&2 || failed=1
        losetup --detach $device; test -z "$failed"
    """
