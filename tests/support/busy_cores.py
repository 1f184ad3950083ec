"""Other work that takes this machine's cores, all the time or in bursts."""

import contextlib
import os
import subprocess
import sys
import time

# The same seed and clock make all the processes burst together. They end with their parent.
_SPIN = """
import os, random, sys, time
parent, chance, due_s = os.getppid(), random.Random(1), float(sys.argv[2])
while True:
    due_s += chance.uniform(0.2, 2)
    while time.monotonic() < due_s:
        if os.getppid() != parent:
            sys.exit()
    if sys.argv[1] == "True":
        due_s += chance.uniform(0.2, 2)
        time.sleep(max(due_s - time.monotonic(), 0))
"""


@contextlib.contextmanager
def busy_cores(per_core=2, in_bursts=False):
    """Bursts, and the pauses between them, last 0.2 to 2 s."""
    command = [sys.executable, "-c", _SPIN, str(in_bursts), str(time.monotonic())]
    spinners = [subprocess.Popen(command) for _ in range(per_core * len(os.sched_getaffinity(0)))]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
