import csv
import json
import signal

import pytest

from product import QUICK_TRAINING, TINY, counts, wait_for
from schemas import check_folder

OWN = """
    import os, time
    from dataclasses import dataclass
    from typing import Annotated
    from storebench import Metric, Phase, Role, define_workload

    @dataclass(frozen=True)
    class Settings:
        size: {size} = 1
        depth: int = 1
        seed: int = 0

        def __post_init__(self):
            if (self.size, self.depth) == (9, 9):
                raise ValueError("too much of both")

    WORKLOAD = define_workload(
        "own",
        settings=Settings,
        phases={{"make": Phase(once=True), "use": Phase(after="make")}},
        metrics={{"gain": Metric(label="Gain", better="higher", headline=True)}},
    )

    def note(word, settings):
        with open("log", "a") as log:
            log.write(f"{{word}}{{settings.size}}{{settings.depth}} ")

    def test_make(ranks, folders):
        with folders.new("data") as new:
            note("make", ranks.settings(Settings))
            new.facts["made"] = ranks.settings(Settings).size

    def test_use(ranks, folders):
        settings = ranks.settings(Settings)
        assert folders.find("data").facts["made"] == settings.size
        note("use", settings)
        assert os.environ.get("BREAK") != str(settings.depth)
        time.sleep(60 * (os.environ.get("HANG") == str(settings.depth)))
        ranks.report("gain", settings.size * min(settings.depth, 2))
"""
TRADE = """
    from dataclasses import make_dataclass
    from storebench import define_workload

    WORKLOAD = define_workload("trade", settings=make_dataclass("S", [("effort", int, 1)]))

    def test_look(ranks):
        effort = ranks.spec.parameters["effort"]
        ranks.report("rate", 100 / effort)
        ranks.report("quality", 1 - 0.3 / effort**2)
"""


@pytest.fixture
def own(product):
    def run(*options, size="Annotated[int, Role.DATA]", **more):
        product.write("test_own.py", OWN.format(size=size))
        log = product.write("log", "")
        done = product.pytest("test_own.py", *options, **more)
        done.log = log.read_text().split()
        return done

    return run


def scores(curve):
    return {point["value"]: point["score"] for point in curve["points"]}


def test_the_knee_of_a_throttled_storage_is_found(in_memory):
    product = in_memory()
    storage = f"--sb-storage=throttled://{product.storage}?mib_per_s=40&stream_mib_per_s=10"
    options = ("--sb-ranks=1", "--sb-scale=0.0003", "--sb-param=checkpoint.request_bytes=128KiB")
    sweep = "--sb-sweep=checkpoint.write_streams=8,1,2,4"
    done = product.suite("checkpointing", "-k", "write", storage, *options, *counts(2, 2), sweep)
    assert done.returncode == 0, done.output
    (curve,) = product.report()["curves"]
    assert (curve["workload"], curve["metric"]) == ("checkpointing", "write_gib_per_s")
    assert (curve["axis"], list(scores(curve))) == ("checkpoint.write_streams", [1, 2, 4, 8])
    assert all(score * 1024 <= min(10 * n, 40) for n, score in scores(curve).items())
    assert curve["knee"] in (4, 8)  # A busy machine may cost four streams a tenth.
    assert f"--sb-param=checkpoint.write_streams={curve['knee']} " in done.stdout
    assert "Write rate against latency" in (product.results / "report.html").read_text()


def test_a_trade_is_drawn_from_saved_records_that_hold_the_key_only_where_it_is_set(product):
    test = product.write("test_trade.py", TRADE)
    product.write(
        "benchmark.yaml",
        """
        metrics:
          quality: {label: Quality, better: higher, against: rate}
          rate: {label: Rate, better: higher}
        """,
    )
    product.pytest("test_trade.py", "--sb-sweep=effort=1,2,4")
    test.unlink()
    page = product.cli("report", product.results, "--format=html").stdout
    assert "Quality against Rate, along effort" in page
    assert "Use --sb-param=effort=2 (for Rate, with Quality within" in page
    (phase,) = json.loads(next(product.results.rglob("summary.json")).read_text())["phases"]
    assert [name for name, s in phase["reported"].items() if "against" in s["metric"]] == [
        "quality"
    ]


def test_points_take_turns_on_data_that_is_made_once(product, own):
    done = own("--sb-sweep=depth=1,2,4", "--sb-runs=2")
    assert done.log == ["make11", *["use11", "use12", "use14"] * 2]
    report = product.report()
    (curve,) = report["curves"]
    assert (scores(curve), curve["best"], curve["knee"]) == ({1: 1, 2: 2, 4: 2}, 2, 2)
    assert [point["spread"] for point in curve["points"]] == [0, 0, 0]
    assert {"folder", "report"} <= check_folder(product.folder)
    assert [r["parameters"]["depth"] for r in report["results"]] == [1, 2, 4, 1, 2, 4]
    assert "not clearly better than at 4" in done.stdout
    table = product.cli("report", product.results, "--format=csv").stdout
    rows = list(csv.DictReader(table.splitlines()))
    assert [row["parameters.depth"] for row in rows] == list("124124")
    assert json.loads(rows[1]["parameters"]) == {"size": 1, "depth": 2, "seed": 0}


@pytest.mark.extended
def test_each_point_of_a_grid_gets_its_own_data(product, own):
    done = own("--sb-sweep=depth=1,9", "--sb-sweep=size=3,9", "--sb-runs=2")
    assert done.returncode == 0, done.output
    assert done.log == ["make31", "use31", "use39", "make91", "use91"] * 2
    assert "Left out depth=9, size=9" in done.stdout
    found = {(c["axis"], *c["held"].values()): scores(c) for c in product.report()["curves"]}
    assert found == {
        ("depth", 3): {1: 3, 9: 6},
        ("depth", 9): {1: 9},
        ("size", 1): {3: 3, 9: 9},
        ("size", 9): {3: 6},
    }


def test_data_is_not_shared_where_no_setting_says_what_shapes_it(own):
    done = own("--sb-sweep=size=1,2", size="int")
    assert (done.returncode, done.log) == (0, ["make11", "use11", "make21", "use21"])


def test_a_failed_point_costs_no_other_and_runs_again_on_resuming(product, own):
    done = own("--sb-sweep=depth=1,2,3", env={"BREAK": "1"})
    assert done.returncode == 1
    (curve,) = product.report()["curves"]
    assert (scores(curve), curve["knee"]) == ({1: None, 2: 2, 3: 2}, 2)
    assert "the use phase failed" in curve["points"][0]["error"]
    assert "At depth=1, the use phase failed" in done.stdout
    assert product.cli("report", product.results).returncode == 1
    done = own("--sb-sweep=depth=1,2,3", "--sb-resume")
    assert (done.returncode, done.log) == (0, ["make11", "use11"])
    assert list(map(scores, product.report()["curves"])) == [{1: 1, 2: 2, 3: 2}]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.extended
def test_an_interrupted_sweep_goes_on_where_it_stopped(product, own, number):
    sweep = ("--sb-sweep=depth=1,2,3", "--sb-runs=2")
    product.write("test_own.py", OWN.format(size="Annotated[int, Role.DATA]"))
    log, process = product.write("log", ""), product.start("test_own.py", *sweep, env={"HANG": "2"})
    wait_for(lambda: "use12" in log.read_text())
    process.send_signal(number)
    assert ("--sb-resume" in product.finish(process).stdout) == (number == signal.SIGINT)
    assert not product.survivors()
    done = own(*sweep, "--sb-resume")
    assert done.log == ["make12", "use12", "use13", "use11", "use12", "use13"]
    (curve,) = product.report()["curves"]
    assert [point["scores"] for point in curve["points"]] == [[1, 1], [2, 2], [2, 2]]
    done = own(*sweep, "--sb-resume")
    assert (done.returncode, done.log) == (0, [])
    assert "knee at 2" in done.stdout
    assert len(own(*sweep, "--sb-resume", "--sb-param=seed=2").log) == 7


def test_reads_share_one_write_and_keep_their_own_parameters(product):
    sweep = "--sb-sweep=checkpoint.read_streams=1,2,0x2"
    assert product.suite("checkpointing", *TINY, sweep).returncode == 4
    done = product.suite("checkpointing", *TINY, *counts(3, 1), sweep.replace("0x2", "+2"))
    assert done.returncode == 0, done.output
    phases = [p["name"] for record in product.records("summary.json") for p in record["phases"]]
    assert phases == ["write", "read", "read"]
    report = product.report()
    assert [r["parameters"]["checkpoint.read_streams"] for r in report["results"]] == [1, 2]
    assert [(c["metric"], len(c["points"])) for c in report["curves"]] == [("read_gib_per_s", 2)]


@pytest.mark.extended
def test_training_points_read_one_dataset(product):
    sweep = ("--sb-sweep=reader.read_threads=1,4", "--sb-sweep=ranks=1,2")
    done = product.suite(
        "training", "--sb-model=resnet50", *QUICK_TRAINING, *sweep, "--sb-param=reader.batch_size=4"
    )
    assert done.returncode == 0, done.output
    phases = [p for record in product.records("summary.json") for p in record["phases"]]
    assert sum(bool(phase["made"]) for phase in phases) == 1
    results = product.report()["results"]
    assert len({r["parameters"]["dataset.record_length_bytes"] for r in results}) == 1
    assert [r["superseded"] for r in results] == [False] * 4


@pytest.mark.extended
def test_a_sweep_of_ranks_has_one_scale_and_a_list_of_them_says_that_it_has_not(product):
    options = ("--sb-storage=null://", "-k", "write", *counts(1, 1))
    done = product.suite("checkpointing", *options, "--sb-ranks=1,2")
    assert [r["scale"] for r in product.report()["results"]] == [0.01, 0.001]
    assert "not comparable" in " ".join(done.stdout.split())
    assert "Side by side" not in (product.results / "report.html").read_text()
    product.suite("checkpointing", *options, "--sb-sweep=ranks=1,2")
    assert [(r["ranks"], r["scale"]) for r in product.report()["results"][2:]] == [
        (1, 0.001),
        (2, 0.001),
    ]


def test_a_storage_that_cannot_be_used_is_a_failed_point(product, own):
    product.write("file", "")
    done = own('--sb-sweep=storage=file/below, "a,b"', "--sb-sweep=direct=no")
    assert (done.returncode, done.log) == (1, ["make11", "use11"])
    curve = product.report()["curves"][0]
    assert scores(curve) == {f"{product.folder}/file/below": None, f"{product.folder}/a,b": 1}
    assert (curve["best"], curve["knee"]) == (f"{product.folder}/a,b", None)


@pytest.mark.extended
def test_a_sweep_is_gated_point_by_point_against_an_earlier_one(product):
    options = (
        "--sb-storage=null://",
        *TINY,
        *counts(2, 2),
        "--sb-sweep=checkpoint.read_streams=1,2",
    )
    assert product.suite("checkpointing", *options, "--sb-results=old").returncode == 0
    product.write("gate.yaml", "allow: [regressed, inconclusive]")
    done = product.suite("checkpointing", *options, "--sb-baseline=old", "--sb-gate=gate.yaml")
    assert done.returncode == 0, done.output
    table = done.stdout.partition("storebench gate")[2]
    assert [
        table.count(word) for word in ("read_streams=2", "write_gib_per_s", "read_gib_per_s")
    ] == [1, 1, 2]


@pytest.mark.extended
def test_unsynced_writes_are_marked_and_not_proposed(product):
    sweep = (*TINY, *counts(1, 1), "--sb-sweep=checkpoint.fsync=false,true")
    text = " ".join(product.suite("checkpointing", *sweep).stdout.split())
    assert "At checkpoint.fsync=false, the rule fsync is broken" in text
    assert "Use --sb-param=checkpoint.fsync=true (for Write rate)" in text
    assert "its phase does not use checkpoint.fsync" in text
    points = product.report()["curves"][0]["points"]
    assert [point["breaks_a_rule"] for point in points] == [True, False]
    done = product.suite("checkpointing", *sweep, "-k", "read")
    assert (done.returncode, "has no effect on read" in done.output) == (4, True)
    done = product.suite("checkpointing", *TINY, *counts(1, 1), "-k", "read")
    assert "Sweep of" not in done.stdout


@pytest.mark.extended
def test_a_long_sweep_stays_in_the_saved_report_after_the_next_run(product, own):
    own("--sb-sweep=depth=1,2,3", "--sb-runs=20")
    assert own().returncode == 0
    report = product.report()
    assert [note["kind"] for note in report["notes"]] == ["older"]
    assert [len(point["scores"]) for point in report["curves"][0]["points"]] == [20] * 3


def test_the_plan_gives_points_space_and_time_and_writes_nothing(product):
    sweep = ("--sb-sweep=checkpoint.write_streams=1,2,4", "--sb-sweep=direct=false,true")
    done = product.suite("checkpointing", "--sb-plan", "--sb-scale=1", "--sb-runs=2", *sweep)
    text = " ".join(done.stdout.split())
    assert "Points 6, with 12 runs in all" in text
    assert "Space needed 1.02 TiB in" in text
    # 24 phases move 1,047 GiB at 0.5 GiB/s, with 45 s of pauses and 1 s to start.
    assert "Rough time 14 h 16 min" in text
    assert not list(product.folder.glob("storebench-*"))


HUNDRED = ",".join(map(str, range(1, 102)))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([f"--sb-sweep=size={HUNDRED}", f"--sb-sweep=depth={HUNDRED}"], "10,201 points"),
        (["--sb-sweep=dept=1,2"], "Did you mean depth?"),
        (["--sb-sweep=depth=1,two"], "own at depth=two: --sb-sweep: depth must be a whole number"),
        (["--sb-sweep=depth"], "must be KEY=V1,V2"),
        (["--sb-sweep=ranks=1,0"], "ranks in --sb-sweep must be a whole number"),
        (["--sb-sweep=depth=1", "--sb-sweep=Depth=2"], "names depth twice"),
        (["--sb-sweep=depth=1,2", "--sb-param=depth=3"], "both set depth"),
        (["--sb-sweep=scale=1,0.1"], "run at one scale"),
        (["--sb-sweep=depth=1,2", "--sb-division=open"], "Sweep first"),
        (["--sb-resume"], "no sweep to resume"),
        (["--sb-sweep=depth=1,2", "--sb-resume", "--sb-baseline=old"], "takes no --sb-resume"),
        (["--sb-storage=a,b"], "use --sb-sweep=storage=a,b"),
        (["--sb-storage=null://,/mnt/b"], "takes one place"),
        (["--sb-results=a,b"], "takes one place"),
    ],
)
def test_a_senseless_sweep_is_refused_before_anything_runs(product, own, options, said):
    done = own(*options)
    assert (done.returncode, done.log) == (4, [])
    assert said in done.output
    assert not product.storage.exists()
    assert not (product.folder / "a,b").exists()


def test_a_folder_that_has_a_comma_in_its_name_is_still_a_storage(product, own):
    (product.folder / "a,b").mkdir()
    assert own("--sb-storage=a,b/data").returncode == 0
