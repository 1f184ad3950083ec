"""What storebench writes fits the published schemas, and the schemas refuse what does not."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from manual.formats import FORMATS

from product import CHECKOUT
from schemas import SCHEMAS, check_folder, published

OF_A_RUN = {"metadata", "summary", "rank", "epoch-stats", "timeseries", "report"}
NOT_DOCUMENTS = {"payload", "dataset-file", "raw-file", "vector"}
"""These name the layout of generated data."""


@pytest.fixture
def report(checkpoint_results):
    return json.loads((checkpoint_results / "report.json").read_text())


def test_every_format_in_the_source_is_listed():
    files = [path for top in ("src", "reports", "plugins", "fixtures") for path in sources(top)]
    text = "".join(path.read_text(encoding="utf-8") for path in files)
    named = set(re.findall(r'"(storebench-([a-z-]+)/\d+)"', text))
    listed = {version for form in FORMATS for version in form.versions}
    assert {version for version, name in named if name not in NOT_DOCUMENTS} == listed


def sources(top):
    return (CHECKOUT / top).rglob("*.py")


def test_each_published_file_is_a_schema_that_allows_new_keys():
    names = {path.name.partition(".")[0] for path in SCHEMAS.iterdir()}
    assert names == {form.name for form in FORMATS if form.parts}
    for schema in map(published, names):
        Draft202012Validator.check_schema(schema)
        assert '"additionalProperties": false' not in json.dumps(schema)


def test_real_runs_fit(checkpoint_results, training_results):
    assert check_folder(checkpoint_results.parent) >= {*OF_A_RUN, "claim", "checkpoints"}
    assert check_folder(training_results.parent) >= {*OF_A_RUN, "claim", "dataset"}


def test_a_run_of_the_suite_that_the_first_release_lacked_fits(saved_results):
    assert check_folder(saved_results("vector")) == OF_A_RUN


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda result: result["findings"][0].update(mood="calm"), "'mood' was unexpected"),
        (lambda result: result.pop("verdict"), "'verdict' is a required property"),
        (lambda result: result.update(verdict="FINE"), "'FINE' is not one of"),
        (lambda result: result["metrics"].update(writes="ten"), r"results\[0\].metrics.writes"),
    ],
    ids=["undeclared", "missing", "unknown-value", "wrong-type"],
)
def test_a_record_that_does_not_fit_is_named(report, damage, said, tmp_path):
    damage(report["results"][0])
    (tmp_path / "report.json").write_text(json.dumps(report))
    with pytest.raises(AssertionError, match=f"report.json is no report: .*{said}"):
        check_folder(tmp_path)


def test_the_published_schema_takes_a_later_key_but_not_a_later_version(report):
    validator = Draft202012Validator(published("report"))
    report["results"][0]["mood"] = "calm"
    assert validator.is_valid(report)
    assert not validator.is_valid(report | {"schema": "storebench-report/2"})
