import signal
import tempfile
from pathlib import Path

import pytest

from azurite_server import az_prefix, az_server  # noqa: F401
from certificates import certificates, strict_certificates  # noqa: F401
from cluster import cluster  # noqa: F401
from fuse_mounts import mounts  # noqa: F401
from gcs_stand_in import gs_prefix  # noqa: F401
from inner_loops import compiled, inner_loops, io_engine  # noqa: F401
from product import QUICK_TRAINING, Product
from s3_server import s3_prefix, s3_server  # noqa: F401
from saved_results import saved_results  # noqa: F401
from seaweed_server import seaweed_prefix, seaweed_server, seaweed_tls_prefix  # noqa: F401


@pytest.fixture
def product(tmp_path):
    product = Product(tmp_path)
    yield product
    product.kill_processes()


@pytest.fixture(scope="module")
def in_memory():
    """Makes products on tmpfs, where no busy disk adds its waits to those of a throttle."""
    with tempfile.TemporaryDirectory(prefix="storebench-test-", dir="/dev/shm") as root:
        yield lambda: Product(tempfile.mkdtemp(dir=root))
        for folder in Path(root).iterdir():
            Product(folder).kill_processes()


@pytest.fixture(scope="session")
def checkpoint_results(tmp_path_factory):
    """The results of a real write on 8 ranks and then a real read. Copy them before any edit."""
    product = Product(tmp_path_factory.mktemp("checkpoints"))
    for phase in ("write", "read"):
        done = product.suite("checkpointing", "-k", phase, "--sb-scale=0.00002")
        assert done.returncode == 0, done.output
    return product.results


@pytest.fixture(scope="session")
def training_results(tmp_path_factory):
    """The results of a real datagen and six real runs on 2 ranks. Copy them before any edit."""
    product = Product(tmp_path_factory.mktemp("training"))
    done = product.suite("training", "--sb-runs=6", *QUICK_TRAINING)
    assert done.returncode == 0, done.output
    return product.results


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every command that the tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--skip-extended", action="store_true", help="skip the extended tests")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # Skipped from this one line, they fold into one line of the summary for each reason.
    if item.config.getoption("skip_extended", False) and item.get_closest_marker("extended"):
        pytest.skip(_why_extended(item))


def _why_extended(item):
    if {"s3_server", "seaweed_server", "az_server"} & {*item.fixturenames} or "s3" in item.nodeid:
        reason = "the object storage tests start a server"
    else:
        reason = "these are slow, or need root, a system service or a heavy extra"
    return f"{reason}; .ci/run runs them"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips", False):
        report.outcome, report.longrepr = "failed", f"This must run in CI. {report.longrepr[2]}"
    return report
