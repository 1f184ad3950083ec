"""Real mounts of one folder, in a mount namespace that only the product's commands enter.

The test looks at `disk`, so a stalled mount holds up neither it nor any other program.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from product import Product, wait_for

NEEDS = "mounts need root, /dev/fuse, bindfs and util-linux"


class Mounts:
    def __init__(self, folder):
        self.folder, self.disk = folder, folder / "disk"
        self.product = Product(folder / "home")
        for each in (self.disk, self.product.folder):
            each.mkdir()
        command = ["unshare", "--mount", "sh", "-c", "echo; exec cat"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "the namespace could not be made"
        self._enter = ("nsenter", "-t", str(self._holder.pid), "-m")
        self._servers = {}
        self.work_in(self.product.folder)

    def work_in(self, folder):
        self.product.prefix = (*self._enter, "env", "-C", str(folder))

    def view(self, name="view"):
        """Two views share their files and not their locks, like two clients."""
        return self._serve(name, "bindfs", "-f", "--no-allow-other")

    def limited(self, *limits):
        script = Path(__file__).with_name("limited_fs.py")
        return self._serve("limited", sys.executable, script, after=limits)

    def tmpfs(self, options):
        """Returns the path for the product, and the one by which the test reaches it."""
        (point := self.folder / "tmpfs").mkdir()
        self.run("mount", "-t", "tmpfs", "-o", options, "none", point)
        return point, Path(f"/proc/{self._holder.pid}/root{point}")

    def run(self, *command):
        subprocess.run([*self._enter, *command], check=True)

    def stall(self, point):
        self._servers[point].send_signal(signal.SIGSTOP)

    def resume(self, point):
        self._servers[point].send_signal(signal.SIGCONT)

    def files(self, pattern="*"):
        return sorted(path for path in self.disk.rglob(pattern) if path.is_file())

    def halt(self):
        for server in self._servers.values():  # That frees whoever waits for it.
            server.kill()
            server.wait()
        self.product.kill_processes()
        self._holder.communicate()

    def _serve(self, name, *program, after=()):
        (point := self.folder / name).mkdir(parents=True)
        self._servers[point] = subprocess.Popen([*self._enter, *program, self.disk, point, *after])
        table = Path(f"/proc/{self._holder.pid}/mounts")
        wait_for(lambda: f" {point} " in table.read_text())
        return point


def as_host(name):
    """Put before a command, to run it with a host name and processes of its own."""
    unshare = ("unshare", "--uts", "--pid", "--mount-proc", "--kill-child")
    return (*unshare, "sh", "-c", f'hostname {name}; "$@"; exit $?', "sh")


@pytest.fixture
def mounts(tmp_path):
    has_tools = all(map(shutil.which, ("bindfs", "unshare", "nsenter")))
    if os.geteuid() != 0 or not has_tools or not os.path.exists("/dev/fuse"):
        pytest.skip(NEEDS)
    made = Mounts(tmp_path)
    try:
        yield made
    finally:
        made.halt()
