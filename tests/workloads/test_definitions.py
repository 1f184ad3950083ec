"""A user's definition does what a built-in one does, through the same code."""

import ast
import json
import shutil
from collections import Counter
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated

import pytest
from msgspec import UNSET
from msgspec.structs import replace

import storebench
from product import CHECKOUT
from storebench import InputError, Metric, Phase, Role, Search, define_workload
from storebench.cli.main import main
from storebench.reports.gate.baseline import differences
from storebench.reports.report import build_report
from storebench.workloads import registry
from storebench.workloads.draft import Request
from storebench.workloads.presets import Presets
from storebench.workloads.registry import built_in, built_in_names

EXAMPLE = CHECKOUT / "examples/test_snapshots.py"
SMALL = ("--sb-ranks=1", "--sb-param=file_bytes=64KiB")
HOOKS = """
    from storebench import *

    def work(rank):
        with rank.timed("work"):
            rank.add("items", 10 * rank.count)

    def measure(attempt):
        items = [window.total("items") for window in attempt.windows("work")]
        return {"items": Measurement(sum(items) / len(items), tuple(items))}

    @rule("plenty")
    def plenty(attempt):
        return checked(attempt.metrics["items"] > 10, "counted", "Add ranks.", allows="OPEN")

    @rule("few-ranks", before_io=True)
    def few_ranks(attempt):
        return checked(attempt.spec.ranks < 9, f"{attempt.spec.ranks} ranks", "Use fewer.")

    WORKLOAD = define_workload(
        "NAME",
        phases={"work": Phase()},
        metrics={"items": Metric(label="Items", better="higher", headline=True)},
        rules=[plenty, few_ranks],
        measure=measure,
        MORE
    )

    def test_work(ranks):
        ranks.run(work)
        ranks.advise(f"Searching: {ranks.searches}")
"""


def hooked(name="hooked", more=""):
    return HOOKS.replace("NAME", name).replace("MORE", more)


def results_of(product):
    return build_report([product.results]).results


def test_the_example_has_presets_phases_a_rule_a_plan_a_gate_and_a_chart(product):
    assert len(EXAMPLE.read_text().splitlines()) <= 40
    # The tests share the machine, so the rule must not go by the clock.
    product.write("test_snapshots.py", EXAMPLE.read_text().replace("10 *", "1e9 *"))
    assert "64.00 GiB" in product.pytest("--sb-plan", "--sb-model=large").output
    assert "the read phase is still to run" in product.pytest(*SMALL, "-k", "write").output

    other = product.pytest("--sb-ranks=1", "--sb-scale=0.5", "-k", "read")
    assert "was made with file_bytes=65536, not 8388608" in other.output
    assert "pytest test_snapshots.py -k write" in other.output

    product.write("gate.yaml", "workloads.snapshots.metrics.read_gib_per_s.floor: 1e6")
    gated = product.pytest(*SMALL, "-k", "read", "--sb-gate=gate.yaml")
    assert (gated.returncode, "below its floor" in gated.output) == (1, True), gated.output
    (result,) = results_of(product)
    assert (result.verdict, len(result.runs), result.metrics["read_operations"]) == ("CLOSED", 2, 8)
    assert "iB/s) by snapshot" in (product.results / "report.html").read_text()


def test_hooks_join_measure_and_judge_and_their_answers_outlive_the_code(product):
    path = product.write("test_hooked.py", hooked(more="join=lambda runs: [Attempt.of(runs)],"))
    barred = product.pytest("--sb-ranks=9", "--sb-division=closed")
    assert (barred.returncode, "9 ranks. Use fewer." in barred.output) == (4, True)
    for ranks in (1, 2):
        done = product.pytest(f"--sb-ranks={ranks}")
        assert done.returncode == 0, done.output
        assert product.report()["results"][0]["verdict"] == ("OPEN", "CLOSED")[ranks - 1]
    path.unlink()
    (result,) = results_of(product)
    assert (result.metrics, result.scores["items"].samples) == ({"items": 25}, (10, 40))


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (("/ len(items)", "/ 0"), "the measure hook crashed: ZeroDivisionError"),
        (('return {"items"', 'return {"itms"'), "Did you mean items?"),
        (("measure=measure,", "measure=measure, join=lambda runs: [],"), "the join or curve hook"),
    ],
)
def test_a_hook_that_crashes_fails_the_run_and_loses_no_record(product, fault, said):
    product.write("test_hooked.py", hooked().replace(*fault))
    assert product.pytest("--sb-ranks=1").returncode == 1
    (result,) = results_of(product)
    assert (result.verdict, len(result.attempt.windows("work"))) == ("INVALID", 1)
    assert said in result.reason


def test_a_search_gives_one_result_at_the_most_ranks_that_held(product):
    search = 'search=Search("work", holds=lambda probe: probe.metrics["items"] < 100),'
    product.write("test_hooked.py", hooked(more=search))
    done = product.pytest("--sb-find-max", "--sb-ranks=4")
    assert (done.returncode, done.output.count("Searching: True")) == (0, 1), done.output
    (result,) = results_of(product)
    assert (result.metrics, result.spec.ranks) == ({"max_ranks": 3, "items": 90}, 3)
    points = [tuple(point.values()) for point in result.curve.points]
    assert points == [(1, 10, True), (2, 40, True), (3, 90, True), (4, 160, False)]


def test_a_workload_with_a_built_in_name_keeps_its_own_figures_rules_and_gate(product):
    product.write("test_mine.py", hooked("ingestion"))
    product.write("gate.yaml", "workloads.ingestion.metrics.items.floor: 40")
    done = product.pytest("--sb-gate=gate.yaml")
    assert (done.returncode, "within-limits" in done.output) == (0, True), done.output
    (result,) = results_of(product)
    assert (result.verdict, result.metrics) == ("CLOSED", {"items": 40})


def test_a_later_built_in_leaves_a_stored_result_of_that_name_alone(tmp_path, monkeypatch):
    shutil.unpack_archive(CHECKOUT / "tests/compatibility/releases/0.1.0/files.tar.gz", tmp_path)
    folder = [tmp_path / "own-folder/storebench-results"]
    (before,) = build_report(folder).results
    monkeypatch.setattr(registry, "built_in_names", lambda: ["album"])
    monkeypatch.setattr(registry, "built_in", lambda name: built_in("ingestion"))
    assert build_report(folder).results == (before,)
    assert (before.verdict, "photos_per_s" in before.metrics) == ("CLOSED", True)


def test_a_package_ships_a_workload_and_its_installed_code_scores_the_results(product):
    source = product.write("site/acme/test_bench.py", hooked("acme-io", 'origin="acme",'))
    product.write("site/acme/__init__.py", "")
    product.write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    points = "[storebench.workloads]\nacme-io = acme.test_bench:WORKLOAD\n"
    product.write("site/acme-1.dist-info/entry_points.txt", points)
    product.env["PYTHONPATH"] = str(product.folder / "site")
    done = product.pytest("--pyargs", "acme")
    assert done.returncode == 0, done.output

    def items():
        shown = product.cli("report", product.results, "--format=json")
        return json.loads(shown.stdout)["results"][0]["metrics"]["items"]

    source.write_text(source.read_text().replace("sum(items) /", "2 * sum(items) /"))
    assert items() == 80
    source.write_text(source.read_text().replace("origin=", "version=2, origin="))
    assert items() == 40
    source.write_text("raise RuntimeError('half installed')")
    broken = product.cli("report", product.results)
    assert (broken.returncode, "acme-io" in broken.stderr) == (2, True)
    assert main(["report", str(product.results)]) == 0  # Here it is not installed.


def test_only_a_dotted_name_of_jobs_that_ran_together_merges_rounds(product):
    source = """
        from functools import partial

        def work(rank, first):
            for name in (first, "scan", "scan", "scan"):
                with rank.timed(name):
                    rank.add("blocks")

        def test_scan(ranks):
            ranks.run(work, first="index.v2")

        def test_race(ranks):
            stage = lambda: [partial(work, first="index")]
            outcome = ranks.together("both", {"a": stage, "b": stage})
            assert outcome.total("both.b.scan", "blocks") >= 3
    """
    product.write("test_dots.py", source)
    done = product.pytest("--sb-ranks=1", "--benchmark-json=times.json")
    assert done.returncode == 0, done.output
    times = json.loads((product.folder / "times.json").read_text())["benchmarks"]
    assert [each["stats"]["rounds"] for each in times] == [3, 1]
    assert "both has " in (product.results / "report.html").read_text()


@dataclass(frozen=True)
class Named:
    rounds: int = 1
    epochs: int = 1
    runs: int = 1
    data_folder: str = ""
    seed: int = 1
    repeats: int = 1
    passes: Annotated[int, Role.REPEATS] = 1
    keys: Annotated[str, Role.FILE] | None = None


def named(version=1, **typed):
    workload = define_workload("w", settings=Named, version=version)
    return workload.resolve(Request(parameters=typed))


def test_the_gate_goes_by_a_settings_role_and_not_its_name():
    everything = dict.fromkeys(Named.__annotations__.keys() - {"keys"}, "2")
    differing = differences(named(), named(**everything))
    assert set(differing) == {"rounds", "epochs", "runs", "data_folder"}
    assert differences(named(), named(version=2)) == {"the workload's version": (1, 2)}


def test_a_file_counts_by_its_content_wherever_it_lies(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for path, text in zip(paths, ("same", "same", "other"), strict=True):
        path.write_text(text)
    first, moved, other = (named(keys=str(path)) for path in paths)
    assert (differences(first, moved), list(differences(first, other))) == ({}, ["keys"])
    with pytest.raises(InputError, match=r"keys: .*lost cannot be read"):
        named(keys=str(tmp_path / "lost"))


def test_a_folder_counts_by_its_files_names_too(tmp_path):
    (tmp_path / "read_mb").write_text("1")
    before = named(keys=str(tmp_path))
    (tmp_path / "read_mb").rename(tmp_path / "write_mb")
    assert list(differences(before, named(keys=str(tmp_path)))) == ["keys"]


def test_a_folder_counts_by_what_lies_behind_its_links(tmp_path):
    for folder in ("keys", "pool"):
        (tmp_path / folder).mkdir()
    (tmp_path / "keys/far").symlink_to("../pool")
    before = named(keys=str(tmp_path / "keys"))
    (tmp_path / "pool/a").write_text("1")
    assert list(differences(before, named(keys=str(tmp_path / "keys")))) == ["keys"]


def test_a_plan_that_crashes_is_named(product):
    product.write("test_hooked.py", hooked(more="plan=lambda spec, phases: {}"))
    done = product.pytest("--sb-plan")
    assert (done.returncode, "it returned {}, not a Plan" in done.output) == (4, True), done.output


def test_a_trace_matches_its_baseline_from_another_install_and_another_trace_does_not(tmp_path):
    def replay(model):
        return built_in("replay").resolve(Request(model=str(model), scale=0.01))

    shipped = replay("nlp")
    elsewhere = {"replay.trace": "/venv/storebench/suites/replay/traces/nlp.sbtrace"}
    moved = replace(shipped, parameters=shipped.parameters | elsewhere)
    assert differences(moved, shipped) == differences(replace(moved, digests={}), shipped) == {}
    path, specs = tmp_path / "job.sbtrace", []
    for name in ("nlp", "vision"):
        shutil.copy(CHECKOUT / f"suites/replay/traces/{name}.sbtrace", path)
        specs.append(replay(path))
    assert list(differences(*specs)) == ["replay.trace"]


def traded(against=UNSET, **more):
    return Metric(label="A", better="higher", against=against, **more)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"phases": {"read": Phase(after="writ"), "write": Phase()}}, "Did you mean write"),
        ({"measure": dict}, "needs phases="),
        ({"presets": Path("no-such-folder")}, "holds no preset"),
        ({"presets": "no-such-folder"}, "holds no preset"),
        ({"presets": Presets({"a": {}}, default="b")}, "Unknown preset 'b'"),
        ({"phases": ["write"]}, "phases= must be a dict of Phase"),
        ({"phases": {"test_write": Phase()}}, "without test_"),
        ({"phases": {"write": Phase(needs={})}}, "needs= must be a function"),
        ({"phases": {"write": Phase()}, "search": Search("wrte")}, "Did you mean write"),
        ({"rules": len}, "rules= must be a list"),
        ({"version": "1.2"}, "version= must be a whole number"),
        ({"metrics": {"a": Metric(label="A", better="high")}}, "metric a is not usable"),
        ({"metrics": {"a": Metric(label="A", phase="x")}, "phases": {"w": Phase()}}, "phase 'x'"),
        ({"metrics": {"a": traded("rat"), "rate": traded()}}, "metric a: .* Did you mean rate"),
        ({"metrics": {"a": traded("a")}}, "that is itself"),
        ({"metrics": {"a": traded("b"), "b": traded("a")}}, "both have against="),
        ({"metrics": {"a": traded("b"), "b": Metric(label="B")}}, "Give both better="),
        ({"metrics": {"a": traded("b"), "b": traded(phase="build")}}, "phases differ"),
        ({"settings": make_dataclass("S", [("keys", Path, Path())])}, "keys is a Path"),
    ],
)
def test_a_definition_that_makes_no_sense_is_refused(arguments, said):
    with pytest.raises(InputError, match=said):
        (workload := define_workload("w", **arguments)).resolve(Request()), workload.metrics


@pytest.mark.parametrize("name", built_in_names())
def test_a_suite_uses_only_the_public_api_and_its_own_workload(name):
    for path in (CHECKOUT / "suites" / name).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("storebench."):
                assert f"{node.module}.".startswith(f"storebench.workloads.{name}."), path
            assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_")), path
    assert type(built_in(name)) is type(define_workload("mine"))


def test_no_two_classes_have_the_same_public_name():
    package = Path(storebench.__file__).parent
    sources = (path for folder in package.iterdir() for path in folder.resolve().rglob("*.py"))
    bodies = (node for path in sources for node in ast.parse(path.read_text()).body)
    names = Counter(n.name for n in bodies if isinstance(n, ast.ClassDef) and n.name[0] != "_")
    assert {"Outcome", "Finding"} <= set(names)
    assert [name for name, count in names.items() if count > 1] == []
