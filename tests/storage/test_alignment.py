"""Direct I/O where a sector or a page is larger than 4 KiB."""

import mmap

import pytest

from private_mounts import after_mounting, loop_mount
from product import TINY, counts
from storebench.storage import devices
from storebench.storage.backends import open_backend
from storebench.storage.posix_files import DirectSource
from storebench.storage.storage import Storage
from storebench.workloads.inference.coldstart.layout import TensorSlice
from storebench.workloads.inference.coldstart.shares import _cut

BLOCK_BYTES = 64 << 10
LARGE_SECTORS = loop_mount(
    "image",
    "m",
    f"--sector-size={BLOCK_BYTES // 4}",
    mkfs="mkfs.xfs -q -b size=16k",
    size="2G",
)


@pytest.mark.parametrize(("sector_bytes", "block_bytes"), [(512, 4096), (16_384, 16_384)])
def test_a_device_needs_no_whole_pages(tmp_path, monkeypatch, sector_bytes, block_bytes):
    monkeypatch.setattr(devices, "sector_bytes", lambda _: sector_bytes)
    monkeypatch.setattr(mmap, "PAGESIZE", BLOCK_BYTES)
    assert open_backend(str(tmp_path), direct=True).alignment_bytes == block_bytes


def test_direct_requests_are_whole_pages_where_no_device_is_known(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "sector_bytes", lambda _: 0)
    monkeypatch.setattr(mmap, "PAGESIZE", BLOCK_BYTES)
    storage, requests = Storage(open_backend(str(tmp_path), direct=True)), []
    assert storage.alignment_bytes == BLOCK_BYTES
    read = DirectSource.__base__.read

    def noting(source, into, offset):
        requests.append((offset, len(into)))
        return read(source, into, offset)

    monkeypatch.setattr(DirectSource.__base__, "read", noting)
    storage.write("f", data := bytes(range(251)) * 1000)
    assert (tmp_path / "f").read_bytes() == data
    assert storage.read("f", 69_632, 4096) == data[69_632:73_728]
    assert requests == [(BLOCK_BYTES, BLOCK_BYTES)]


def test_a_shards_body_is_read_from_a_blocks_start():
    assert [*_cut(4096, 200_000, BLOCK_BYTES)] == [
        TensorSlice(4096, 61_440),
        TensorSlice(65_536, 134_464),
    ]
    assert [*_cut(4096, 200_000, 4096)] == [TensorSlice(4096, 195_904)]


@pytest.mark.extended
def test_inference_runs_on_a_device_with_large_sectors(product):
    done = product.pytest(
        *("--pyargs", "storebench.suites.inference"),
        *("--sb-storage=m", "--sb-direct", "--sb-ranks=2", "--sb-scale=0.00002"),
        *("--sb-param=kv.repeats=1", "--sb-param=kv.requests_per_s=200"),
        prefix=after_mounting(LARGE_SECTORS, "losetup", "mkfs.xfs"),
    )
    assert done.returncode == 0, done.output


@pytest.mark.extended
def test_a_request_size_that_does_not_fit_is_refused_before_data_is_removed(product):
    twice = """
        "$@"; find m -name '*.pt' > before
        "$@" --sb-param=checkpoint.request_bytes=4096 || find m -name '*.pt' > after; exit
    """
    done = product.suite(
        *("checkpointing", "-k", "write", "--sb-storage=m", "--sb-direct", *TINY, *counts(1, 1)),
        prefix=after_mounting(LARGE_SECTORS + twice, "losetup", "mkfs.xfs"),
    )
    assert "Set checkpoint.request_bytes to a multiple of 16384." in done.output
    assert (product.folder / "after").read_text() == (product.folder / "before").read_text() != ""
