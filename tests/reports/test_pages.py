import json
import math
import os
import re
import shutil
import subprocess
import threading
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from edited_runs import failing, report_of, with_phase, with_spec, with_windows
from storebench.cli.main import main
from storebench.reports.figures import bare_figure, figure, number
from storebench.reports.formats import render
from storebench.reports.html import charts
from storebench.reports.html.page import Card, Section, render_page
from storebench.reports.report import NOTICE, Report, build_report
from storebench.results.latency_names import latency_names
from storebench.results.reader import read_results
from storebench.results.run import JobWindow

HOSTILE = "</title></svg><script>document.title='taken'</script>\"><img src=x> a|b *c* [d](e) `f`"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.parts = set(), []
        self.feed(source)
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.parts.append(data)


def shown(report, form="html"):
    source = render(report, form)
    return Page(MarkdownIt().enable("table").render(source) if form == "md" else source)


@pytest.fixture(scope="module")
def real(checkpoint_results):
    return read_results([checkpoint_results]).runs


def named(runs, name):
    return report_of(*(with_spec(run, system=name, model=name, storage=name) for run in runs))


@pytest.mark.parametrize("form", ["html", "md"])
@pytest.mark.parametrize("results", ["checkpoint_results", "training_results"])
def test_every_figure_and_finding_equals_the_json_and_the_table(request, results, form):
    report = build_report([request.getfixturevalue(results)])
    text, table = shown(report, form).text, " ".join(render(report, "table").split())
    (entry,) = json.loads(render(report, "json"))["results"]
    scores = report.results[0].scores
    known = {n: replace(scores[n], value=v) for n, v in entry["metrics"].items() if v is not None}
    for name in [name for name in known if name.endswith("_p99_ms")]:
        label = known[name].metric.label.removesuffix(" p99")
        known[name] = " ".join([label, *(bare_figure(known.pop(n)) for n in latency_names(name))])
    for each in known.values():
        expected = each if isinstance(each, str) else f"{each.metric.label} {figure(each)}"
        assert expected in text
        assert expected in table
    for finding in entry["findings"]:
        assert f"{finding['message']} {finding['advice']}".strip() in text
    assert text.count(NOTICE) == 1
    assert "MLPerf" not in text


def test_a_run_leaves_a_page_that_leads_with_the_verdict(checkpoint_results):
    text = Page((checkpoint_results / "report.html").read_text().split("<body>")[1]).text
    order = ["TRIAL", "Write rate", "Throughput", "Latency", "Spread over ranks", "Checklist"]
    places = [text.index(word) for word in (*order, "Host activity", "Settings")]
    assert places == sorted(places)
    assert "scale 0.00002 user" in text


@pytest.mark.parametrize("form", ["html", "md"])
def test_names_stay_text(real, form):
    report = Report(named(real, HOSTILE).results * 2)
    page = shown(report, form)
    assert HOSTILE in page.text
    assert not page.tags & {"script", "img", "a", "em", "code"}


@pytest.mark.parametrize("form", ["html", "md"])
def test_the_trademark_in_a_name_brings_its_legend(real, form):
    assert shown(named(real, "mlperf-rig"), form).text.count("are trademarks of MLCommons") == 1


def test_one_straggler_in_1024_is_marked_and_named_on_a_small_page(real):
    times_s = tuple(3.0 if rank == 777 else 1.0 for rank in range(1024))
    source = render(report_of(with_windows(real[0], rank_durations_s=times_s)), "html")
    assert re.findall(r'class="marked"[^>]*><title>(\d+)', source) == ["777"]
    assert "write 1024 1.00 1.00 3.00 777" in Page(source).text
    assert len(source) < 60_000


def test_the_rank_that_others_wait_for_at_barriers_is_the_straggler(real):
    run = with_windows(real[0], rank_durations_s=(2.0,) * 3, values={"barrier_s": (1.0, 0.0, 1.0)})
    assert "write 3 1.00 1.00 2.00 1 " in shown(report_of(run)).text


def test_1000_results_get_a_row_each_and_the_newest_get_detail(real):
    source = render(Report(named(real, "old").results + report_of(*real).results * 999), "html")
    assert source.count("<h3>Checklist") == 10
    assert "newest 10" in source
    assert "<th>#1 old</th>" in source
    assert len(source) < 1_000_000


@pytest.mark.parametrize("workload", ["checkpointing", "other"])
def test_a_record_that_holds_almost_nothing_says_so(real, workload):
    bare = with_phase(real[0], windows=(JobWindow(name="write"),), histograms={})
    bare = replace(with_spec(bare, workload=workload, sources={}), tool="DLIO", hosts=())
    text = shown(report_of(bare)).text
    assert "No latency is on record" in text
    assert "not recorded" in text
    assert "None" not in text


def test_a_failure_is_shown_with_its_reason(real):
    report = report_of(failing(real[0]))
    assert "INVALID" in shown(report).text.split("storebench report")[-1]
    assert report.results[0].reason in shown(report).text


@pytest.mark.parametrize("content", [b"", b"[1]", b"\xff\xfe{", b'{"x":' + b"[" * 100_000])
def test_a_broken_time_series_is_named(checkpoint_results, tmp_path, content):
    copy = shutil.copytree(checkpoint_results, tmp_path / "copy")
    path = next(copy.rglob("*_timeseries.json"))
    path.write_bytes(content)
    assert f"{path.name} cannot be read" in shown(build_report([copy])).text


def test_charts_need_no_report_and_keep_peaks():
    series = {"a": [(x, 50.0 if x == 4321 else 1.0) for x in range(10_000)], "b": [(0, math.nan)]}
    drawn = [
        charts.lines("Trend", series, "Run", "Rate (GiB/s)"),
        charts.bars("Nothing", [], "Run", "Rate (GiB/s)"),
        charts.spans("Stages", [charts.Span("<load>", 1.0, 3.0)]),
    ]
    source = render_page("Own", [Card(title="Card", sections=[Section("S", charts=drawn)])])
    assert f",{charts.TOP:.1f} " in drawn[0].svg
    assert len(drawn[0].svg) < 6000
    assert "<load>: 2.00 s" in Page(source).text


def test_output_goes_to_the_file_or_names_the_cause(checkpoint_results, tmp_path, capsys):
    command = ["report", str(checkpoint_results), "--format=md", "--output"]
    assert main([*command, str(tmp_path / "r.md")]) == 0
    assert (tmp_path / "r.md").read_text() == render(build_report([checkpoint_results]), "md")
    assert not capsys.readouterr().out
    assert main([*command, str(tmp_path / "absent" / "r.md")]) == 2
    assert "r.md cannot be written" in capsys.readouterr().err


@pytest.fixture
def listener():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def in_chromium(source, folder):
    """The DOM once loaded. No host resolves but the test's own listener."""
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    (folder / "page.html").write_text(source)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={folder / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    command = [browser, *flags, "--dump-dom", (folder / "page.html").as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout


@pytest.mark.extended
def test_a_browser_shows_the_page_offline_and_runs_and_fetches_nothing(real, listener, tmp_path):
    name = f"{HOSTILE}<img src=http://127.0.0.1:{listener.server_port}/seen>"
    report = Report(named(real, name).results * 2)
    # Without its policy, so that the escaping alone is on trial.
    source, policies = re.subn(r"<meta http-equiv[^>]*>", "", render(report, "html"))
    dom = in_chromium(source, tmp_path)
    page = Page(dom)
    assert policies == 1
    assert f"Write rate {number(report.results[0].metrics['write_gib_per_s'])} GiB/s" in page.text
    assert name in page.text
    assert "<title>storebench report</title>" in dom
    assert "svg" in page.tags
    assert not page.tags & {"script", "img", "image", "use", "link", "iframe", "object"}
    assert not re.search(r"url\(|@import", dom)
    assert listener.asked == []

    assert "<title>taken</title>" in in_chromium(name, tmp_path)
    assert listener.asked == ["/seen"]
