"""A path that is not UTF-8 works, or is refused with that cause."""

import json
import os
import shutil

import pytest

from product import CHECKOUT, TINY
from storebench.cli.main import main

BAD = os.fsdecode(b"caf\xe9")
SUITE = ("--pyargs", "storebench.suites.checkpointing", *TINY)
OWN = """
    def work(rank):
        rank.storage.read(b"caf\\xe9".decode(errors="surrogateescape"))

    def test_read(ranks):
        ranks.run(work)
"""


@pytest.mark.parametrize(
    "arguments",
    [
        (*SUITE, f"--sb-storage={BAD}"),
        (*SUITE, f"--sb-results={BAD}"),
        ("--pyargs", "storebench.suites.replay", f"--sb-trace={BAD}/nlp.sbtrace"),
        (f"{BAD}/test_own.py", f"--rootdir={BAD}"),
    ],
    ids=["storage", "results", "trace", "test file"],
)
def test_a_run_names_it(product, arguments):
    product.write(f"{BAD}/test_own.py", OWN)
    shutil.copy(CHECKOUT / "suites/replay/traces/nlp.sbtrace", product.folder / BAD)
    done = product.pytest(*arguments, env={"PYTHONIOENCODING": "utf-8:backslashreplace"})
    assert done.returncode != 0
    assert "is not UTF-8" in done.output
    assert "UnicodeEncodeError" not in done.output


def test_a_ranks_fault_about_such_a_file_is_reported(product):
    product.write("test_own.py", OWN)
    assert "caf\\udce9: it is missing" in product.pytest().output


def test_doctor_names_it(tmp_path, capsys):
    assert main(["doctor", f"--storage={tmp_path / BAD}"]) == 2
    assert "is not UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["json", "table", "md", "html"])
def test_results_that_were_moved_there_are_reported(checkpoint_results, tmp_path, form):
    results = shutil.copytree(checkpoint_results, tmp_path / BAD)
    next(results.rglob("*_metadata.json")).write_text("{")
    assert main(["report", str(results), f"--format={form}", f"--output={tmp_path / 'out'}"]) < 2
    text = (tmp_path / "out").read_text()
    assert "llama3-8b" in text
    assert form != "json" or "caf\\udce9" in json.loads(text)["results"][0]["paths"][0]
