"""Results, baselines, traces and submissions of every release open whole, with the same figures."""

import json

import pytest

from schemas import check_folder

from .command import storebench
from .figures import changes, figures_of
from .keys import documents_in
from .release import RELEASES, each_case

NAMED_FORMATS = {
    *("metadata", "summary", "rank", "epoch-stats", "timeseries", "report", "comparison"),
    *("claim", "checkpoints", "dataset", "folder", "trace", "trace-stats", "datasize"),
}
"""The payload, dataset-file, raw-file and vector formats name no schema. test_stored_data.py reads
them."""

each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


def changed_figures(release, case):
    recorded = release.load("figures")[case.folder.name]
    return list(changes(recorded, figures_of(case, release.recorded_in)))


def report(case, *options):
    return storebench("report", "storebench-results", *options, folder=case.folder)


def test_every_release_is_found():
    assert {"0.1.0", "0.2.0"} <= set(map(str, RELEASES))


@each_release
def test_a_release_has_kept_every_format(release, tmp_path):
    release.unpack(tmp_path, *release.load("cases"))
    documents = [document for path in tmp_path.rglob("*") for document in documents_in(path)]
    documents += [a["answer"] for case in release.load("figures").values() for a in case.values()]
    schemas = {document["schema"] for document in documents if "schema" in document}
    assert {s.removeprefix("storebench-").partition("/")[0] for s in schemas} >= NAMED_FORMATS


@each_release
def test_the_published_schemas_accept_a_releases_records(release, tmp_path):
    release.unpack(tmp_path, *release.load("cases"))
    assert check_folder(tmp_path) >= NAMED_FORMATS - {"comparison", "trace-stats"}


@pytest.mark.parametrize(("release", "name"), each_case(), ids=str)
def test_the_figures_are_those_that_the_release_gave(release, name, stored):
    assert changed_figures(release, stored(release, name)) == []


@each_release
@pytest.mark.parametrize(
    "record", ["*_metadata.json", "summary.json", "1_output.json", "1_per_epoch_stats.json"]
)
def test_a_record_that_does_not_open_is_noticed(release, record, stored):
    case = stored(release, "checkpointing")
    (path,) = case.product.results.rglob(record)
    path.write_text(path.read_text().replace('"storebench-', '"unknown-', 1))
    assert changed_figures(release, case)


@each_release
def test_another_figure_is_noticed(release, stored):
    case = stored(release, "checkpointing")
    (path,) = case.product.results.rglob("summary.json")
    summary = json.loads(path.read_text())
    summary["phases"][0]["windows"][0]["duration_s"] *= 1.001
    path.write_text(json.dumps(summary))
    assert any("/metrics/write_gib_per_s was" in line for line in changed_figures(release, case))


@each_release
def test_the_ranks_records_alone_give_the_same_rates(release, stored):
    case = stored(release, "checkpointing")
    (whole,) = json.loads(report(case, "--format=json").stdout)["results"]
    next(case.product.results.rglob("summary.json")).unlink()
    (rebuilt,) = json.loads(report(case, "--format=json").stdout)["results"]
    for metric in ("write_gib_per_s", "read_gib_per_s", "read_p99_ms"):
        assert rebuilt["metrics"][metric] == pytest.approx(whole["metrics"][metric])


@each_release
@pytest.mark.parametrize("form", ["table", "md", "html", "csv"])
def test_each_form_of_report_shows_the_result(release, form, stored):
    done = report(stored(release, "training"), "--format", form)
    assert done.returncode == 0, done.stderr
    assert "unet3d" in done.stdout
    assert "TRIAL" in done.stdout


@each_release
def test_the_time_series_is_drawn(release, stored):
    case = stored(release, "pipeline")
    charts = report(case, "--format=html").stdout.count("<svg")
    next(case.product.results.rglob("*_timeseries.json")).unlink()
    assert charts > report(case, "--format=html").stdout.count("<svg")


@each_release
def test_a_trace_exports_the_same_events(release, stored):
    case = stored(release, "replay")
    done = storebench("trace", "export", "job.sbtrace", "-o", "today.json", folder=case.folder)
    assert done.returncode == 0, done.stderr
    (old,), (new,) = (documents_in(case.folder / f"{name}.json") for name in ("perfetto", "today"))
    assert list(changes(old, new)) == []


@each_release
def test_a_submission_validates_to_the_same_scores(release, stored):
    case = stored(release, "training")
    storebench("validate", "submission", "--csv", "today.csv", folder=case.folder)
    old, new = (documents_in(case.folder / f"{name}.csv") for name in ("scores", "today"))
    assert old
    assert list(changes(old, new)) == []


@pytest.mark.extended
@each_release
def test_a_run_today_is_gated_on_the_old_baselines_and_joins_the_old_csv(release, stored):
    case = stored(release, "gate")
    (saved,) = case.folder.glob(".benchmarks/*/*_saved.json")
    (table,) = case.product.results.glob("*/runs.csv")
    rows = documents_in(table)
    # Both gates fail a run that they find nothing to compare with. Neither limit can be reached.
    done = case.run(
        "pytest --sb-baseline=baseline --sb-gate=../user/gate.yaml"
        f" --benchmark-compare={saved} --benchmark-compare-fail=min:1000"
    )
    assert done.returncode == 0, done.output
    *kept, added = documents_in(table)
    assert list(changes(rows, kept)) == []
    assert added["status"] == "pass"
