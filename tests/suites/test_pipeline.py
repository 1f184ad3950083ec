import signal
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from edited_runs import finding_of, result_of
from product import Product, wait_for
from storebench.results.crowding import mark_crowded
from storebench.results.phase_log import PhaseLog
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence, Host, Window
from storebench.results.run import JobWindow
from storebench.units import GIB, MIB
from storebench.workloads.pipeline.scoring import overlap_percent

START = datetime(2026, 1, 1, tzinfo=UTC)
QUICK = (
    "--sb-scale=0.00002",
    *("--sb-param=run.repeats=1", "--sb-param=kv.repeats=1", "--sb-param=kv.requests_per_s=200"),
    "--sb-param=train.computation_time=0.02",
)


def test_overlap_is_the_share_of_a_stage_that_met_any_other():
    windows = [
        JobWindow(
            name=name,
            mode=mode,
            stage=stage,
            started_at=START + timedelta(seconds=at_s),
            duration_s=for_s,
        )
        for name, at_s, for_s in (
            ("saving.train.epoch", 0, 10),
            ("saving.checkpoint.write", 1, 3),
            ("saving.restore.read", 2, 1),
            ("tail.checkpoint.write", 8, 5),
        )
        for mode, stage, _ in [name.split(".")]
    ]
    assert overlap_percent(windows, "saving", "train") == 50
    assert overlap_percent(windows, "together", "train") is None


def test_jobs_that_fill_a_host_only_together_are_limited_by_the_client():
    log, hosts = PhaseLog("together", 1), [Host(name="a", cpu_count=2, ranks=(0,))]
    for name, at_s in (("a", 0), ("b", 0), ("c", 0), ("later", 5)):
        timing = {"started_at": START, "start_monotonic_s": at_s, "duration_s": 1.0}
        log.add(0, Window(name=name, cpu_s=0.65, **timing), hosts)
    assert not any(window.client_limit for window in log.windows)
    mark_crowded(log, 0, hosts)
    assert [bool(window.client_limit) for window in log.windows] == [True, True, True, False]


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("pipeline"))
    storage = f"--sb-storage=throttled://{product.storage}?count={product.folder}/count"
    done = product.suite("pipeline", storage, *QUICK)
    assert done.returncode == 0, done.output
    return product


@pytest.fixture(scope="module")
def run(counted):
    (found,) = read_results([counted.results]).runs
    return found


@pytest.mark.extended
def test_every_figure_is_measured_and_drawn(counted, run):
    assert [name for name, value in result_of(run).metrics.items() if value is None] == []
    assert "Stages over time" in (counted.results / "report.html").read_text()
    assert not counted.survivors()


@pytest.mark.extended
def test_reported_bytes_equal_the_back_ends_count(counted, run):
    seen = Counter()
    for line in (counted.folder / "count").read_text().splitlines():
        kind, size_bytes, name = line.split(" ", 2)
        seen[kind] += int(size_bytes) * ("/data/" in name)
    windows = [window for phase in run.phases for window in phase.windows]
    assert seen["read"] == sum(window.read_bytes for window in windows)
    assert seen["write"] == sum(window.written_bytes for window in windows)


@pytest.mark.extended
def test_a_known_rate_gives_the_figures_worked_out_by_hand(in_memory):
    # Each stage's rank gets the whole rate, so the figures are the same alone and together.
    rate = 2 * MIB
    most = {
        "write_gib_per_s": rate / GIB,
        "restore_gib_per_s": rate / GIB,
        "files_per_s": rate / (2 * 114_660),  # An image is read, and written again.
        # The 7 scored steps compute for 0.02 s each, while 10 shards of 2 records arrive.
        "au_percent": 100 * 7 * 0.02 / (10 * 2 * 114_244 / rate),
    }
    least = {
        "load_s": 421_916 / rate,  # The scaled model's files.
        # The last request comes at 0.2 s, behind 451 reads and 740 writes of a 4 KiB block.
        "kv_p99_ms": 1000 * ((451 + 740) * 4096 / rate - 0.2),
    }
    product = in_memory()
    product.storage.mkdir()
    storage = f"--sb-storage=throttled://{product.storage}?mib_per_s=2"
    done = product.suite("pipeline", storage, *QUICK, "--sb-param=reader.read_threads=1")
    assert done.returncode == 0, done.output
    metrics = product.report()["results"][0]["metrics"]
    for mode in ("alone", "together"):
        shares = {name: metrics[f"{name}_{mode}"] / ideal for name, ideal in most.items()}
        shares |= {name: ideal / metrics[f"{name}_{mode}"] for name, ideal in least.items()}
        for name, share in shares.items():
            assert 0.33 < share < 1.25, (name, mode)


@pytest.mark.extended
def test_every_stage_runs_on_both_hosts(cluster):
    product = cluster.product
    done = product.suite("pipeline", "--sb-hosts=alpha:1,beta:1", *QUICK, prefix=cluster.prefix())
    assert done.returncode == 0, done.output
    (run,) = read_results([product.results]).runs
    assert {host.name: host.ranks for host in run.hosts} == {"alpha": (0,), "beta": (1,)}
    assert [name for name, value in result_of(run).metrics.items() if value is None] == []
    assert not cluster.survivors()


def rated(run, edit=lambda window: window, stages=None, **parameters):
    """The real run, as if at full size, three times over, with all windows at the same time."""

    def ideal(window):
        cache = window.cache and CacheEvidence(state="cold", reason="edited")
        return edit(replace(window, started_at=START, duration_s=1.0, cache=cache))

    easy = {"training": {"metric.au": 0.001}, "inference": {"kv.latency_target_ms": 1e6}}
    phases = tuple(
        replace(
            phase,
            windows=tuple(filter(None, map(ideal, phase.windows))) * parameters.get("times", 3),
            facts=phase.facts | {"stages": easy | (stages or {})},
        )
        for phase in run.phases
    )
    sizes = {"sizing.shard_bytes": parameters.get("shard_bytes", 1 << 60)}
    spec = replace(run.spec, scale=1.0, sources={}, parameters=run.spec.parameters | sizes)
    storage = replace(run.storage, shares_results_filesystem=False)
    return result_of(replace(run, spec=spec, phases=phases, storage=storage))


def apart(window):
    is_late = window.name.startswith("saving.train")
    return replace(window, started_at=START + timedelta(hours=is_late))


@pytest.mark.extended
def test_closed_is_reachable(run):
    result = rated(run)
    assert result.verdict == "CLOSED", result.reason


@pytest.mark.extended
@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        ("data-size", {"shard_bytes": 1}),
        ("repeats", {"times": 1}),
        ("overlap", {"edit": apart}),
        ("durable", {"edit": lambda w: replace(w, requests=w.requests | {"fsync": 0})}),
        ("cold-reads", {"edit": lambda w: replace(w, cache=CacheEvidence(state="cached"))}),
        ("au-floor", {"stages": {"training": {"metric.au": 1.01}}}),
        ("kv-latency", {"stages": {"inference": {"kv.latency_target_ms": 1e-6}}}),
    ],
)
def test_each_rule_can_fail(run, rule, changes):
    assert finding_of(rated(run, **changes), rule).outcome == "fail"


@pytest.mark.extended
@pytest.mark.parametrize("fault", ["interrupt", "lost rank"])
def test_a_fault_stops_every_job(product, fault):
    process = product.start(
        "--pyargs",
        "storebench.suites.pipeline",
        *QUICK,
        "-k",
        "sequence",
        "--sb-param=train.epochs=10",
    )
    wait_for(lambda: any("saving.train" in p.read_text() for p in product.results.rglob("*.log")))
    if fault == "interrupt":
        process.send_signal(signal.SIGINT)
    else:
        ranks = [p for p in product.processes() if "python" in p.name()]
        max((p for p in ranks if p.pid != process.pid), key=lambda p: p.create_time()).kill()
    done = product.finish(process)
    assert done.returncode != 0
    assert fault == "interrupt" or "The checkpoint stage (saving)" in done.output, done.output
    assert not product.survivors()
    assert read_results([product.results]).runs[0].failed
