"""The ingestion suite, run as a user runs it, and its rules on the records of that run."""

import shlex

import pytest
from msgspec.structs import replace

from edited_runs import finding_of, result_of
from product import Product, refused
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence
from storebench.units import GIB, MIB
from storebench.workloads.draft import Request
from storebench.workloads.ingestion.definition import WORKLOAD as INGESTION

SMALL = ("--sb-param=raw.files=33", "--sb-param=shards.raw_files=9")
ONCE = (*SMALL, "--sb-param=run.repeats=1")
QUICK = ("--sb-param=train.epochs=1", "--sb-param=train.computation_time=0.001")


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("ingested"))
    product.storage.mkdir()
    storage = f"--sb-storage=throttled://{product.storage}?count={product.folder}/count"
    done = product.suite("ingestion", storage, *SMALL)
    assert done.returncode == 0, done.output
    product.output = done.output
    product.counted = [line.split() for line in (product.folder / "count").read_text().splitlines()]
    (product.run,) = read_results([product.results]).runs
    return product


def train_on_shards(product, run):
    command = run.phases[-1].facts["training_command"]
    done = product.pytest(*shlex.split(command)[1:], *QUICK)
    assert done.returncode == 0, done.output
    (trained,) = (r for r in read_results([product.results]).runs if r.spec.workload == "training")
    (phase,) = trained.phases
    assert phase.data_id == run.phases[-1].facts["shards_id"]
    return phase.windows


def test_reported_bytes_and_requests_equal_the_back_ends_count(ingested):
    for name, kind, place in (
        ("land", "write", "/raw/"),
        ("pack", "read", "/raw/"),
        ("pack", "write", "/incoming/"),
    ):
        sizes = [int(size) for k, size, path in ingested.counted if k == kind and place in path]
        windows = ingested.run.windows(name)
        moved = (w.read_bytes if kind == "read" else w.written_bytes for w in windows)
        assert sum(moved) == sum(sizes) > 0
        assert sum(w.requests[kind] for w in windows) == len(sizes)
    assert [w.requests for w in ingested.run.windows("list")] == [{"list": 4, "stat": 33}] * 3


def test_the_figures_follow_from_the_files_on_disk(ingested):
    metrics, run = result_of(ingested.run).metrics, ingested.run
    raw = [path.stat().st_size for path in ingested.storage.rglob("*.raw")]
    shards = [path.stat().st_size for path in ingested.storage.rglob("*.tfrecord*")]
    assert (len(raw), len(shards)) == (33, 8)
    assert metrics["output_ratio"] == pytest.approx(sum(shards) / sum(raw))
    for name in ("land", "list", "pack"):
        time_s = sum(window.duration_s for window in run.windows(name))
        assert metrics[f"{name}_files_per_s"] == pytest.approx(99 / time_s)
    assert None not in metrics.values()


def test_shards_are_written_only_under_a_temporary_name_and_the_manifest_last(ingested):
    written = [path for kind, _, path in ingested.counted if kind == "write"]
    assert all("/incoming/" in path for path in written if "tfrecord" in path)
    assert written[-1].endswith("shards/storebench-manifest.json.partial")
    assert not list(ingested.storage.rglob("incoming"))


def test_the_printed_command_trains_on_the_shards_and_verifies_them(ingested):
    assert ingested.run.phases[-1].facts["training_command"] in ingested.output
    windows = train_on_shards(ingested, ingested.run)
    assert sum(window.verified_bytes for window in windows) > 3 * MIB


def rated(run, parameters=None, edit=lambda window: window, memory_bytes=GIB, files=1_000_000):
    """The real run, as if at full size, cold and on a file system of its own."""
    request = Request(scale=1, storage="/data", parameters=parameters or {})

    def grown(window):
        window = replace(window, client_limit=None, core_wait=None)
        if window.name == "land":
            window = replace(window, values={"files": (files,)}, requests={"fsync": files})
            window = replace(window, written_bytes=100 * GIB)
        if window.name == "pack":
            window = replace(window, cache=CacheEvidence(state="cold"))
        return edit(window)

    phases = (replace(p, windows=tuple(filter(None, map(grown, p.windows)))) for p in run.phases)
    return result_of(
        replace(
            run,
            spec=INGESTION.resolve(request),
            phases=tuple(phases),
            storage=replace(run.storage, shares_results_filesystem=False),
            hosts=(replace(run.hosts[0], memory_bytes=memory_bytes),),
        )
    )


def changing(name, **changes):
    return {"edit": lambda window: replace(window, **changes) if window.name == name else window}


def test_closed_is_reachable_with_tuning(ingested):
    assert rated(ingested.run, {"run.threads": "16"}).verdict == "CLOSED"


@pytest.mark.parametrize(
    ("rule", "changes", "verdict"),
    [
        ("parameters", {"parameters": {"transform.seconds_per_file": "0"}}, "OPEN"),
        ("verified", changing("pack", verified_bytes=1), "OPEN"),
        ("file-count", {"files": 999_999}, "INVALID"),
        ("data-size", {"memory_bytes": 51 * GIB}, "INVALID"),
        ("durable", changing("land", requests={}), "INVALID"),
        ("durable", changing("pack", requests={"rename": 8, "fsync": 7}), "INVALID"),
        ("atomic", changing("pack", requests={"rename": 7, "fsync": 8}), "INVALID"),
        ("cold-reads", changing("pack", cache=CacheEvidence(state="cached")), "INVALID"),
    ],
)
def test_each_rule_can_fail(ingested, rule, changes, verdict):
    result = rated(ingested.run, **changes)
    assert (finding_of(result, rule).outcome, result.verdict) == ("fail", verdict)


@pytest.mark.parametrize("name", ["land", "pack"])
def test_two_repeats_are_too_few(ingested, name):
    first = ingested.run.windows(name)[0].started_at
    result = rated(ingested.run, edit=lambda w: None if w.started_at == first else w)
    assert (finding_of(result, f"{name}-count").outcome, result.verdict) == ("fail", "INVALID")


def test_landing_alone_is_incomplete(ingested):
    assert result_of(replace(ingested.run, phases=ingested.run.phases[:1])).verdict == "INCOMPLETE"


@pytest.mark.extended
def test_a_known_rate_gives_the_figures_worked_out_by_hand(in_memory):
    # Two ranks at 2 MiB/s land 16 files of 256 KiB in 1 s, and read and write them again in 2 s.
    product = in_memory()
    product.storage.mkdir()
    values = ("raw.files=16", "raw.mean_bytes=256KiB", "raw.spread=0", "run.repeats=1")
    options = [f"--sb-param={value}" for value in (*values, "shards.record_bytes=256KiB")]
    storage = f"--sb-storage=throttled://{product.storage}?mib_per_s=2"
    done = product.suite("ingestion", storage, *options)
    assert done.returncode == 0, done.output
    metrics = product.report()["results"][0]["metrics"]
    for name, most in (
        ("land_files_per_s", 16),
        ("land_gib_per_s", 4 * MIB / GIB),
        ("pack_files_per_s", 8),
        ("pack_read_gib_per_s", 2 * MIB / GIB),
        ("pack_write_gib_per_s", 2 * MIB / GIB),
    ):
        assert most / 2 < metrics[name] < most * 1.01, name


@pytest.mark.extended
@pytest.mark.parametrize(
    "options", [("--sb-model=text", "--sb-storage=null://"), ("--sb-model=clicks", "--sb-ranks=3")]
)
def test_training_reads_the_other_presets_shards(product, options):
    done = product.suite("ingestion", *ONCE, *options)
    assert done.returncode == 0, done.output
    (run,) = read_results([product.results]).runs
    assert sum(window.read_bytes for window in train_on_shards(product, run))


@pytest.mark.extended
def test_a_damaged_or_lost_raw_file_is_named_and_no_dataset_is_published(product):
    assert product.suite("ingestion", *ONCE).returncode == 0
    path = min(product.storage.rglob("*.raw"))
    data = path.read_bytes()
    path.write_bytes(bytes([data[0] ^ 1]) + data[1:])
    assert f"{path} is corrupted" in refused(product, product.suite("ingestion", "-kpack", *ONCE))
    assert not list(product.storage.rglob("shards/storebench-manifest.json"))
    path.unlink()
    assert f"{path} was landed" in refused(product, product.suite("ingestion", "-kpack", *ONCE))
