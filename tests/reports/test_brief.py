import pytest
from msgspec.structs import replace

from edited_runs import at_full_size, report_of, with_windows
from product import TINY, counts
from storebench.reports.brief import CASE_LINES, render_brief
from storebench.reports.figures import quantity
from storebench.reports.report import build_report
from storebench.results.reader import read_results
from storebench.results.records import Contention
from storebench.results.run import CoreWait, Curve
from storebench.rules.evidence import IDLE_CLIENT


def test_a_trial_prints_a_few_lines_and_keeps_the_checklist_for_who_asks(product):
    done = product.suite("checkpointing", *TINY, *counts(2, 2))
    assert len(done.stdout.splitlines()) <= 25, done.stdout
    for wanted in ("TRIAL   Write rate", "  Limit  ", "Next:   ", "report.html"):
        assert wanted in done.stdout
    assert "FAIL" not in done.stdout
    assert "FAIL      filesystems" in (product.results / "report.txt").read_text()
    done = product.suite("checkpointing", *TINY, *counts(2, 2), "-v")
    assert "FAIL      filesystems" in done.stdout
    assert "Name (time in" in done.stdout


def test_repeats_are_one_block_and_doubts_about_evidence_stay(in_memory):
    product = in_memory()
    options = (*TINY, *counts(1, 1), "--sb-runs=2", "--sb-param=checkpoint.verify=none")
    product.suite("checkpointing", *options)
    text = render_brief(build_report([product.results]))
    assert (text.count("TRIAL"), text.count("±")) == (1, 2)
    assert "  Mind   cached" in text
    assert "read was verified. Damage" in " ".join(text.split())
    assert "Proof" not in text
    assert len(text.splitlines()) <= CASE_LINES + 1


@pytest.mark.parametrize(
    ("spent_s", "words"),
    [
        ({"write": 9.0, "other": 1.0}, "the storage"),
        ({"write": 1.0, "other": 9.0}, "unknown"),
        ({}, "unknown"),
    ],
)
def test_the_storage_is_the_limit_only_if_requests_took_most_of_the_time(
    checkpoint_results, spent_s, words
):
    runs = at_full_size(read_results([checkpoint_results]).runs)
    text = render_brief(report_of(*(with_windows(run, spent_s=spent_s) for run in runs)))
    assert f"Limit  {words}" in text


def test_the_limit_of_a_starved_client_keeps_its_advice(checkpoint_results):
    contention = Contention(run_queue_s=30, throttled_s=9, cores_s=100, busy_s=100, steal_s=20)
    wait = CoreWait(host="a-host-with-a-long-name", share=0.5, contention=contention)
    runs = read_results([checkpoint_results]).runs
    text = render_brief(report_of(*(with_windows(run, core_wait=wait) for run in runs)))
    assert IDLE_CLIENT in " ".join(text.split())


def test_a_searchs_curve_is_printed_however_long_it_is(checkpoint_results):
    report = build_report([checkpoint_results])
    points = tuple({"ranks": 1000 + n, "holds": True} for n in range(CASE_LINES))
    searched = replace(report.results[0], curve=Curve(("Ranks", "Holds"), points))
    text = render_brief(replace(report, results=(searched,))).replace(",", "")
    assert all(str(point["ranks"]) in text for point in points)


def test_a_users_own_benchmarks_keep_their_table(product):
    product.write(
        "test_both.py",
        """
        def work(rank):
            with rank.timed("work"):
                pass

        def test_phase(ranks):
            ranks.run(work)

        def test_plain(benchmark):
            benchmark.pedantic(int)
        """,
    )
    table = product.pytest("test_both.py").stdout.partition("Name (time in")[2]
    assert "test_plain" in table
    assert "test_phase" not in table


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (8e-05, "GiB/s", "83.89 KiB/s"),
        (0.05, "GiB/s", "51.20 MiB/s"),
        (0.25, "GiB/s", "0.25 GiB/s"),
        (2e-05, "s", "20.00 µs"),
        (8e-05, "files/s", "0.00008 files/s"),
        (0.0, "GiB/s", "0 GiB/s"),
    ],
)
def test_a_small_figure_gets_a_fitting_unit_and_no_exponent(value, unit, text):
    assert quantity(value, unit) == text
