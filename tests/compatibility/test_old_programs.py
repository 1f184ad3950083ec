"""A release's commands, workload files and back end still run, and still write all its keys."""

import json

import pytest

from schemas import check_folder

from .command import storebench
from .keys import benchmark_keys_of, keys_of, lost_keys
from .release import RELEASES, each_distinct_case, extended_unless

UNMATCHED = {"no-baseline", "other-size", "other-settings"}
NOT_GATED = {"faults", "replay"}
"""One has nothing to gate. The other's settings hold the full path of its trace, which moves."""


@pytest.mark.parametrize(
    ("releases", "name"),
    extended_unless(each_distinct_case()),
    ids=lambda each: each if isinstance(each, str) else "+".join(map(str, each)),
)
def test_a_case_runs_today_with_all_its_keys_and_has_its_old_run_as_a_baseline(
    releases, name, empty, stored
):
    case = empty(releases[0], name)
    case.run_steps()
    assert "metadata" in check_folder(case.folder)
    for release in releases:
        assert list(lost_keys(release.load("keys")[name], keys_of(case))) == []
        recorded = stored(release, name)
        assert list(lost_keys(benchmark_keys_of(recorded), benchmark_keys_of(case))) == []
        if name not in NOT_GATED:
            old, new = recorded.product.results, case.product.results
            checks = json.loads(storebench("compare", old, new, "--format=json").stdout)["checks"]
            assert [check for check in checks if check["outcome"] in UNMATCHED] == []
            # On tmpfs no read is cold, so its baseline is found and then not compared.
            assert any(each["baseline"] or each["outcome"] == "cache-mismatch" for each in checks)


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_lost_key_or_column_is_noticed_and_a_new_one_is_not(release, stored):
    case = stored(release, "checkpointing")
    before = keys_of(case)
    (manifest,) = case.product.storage.rglob("storebench-manifest.json")
    manifest.write_text(manifest.read_text().replace('"edition":', '"round":', 1))
    (table,) = case.product.results.rglob("runs.csv")
    table.write_text(table.read_text().replace(",verdict", ",outcome", 1))
    assert sorted(lost_keys(before, keys_of(case))) == [
        "/runs.csv/verdict",
        "/storebench aggregate storebench-results/verdict",
        "/storebench-manifest.json/spec/edition",
    ]


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_key_lost_from_a_saved_benchmark_is_noticed(release, stored):
    case = stored(release, "checkpointing")
    before = benchmark_keys_of(case)
    (saved,) = case.folder.glob(".benchmarks/*/*.json")
    saved.write_text(saved.read_text().replace('"run":', '"folder":'))
    assert list(lost_keys(before, benchmark_keys_of(case))) == ["/extra_info/run"]
