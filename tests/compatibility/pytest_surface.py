"""Probes of the pytest plugin. Each is a command line, its exit code, and words that it prints."""

import json
import re
import subprocess
import sys
from pathlib import Path

ACCEPTED, REFUSED = 0, 4


def probe(*arguments, env=None, exit_code=ACCEPTED, words=(), lines=()):
    """`words` may be printed anywhere; `lines` are words that start a line."""
    return {
        "arguments": list(arguments),
        "env": env or {},
        "exit_code": exit_code,
        "words": list(words),
        "lines": list(lines),
    }


def send(probes, product):
    """Each probe's exit code and output."""
    path = product.write("probes.json", json.dumps(probes))
    program = [sys.executable, "-P", Path(__file__).with_name("pytest_probe.py"), path]
    subprocess.run(program, cwd=product.folder, env=product.env, check=True, timeout=600)
    return json.loads(path.read_text())


def failures(probes, product):
    """A line for each probe that does not get the answer that its release gave."""
    for each, (exit_code, output) in zip(probes, send(probes, product), strict=True):
        asked = " ".join([*each["env"], "pytest", *each["arguments"]])
        if exit_code != each["exit_code"]:
            yield f"{asked} exits with {exit_code}, not {each['exit_code']}: {output}"
        for start, words in ((r"(?<![\w-])", each["words"]), (r"(?m)^ *", each["lines"])):
            for word in words:
                if not re.search(rf"{start}{re.escape(word)}(?![\w-])", output):
                    yield f"{asked} no longer names {word}"
