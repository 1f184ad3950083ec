"""A package's workload, which runs two jobs at once, searches by itself and joins its own runs."""

from functools import partial
from pathlib import Path

from storebench import Attempt, Curve, Folder, Phase, Search, define_workload

CALLS_LIBRARIES = True


def join(runs):
    return [Attempt.of([run], missing="it failed" if run.failed else None) for run in runs]


def measure(attempt):
    (run,) = attempt.runs
    assert run.spec.workload == "rivals"
    assert run.windows("both.left.scribble")
    return {"most_notes": max(run.fact("loads"))}


def curve(attempt):
    loads = attempt.runs[0].fact("loads")
    return Curve(labels=("Notes",), points=tuple({"notes": load} for load in loads))


WORKLOAD = define_workload(
    "rivals",
    origin="vault-bench",
    ranks=1,
    phases={"race": Phase(open_ended=True)},
    metrics=Path(__file__).with_name("rivals.yaml"),
    join=join,
    measure=measure,
    search=Search("race", curve=curve),
)


def scribble(rank, folder: Folder, name: str):
    with rank.timed("scribble"):
        rank.storage.at(folder.name).write(name, b"note")
        rank.think(0.05)


def test_race(ranks, folders):
    ranks.facts["loads"] = [1, 2] if ranks.searches else [1]
    with folders.new("notes") as folder:
        stages = {
            side: lambda side=side: [partial(scribble, folder=folder, name=side)]
            for side in ("left", "right")
        }
        outcome = ranks.together("both", stages)
    assert outcome.written_bytes("both.right.scribble") >= 4
    ranks.advise("Read the notes.")
