"""Every suite, and the example workload, on the servers for s3://, gs:// and az://."""

from urllib.parse import urlsplit

import pytest

from azurite_server import ACCOUNT_KEY
from gcs_stand_in import TOKEN_MARK
from product import CHECKOUT, QUICK_TRAINING, TINY, counts
from s3_proxy import S3Proxy
from s3_runs import aim, assert_no_secret, command_lines, is_data, reported_bytes
from s3_server import SECRET_KEY
from tiny_runs import TINY_OPTIONS, parameters, passes

pytestmark = pytest.mark.extended

SUITES = sorted({path.parent.name for path in (CHECKOUT / "suites").glob("*/test_*.py")})
SECRETS = {"s3": SECRET_KEY, "gs": TOKEN_MARK, "az": ACCOUNT_KEY}
SCHEMES = {
    "checkpointing": SECRETS,
    "inference": ["gs"],
    "ingestion": ["az"],
    "pipeline": ["gs"],
    "replay": ["az"],
    "example": ["az"],
}
"""Where each one runs, if not on s3://. All on all would take CI too long."""
OPTIONS = {
    "checkpointing": (TINY[1], *counts(2, 2)),
    "ingestion": parameters("raw.files=16", "run.repeats=1"),
    "inference": (
        TINY[1],
        *parameters("load.repeats=1", "kv.repeats=1", "kv.requests=6", "kv.requests_per_s=200"),
    ),
    "pipeline": (
        *("--sb-ranks=1", TINY[1]),
        *parameters("run.repeats=1", "kv.repeats=1", "kv.requests=3", "kv.requests_per_s=200"),
        *parameters("train.computation_time=0.02", "load.repeats=1", "load.pattern=whole"),
        *parameters("train.epochs=1", "raw.files=8"),
    ),
    "replay": ("--sb-model=nlp", "--sb-scale=0.01", "--sb-param=replay.speed=max"),
    "training": QUICK_TRAINING,
    "vector": TINY_OPTIONS["vector"][1:],
    "example": parameters("files=24", "directories=4", "passes=2"),
}
"""What makes each one tiny. A suite that is not here runs at its trial size."""
WARM_UP_BYTES = {"vector": 2 * 3 * 2 * 18 * 8192}
"""Read outside the clock: 2 ranks open the index 3 times, and each time ask 2 queries."""


def run_workload(product, name):
    options = (TINY[0], *OPTIONS.get(name, ()))
    if name != "example":
        return product.suite(name, *options)
    source = (CHECKOUT / "examples/test_small_file_scan.py").read_text()
    # The example's latency rule would make this a timed test.
    return product.pytest(product.write("test_it.py", source.replace("< 50", "< 50e3")), *options)


@pytest.mark.parametrize(
    ("name", "scheme"),
    [(name, scheme) for name in [*SUITES, "example"] for scheme in SCHEMES.get(name, ["s3"])],
)
def test_a_workload_reports_what_the_server_saw(product, request, name, scheme):
    prefix = request.getfixturevalue(f"{scheme}_prefix")
    with S3Proxy(prefix.server) as proxy:
        aim(product, prefix, proxy.endpoint + urlsplit(prefix.server.endpoint).path)
        with command_lines(product) as commands:
            done = run_workload(product, name)
        assert done.returncode == 0, done.output
        results = product.report()["results"]
        assert {result["storage"] for result in results} == {prefix.url}
        # Scoring knows our own client by this setting.
        assert all(f"{scheme}.part_bytes" in result["surroundings"] for result in results)
        seen = proxy.moved_bytes(is_data)
        seen["read"] -= WARM_UP_BYTES.get(name, 0)
        assert reported_bytes(product) == seen
        assert any(reported_bytes(product).values())
        assert prefix.uploads() == []

        local = {path.name for path in product.folder.iterdir()}
        assert local <= {product.results.name, ".pytest_cache", "__pycache__", "test_it.py"}
        assert any("storebench.ranks" in command for command in commands)
        assert_no_secret(product, done.output, *commands, secret=SECRETS[scheme])

        # The folder .storebench-work is wholly storebench's, so a user keeps nothing there.
        data = [key for key in prefix.objects() if is_data(key) and not key.startswith(".")]
        notes = f"{data[0].rpartition('/')[0]}/my notes.txt" if data else "my notes.txt"
        prefix.put(notes, b"mine")
        cleaned = product.cli("clean")
        assert cleaned.returncode == 0, cleaned.output
        assert prefix.objects() == {notes: 4}


def test_forked_pytorch_workers_read_what_the_server_sent(product, gs_prefix):
    """The rank has used obstore before it forks, and obstore's threads stay behind."""
    pytest.importorskip("torch")
    loader = parameters("reader.data_loader=pytorch", "reader.read_threads=2")
    with S3Proxy(gs_prefix.server) as proxy:
        aim(product, gs_prefix, proxy.endpoint)
        passes(product, "training", *loader)
    assert reported_bytes(product) == proxy.moved_bytes(is_data)
    assert reported_bytes(product)["read"] > 0
    assert not product.survivors()


def test_direct_io_is_refused_before_the_lock(product, gs_prefix):
    with S3Proxy(gs_prefix.server) as proxy:
        aim(product, gs_prefix, proxy.endpoint)
        done = product.suite("training", "--sb-param=reader.odirect=true")
    assert f"{gs_prefix.url} never uses. Leave out --sb-direct" in done.output
    assert not proxy.requests


def test_two_endpoints_share_the_ranks(product, s3_prefix):
    with S3Proxy(s3_prefix.server) as first, S3Proxy(s3_prefix.server) as second:
        aim(product, s3_prefix, first.endpoint)
        product.env["STOREBENCH_S3_ENDPOINTS"] = f"{first.endpoint},{second.endpoint}"
        done = run_workload(product, "checkpointing")
    assert done.returncode == 0, done.output
    for kind, size_bytes in reported_bytes(product).items():
        shares = [proxy.moved_bytes(is_data)[kind] for proxy in (first, second)]
        assert sum(shares) == size_bytes
        assert min(shares) > size_bytes / 4
