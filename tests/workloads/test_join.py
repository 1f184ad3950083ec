"""Phases make the same results whether one command ran them or several."""

import pytest

from edited_runs import with_spec
from storebench import Phase
from storebench.results.case import case_key
from storebench.results.reader import read_results
from storebench.results.run import JobWindow, PhaseRecord, Run
from storebench.results.spec import Spec
from storebench.workloads.join import join_phases
from storebench.workloads.registry import by_definition
from tiny_runs import passes

UNDECLARED = """
    from storebench import define_workload

    def all_read(scores):
        return scores["read_n_total"] == scores["write_n_total"] if "read_s" in scores else None

    WORKLOAD = define_workload("halves", scaled=True, rules=[all_read])

    def count(rank, name):
        with rank.timed(name):
            rank.add("n")

    def test_write(ranks, folders):
        with folders.new("files"):
            ranks.run(count, name="write")

    def test_read(ranks, folders):
        folders.find("files")
        ranks.run(count, name="read")
"""
WRITES_A_BYTE = 'rank.add("n"), rank.storage.write(name, b"x")'


def runs_of(commands):
    """`w+1` makes data 1, `r-1` finds it, `!` fails, a capital has other settings, `*` a block."""
    for number, command in enumerate(commands.split(", ")):
        phases = tuple(
            PhaseRecord(
                name=word[0].lower(),
                status="failed" if "!" in word else "passed",
                made=tuple(word.partition("+")[2][:1]),
                found=tuple(word.partition("-")[2][:1]),
                windows=(JobWindow(name="same"),) * word.count("*"),
            )
            for word in command.split()
        )
        spec = Spec(workload="w", model="m", ranks=1, parameters={"other": command.isupper()})
        yield Run(path=str(number), stamp="", spec=spec, phases=phases)


@pytest.mark.parametrize(
    ("commands", "results"),
    [
        ("w+1 r-1", "w0 r0"),
        ("w+1, r-1", "w0 r1"),
        ("w+1, R-1", "w0 r1"),
        ("w+1, r-1, r-1", "w0 r1, w0 r2"),
        ("w+1, r-1, w+2", "w0 r1, w2"),
        ("w+1, w+2, r-2", "w0, w1 r2"),
        ("r-1, w+2", "r0, w1"),
        ("w+1, r-1!, r-1", "w0 r1, w0 r2"),
        ("w+1, r-1, s+2", "w0 r1 s2"),
        ("w+1, r-1, S+2", "w0 r1, s2"),
        ("w+1, r-1, s+2!, s+3", "s2, w0 r1 s3"),
        ("w+1, t-1+2, r-2, r-2", "w0 t1 r2, w0 t1 r3"),
        ("a*, b*", "a0, b1"),
        ("a*, b", "a0 b1"),
        ("a, b, a, b", "a0 b1, a2 b3"),
    ],
)
def test_which_phases_make_a_result(commands, results):
    joined = join_phases(runs_of(commands), {})
    shown = (" ".join(p.phase.name + p.run.path for p in attempt.parts) for attempt in joined)
    assert ", ".join(shown) == results


@pytest.mark.parametrize(
    ("commands", "missing"),
    [
        ("w+1", "the r phase is still to run"),
        ("r-1", "the w phase, which made the data, is not among these results"),
        ("w+1, r-1", "nothing"),
    ],
)
def test_a_declared_phase_is_missed_unless_it_is_optional(commands, missing):
    phases = {"w": Phase(), "r": Phase(after="w"), "s": Phase(optional=True)}
    (attempt,) = join_phases(runs_of(commands), phases)
    assert (attempt.missing or "nothing").startswith(missing)


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ('lambda scores: scores["write_n_total"] > 5', "INVALID"),
        ('lambda scores: scores.get("read_n_total", 0) > 0', "INCOMPLETE"),
        ('rule("read")(lambda attempt: checked(bool(attempt.windows("read")), "x"))', "INCOMPLETE"),
    ],
)
def test_a_users_rule_dooms_half_a_result_only_by_what_is_there(product, check, verdict):
    phases = 'phases={"write": Phase(), "read": Phase(after="write")}'
    text = UNDECLARED.replace("rules=[all_read]", f"rules=[{check}], {phases}")
    product.write("test_halves.py", text.replace("import ", "import Phase, checked, rule, "))
    done = product.pytest("-k", "write", "--sb-ranks=1")
    (result,) = product.report()["results"]
    assert (result["verdict"], done.returncode) == (verdict, verdict == "INVALID"), done.output


@pytest.mark.extended
def test_a_users_rule_sees_both_commands_and_a_new_write_starts_a_new_result(product):
    product.write("test_halves.py", UNDECLARED)
    for phase in ("write", "read", "write"):
        done = product.pytest("-k", phase, "--sb-ranks=1")
        assert done.returncode == 0, done.output
    found = [(result["verdict"], len(result["runs"])) for result in product.report()["results"]]
    assert sorted(found) == [("CLOSED", 2), ("UNRATED", 1)]
    elsewhere = product.pytest("-k", "read", "--sb-ranks=1", "--sb-results=other")
    assert (elsewhere.returncode, "INCOMPLETE" in elsewhere.output) == (0, True), elsewhere.output


def test_a_result_claims_no_more_than_its_least_phase(product):
    product.write("test_halves.py", UNDECLARED.replace('rank.add("n")', WRITES_A_BYTE))
    product.pytest("-k", "write", "--sb-ranks=1", "--sb-scale=0.5")
    product.pytest("-k", "read", "--sb-ranks=1", "--sb-direct")
    (result,) = product.report()["results"]
    assert (result["verdict"], result["direct"]) == ("TRIAL", False)
    assert result["reason"] == "the write phase ran with scale 0.5, buffered I/O"


@pytest.mark.extended
@pytest.mark.parametrize(
    ("suite", "phases", "verdict"),
    [
        ("ingestion", ("land", "pack"), "TRIAL"),
        ("inference", ("publish", "load", "serve"), "TRIAL"),
        ("pipeline", ("sequence", "together"), "TRIAL"),
        ("replay", ("prepare", "replay"), "UNRATED"),
    ],
)
def test_a_suites_phases_join_across_commands(product, suite, phases, verdict):
    for phase in phases:
        passes(product, suite, "-k", f"test_{phase}")
    (result,) = product.report()["results"]
    assert (result["verdict"], len(result["runs"])) == (verdict, len(phases))


def test_a_run_from_before_a_setting_existed_is_the_same_case(training_results):
    *_, run = read_results([training_results]).runs
    earlier = {key: value for key, value in run.spec.parameters.items() if key != "reader.access"}
    runs = [with_spec(run, parameters=earlier), run]
    runs.append(with_spec(run, parameters=earlier | {"reader.access": "pread"}))
    (known,) = by_definition(runs).values()
    old, new, other = (case_key(each.spec) for each in known)
    assert old == new != other
