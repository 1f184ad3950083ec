"""The docs' commands are accepted as they are written."""

import gzip
import json
import re
import shutil
import subprocess
import sys

import pytest

from doc_pages import PAGES, README, commands, fenced_lines
from product import CHECKOUT
from storebench.cli.main import main

# Collecting resolves each case's model and parameters. One process does it all, to import once.
COLLECT_EACH = """
import contextlib, io, json, sys
import pytest

refused = []
for words in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        code = pytest.main([*words, "--collect-only", "-q", "--assert=plain"])
    if code != 0:
        refused.append(" ".join(words) + "\\n" + out.getvalue())
sys.exit("\\n".join(refused) or 0)
"""
PLUGINS = ("storebench.plugins.entry", "pytest_benchmark.plugin", "xdist.plugin")
ELSEWHERE = re.compile(r"--sb-hosts|--sb-launcher|(s3|gs|az)://")
FOLLOWED = {README, *CHECKOUT.glob("docs/tutorials/*.md")}
"""test_tutorials.py runs these in full."""
FRAMEWORK = re.compile(r"=(pytorch|tensorflow)$")


def localised(words, folder):
    """The same arguments, with the checkout's tests and a scratch folder in place of /mnt."""
    words = [f"{CHECKOUT}/{word}" if re.match("(suites|tests)/", word) else word for word in words]
    return [word.replace("/mnt/", f"{folder}/") for word in words]


def without_history(words):
    """Do not refuse an example for a lack of earlier results, or of a second file system."""
    if any(word.startswith("--sb-baseline") for word in words):
        return [*words, "--sb-allow=no-baseline"]
    return [word.replace("--sb-division=closed", "--sb-scale=1") for word in words]


def make_the_files_that_examples_name(folder):
    shutil.copy(CHECKOUT / "examples/test_snapshots.py", folder)
    guide = (CHECKOUT / "docs/guides/own-workloads.md").read_text()
    (folder / "test_lookup.py").write_text(re.search(r"(?s)```python\n(.*?)```", guide)[1])
    trace = shutil.copy(CHECKOUT / "suites/replay/traces/vision.sbtrace", folder / "job.sbtrace")
    assert main(["trace", "fit", str(trace), "-o", str(folder / "job.yaml")]) == 0
    lines = fenced_lines(CHECKOUT / "docs/suites/inference.md")
    request = next(line for line in lines if line.startswith("{"))
    (folder / "conversation.jsonl.gz").write_bytes(gzip.compress(request.encode()))


@pytest.mark.extended
def test_every_pytest_example_is_accepted(product):
    make_the_files_that_examples_name(product.folder)
    shown = [words for page in PAGES if page not in FOLLOWED for words in commands(page, "pytest")]
    # Options that lead off this host are dropped; the rest of such an example is still checked.
    local = [[word for word in words if not ELSEWHERE.search(word)] for words in shown]
    # So are the frameworks, which are extras that this test must do without.
    local = [[word for word in words if not FRAMEWORK.search(word)] for words in local]
    examples = [localised(without_history(words), product.folder) for words in local]
    assert len(examples) > 20
    settings = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": ",".join(PLUGINS),
        "PYTEST_ADDOPTS": "-p no:cacheprovider -p no:unraisableexception",
    }
    done = subprocess.run(
        [sys.executable, "-c", COLLECT_EACH],
        input=json.dumps(examples),
        cwd=product.folder,
        env=product.env | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
