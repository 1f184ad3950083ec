"""Drives storebench as a user does: real pytest and `storebench` commands in a scratch folder."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

from object_server import CLOUD_VARIABLES

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED = CHECKOUT.parent / "shared"
TINY = ("--sb-ranks=2", "--sb-scale=0.00002")
QUICK_TRAINING = (
    "--sb-scale=0.000001",
    "--sb-param=train.epochs=2",
    "--sb-param=train.computation_time=0.01",
)


def counts(writes, reads):
    return (
        f"--sb-param=checkpoint.num_checkpoints_write={writes}",
        f"--sb-param=checkpoint.num_checkpoints_read={reads}",
    )


class Product:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.storage = self.folder / "storebench-data"
        self.results = self.folder / "storebench-results"
        self.prefix = ()
        """What goes before every command, such as the way into a namespace."""
        inherited = ("PYTEST_", "STOREBENCH_", *CLOUD_VARIABLES, "PYTHONDONTWRITEBYTECODE")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(inherited)}
        # Every process of a run inherits this, which is how `survivors` finds them.
        self.env |= {"PRODUCT_FOLDER": str(self.folder), "COLUMNS": "100"}
        self.env["PYTHONPATH"] = str(Path(__file__).parent)  # For the throttled back end.

    def start(self, *arguments, prefix=(), env=None):
        """Start pytest without waiting for it."""
        command = ("-m", "pytest", "-p", "no:hypothesispytest")
        return self.python(*command, *arguments, prefix=prefix, env=env)

    def python(self, *arguments, prefix=(), env=None):
        return self._start([*self.prefix, *prefix, sys.executable, *arguments], env)

    def pytest(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def suite(self, name, *arguments, **options):
        return self.pytest("--pyargs", f"storebench.suites.{name}", *arguments, **options)

    def cli(self, *arguments, **options):
        return self.finish(self.python("-m", "storebench.cli", *arguments, **options))

    def shell(self, command, env=None):
        """As in the activated virtual environment."""
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return self.finish(self._start([*self.prefix, "sh", "-ec", command], path | (env or {})))

    def finish(self, process, timeout=240):
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        finally:
            process.kill()
        done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        done.output = stdout + stderr
        return done

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def report(self):
        """The report that the last run saved."""
        return json.loads((self.results / "report.json").read_text())

    def records(self, pattern):
        return [json.loads(path.read_text()) for path in sorted(self.results.rglob(pattern))]

    def processes(self):
        found = []
        for process in psutil.process_iter():
            try:
                if process.environ().get("PRODUCT_FOLDER") == str(self.folder):
                    found.append(process)
            except psutil.Error:
                continue
        return found

    def kill_processes(self, number=signal.SIGKILL):
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def survivors(self):
        """This folder's processes that are still there a few seconds on."""
        return psutil.wait_procs(self.processes(), timeout=8)[1] and self.processes()

    def _start(self, command, env):
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )


def wait_for(condition, timeout=60, every_s=0.02):
    deadline = time.monotonic() + timeout
    while True:
        with suppress(FileNotFoundError):  # A running product removes folders as they are listed.
            if found := condition():
                return found
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(every_s)


def refused(product, done):
    """The error of a run that must have failed tidily."""
    assert done.returncode != 0
    assert "Traceback" not in done.output
    assert not product.survivors()
    newest = max(
        product.records("*_metadata.json"), key=lambda r: r["started_at"] or r["invoked_at"]
    )
    assert newest["status"] == "failed"
    assert newest["error"] in done.output
    return newest["error"]
