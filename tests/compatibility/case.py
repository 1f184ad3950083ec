"""Runs the commands of one case of cases.yaml in its folder."""

import csv
import json
import shlex

from product import Product
from schemas import check_document

from .command import storebench

SYSTEM = "lab"


class Case:
    def __init__(self, folder, *, steps, queries, options="", reads=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.steps, self.queries, self.reads = folder, steps, queries, reads or {}
        self.product = Product(folder)
        self.product.env |= {"PYTHONPATH": str(folder.parent / "user"), "STOREBENCH_SYSTEM": SYSTEM}
        self._options = options

    def run(self, command):
        program, *words = self._words(command)
        if program == "storebench":
            return self.product.cli(*words)
        return self.product.pytest("-p", "no:cacheprovider", *self._words(self._options), *words)

    def run_steps(self):
        for step in self.steps:
            done = self.run(step.removeprefix("! "))
            assert (done.returncode != 0) == step.startswith("! "), f"{step}\n{done.output}"

    def ask(self, query):
        """The exit code, and the JSON or the rows of CSV that were printed."""
        done = storebench(*self._words(query)[1:], folder=self.folder)
        assert done.stdout, f"{query}\n{done.stderr}"
        if done.stdout.startswith("{"):
            answer = json.loads(done.stdout)
            check_document(answer, query)
            return {"exit_code": done.returncode, "answer": answer}
        rows = list(csv.DictReader(done.stdout.splitlines()))
        return {"exit_code": done.returncode, "answer": rows}

    def answers(self):
        return {query: self.ask(query) for query in self.queries}

    def files_of(self, read):
        found = sorted(self.folder.glob(self.reads[read]["files"]))
        assert found, f"{read} has no files"
        return found

    def _words(self, command):
        words = []
        for word in shlex.split(command):
            matches = sorted(map(str, self.folder.glob(word))) if "*" in word else ()
            words += matches or [word.replace("{folder}", str(self.folder))]
        return words
