"""DCP's files, shards and requests, worked out with no I/O."""

import io
import pickle
import random
from collections import Counter
from math import gcd, prod

import pytest
from msgspec.structs import replace

from storebench.errors import InputError
from storebench.results.records import Host
from storebench.units import GIB, MIB
from storebench.workloads.checkpointing import layout
from storebench.workloads.checkpointing.dcp import archive, limits, requests
from storebench.workloads.checkpointing.dcp.files import layout_of
from storebench.workloads.checkpointing.definition import WORKLOAD
from storebench.workloads.checkpointing.models import preset_settings
from storebench.workloads.draft import Request

LLAMA = preset_settings("llama3-8b")


def resolve(*assignments, **options):
    given = dict(f"checkpoint.{each}".split("=") for each in ("layout=dcp", *assignments))
    return WORKLOAD.resolve(Request(parameters=given, **options))


@pytest.fixture
def has_torch(monkeypatch):
    monkeypatch.setattr(limits, "find_spec", lambda name: True)


class Spy(io.RawIOBase):
    def __init__(self, data=b""):
        self.file, self.spans = io.BytesIO(data), []
        self.seek, self.tell = self.file.seek, self.file.tell

    readable = writable = seekable = lambda self: True

    def readinto(self, buffer):
        return self._noted(self.tell(), self.file.readinto(buffer))

    def write(self, data):
        return self._noted(self.tell(), self.file.write(data))

    def _noted(self, offset, count):
        self.spans += [(offset, count)] * bool(count)
        return count


@pytest.mark.parametrize("buffer_bytes", [512, 4096, 1 << 17])
def test_the_requests_are_those_that_pythons_own_buffers_make(buffer_bytes):
    chance = random.Random(buffer_bytes)
    sizes = [chance.randrange(chance.choice([2, 100, 5000, 9000, 300_000])) for _ in range(150)]
    stream, shards = io.BufferedWriter(spy := Spy(), buffer_bytes), []
    for size in sizes:
        shards.append((stream.tell(), size))
        for call in archive.write_calls(size):
            stream.write(bytes(call))
        stream.flush()
    assert list(requests.archive_writes(sizes, buffer_bytes)) == spy.spans
    data = spy.file.getvalue()
    shards = shards[:50] + chance.sample(shards, 100) + shards[-1:]
    stream = io.BufferedReader(spy := Spy(data), buffer_bytes)
    for base, size in shards:
        stream.seek(base)
        stream.readinto(bytearray(4))
        stream.seek(base)
        stream.seek(base + archive.archive_bytes(size))
        for offset, count in archive.read_calls(size):
            stream.seek(base + offset)
            stream.readinto(bytearray(count))
    assert list(requests.archive_reads(shards, len(data), buffer_bytes)) == spy.spans


@pytest.mark.parametrize("buffer_bytes", [4096, 1 << 20])
def test_the_metadata_takes_as_many_requests_as_a_real_pickle(buffer_bytes):
    with io.BufferedWriter(writes := Spy(), buffer_bytes) as stream:
        pickle.dump([str(number) for number in range(300_000)], stream)
    data = writes.file.getvalue()
    pickle.load(io.BufferedReader(reads := Spy(data), buffer_bytes))
    for model, real in ((requests.pickle_writes, writes), (requests.pickle_reads, reads)):
        spans = list(model(len(data), buffer_bytes))
        assert len(spans) == pytest.approx(len(real.spans), abs=1)
        assert [offset for offset, _ in spans] == [0, *map(sum, spans[:-1])]
        assert sum(spans[-1]) == len(data)


@pytest.mark.parametrize("model", ["llama3-8b", "llama3-405b"])
def test_the_tensors_are_the_models_parameters_and_three_states(model):
    settings = preset_settings(model)
    tensors = layout_of(settings, settings.job_ranks, 1.0).state.tensors
    elements = Counter()
    for tensor in filter(lambda tensor: tensor.shape, tensors):
        elements[tensor.datatype] += prod(tensor.shape)
    count = layout.parameter_count(settings)
    assert elements == {"fp16": count, "fp32": 3 * count}


@pytest.mark.parametrize("seed", range(25))
def test_any_job_restores_each_of_its_rows_from_what_any_other_saved(seed):
    pick = random.Random(seed).randint
    degrees = {"tensor": pick(1, 2), "pipeline": pick(1, 3), "data": pick(1, 4)}
    widths = {"hidden": pick(4, 40), "ffn_hidden": pick(1, 50), "attention_heads": 4, "kv_heads": 1}
    settings = replace(LLAMA, layers=3, write_streams=pick(1, 3), **degrees, **widths)
    savers, loaders = pick(1, settings.job_ranks), pick(1, 7)
    dcp = layout_of(settings, savers, 0.5)
    sizes = {name: size for rank in range(savers) for name, size in dcp.sizes(rank).items()}
    assert (sum(sizes.values()), len(sizes)) == (dcp.total_bytes(), dcp.file_count())
    assert set(sizes) == {name for rank in range(savers) for name in dcp.names(rank)}
    stored = {}
    for name, shards in (item for rank in range(savers) for item in dcp.shards(rank).items()):
        offset = 0
        for shard in shards:
            stored[name, offset] = shard
            offset += archive.archive_bytes(shard.data_bytes)
    first_bytes, unread = 0, {place for place, shard in stored.items() if shard.rows}
    distinct_bytes = sum(archive.archive_bytes(stored[place].data_bytes) for place in unread)
    for rank in range(loaders):
        held, got = dict(dcp.state.held_by(rank, loaders)), Counter()
        for source in dcp.sources(rank, loaders, range(loaders)):
            assert source.size_bytes == sizes[source.name]
            first_bytes += source.first_bytes
            for offset, data_bytes in source.shards:
                tensor, rows, saved_bytes = stored[source.name, offset]
                own = held[tensor]
                overlap = min(own.stop, rows.stop) - max(own.start, rows.start)
                assert (data_bytes, overlap > 0) == (saved_bytes, True)
                got[tensor] += overlap
                unread.discard((source.name, offset))
        assert got == {tensor: len(rows) for tensor, rows in held.items() if rows}
    assert (unread, first_bytes) == (set(), distinct_bytes)


@pytest.mark.parametrize(("savers", "loaders"), [(2, 2), (2, 3), (8, 2), (2, 8)])
def test_whole_shards_are_read_as_often_as_they_overlap(savers, loaders):
    dcp = layout_of(replace(LLAMA, layers=1, data=savers), savers, 1.0)
    sources = (source for rank in range(loaders) for source in dcp.sources(rank, loaders, ()))
    read_bytes = sum(size for source in sources for _, size in source.shards)
    times = (savers + loaders - gcd(savers, loaders)) / savers
    assert read_bytes / dcp.total_bytes() == pytest.approx(times, rel=0.001)


@pytest.mark.parametrize("saving", ["async=false", "async=true", "write_streams=4"])
def test_a_huge_job_is_planned_in_a_ranks_usual_memory(saving):
    spec = resolve(saving, model="llama3-405b", ranks=8192, scale=1.0)
    plan = WORKLOAD.plan(spec, ["write", "read"])
    assert plan.storage_bytes / 10 / GIB == pytest.approx(5292, rel=0.001)
    assert plan.files == 10 * (8192 * spec.parameters["checkpoint.write_streams"] + 1)
    assert plan.memory_per_rank_bytes <= 160 * MIB  # Of which 64 are a generous allowance.


@pytest.mark.parametrize(
    ("assignments", "options", "said"),
    [
        (("layout=deepspeed", "load_ranks=3"), {}, "load_ranks works on .*=checkpoint.layout=dcp"),
        (("layout=deepspeed", "engine=torch"), {}, "torch works on .*=checkpoint.layout=dcp"),
        ((), {"direct": True}, "takes no --sb-direct"),
        (("read_streams=4",), {}, "takes no checkpoint.read_streams"),
        (("request_bytes=4096",), {}, "takes no checkpoint.request_bytes"),
        (("read_from_other_host=true",), {}, "takes no checkpoint.read_from_other_host"),
        (("engine=torch",), {"storage": "null://"}, "cannot load from null://"),
    ],
)
def test_a_bad_combination_is_refused(has_torch, assignments, options, said):
    with pytest.raises(InputError, match=said):
        resolve(*assignments, **options)


def test_the_engine_names_the_extra_that_it_lacks(monkeypatch):
    monkeypatch.setattr(limits, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'storebench\[pytorch\]'"):
        resolve("engine=torch")


def test_real_tensors_must_fit_in_the_hosts_memory(has_torch):
    options = {"scale": 1.0, "hosts": (Host(name="a", ranks=(0,), memory_bytes=128 * GIB),)}
    plan = WORKLOAD.plan(resolve("engine=torch", **options), ["write"])
    assert 104.7 / 8 < plan.memory_per_rank_bytes / GIB < 14
    with pytest.raises(InputError, match=r"the write needs 21.* GiB for 8 ranks on a, which has"):
        resolve("engine=torch", "async=true", **options)


def test_a_read_on_other_ranks_still_knows_the_checkpoints_size():
    spec = resolve("load_ranks=3", ranks=2)
    loaded = layout.as_loaded(spec)
    assert (loaded.ranks, layout.checkpoint_bytes(loaded)) == (3, layout.checkpoint_bytes(spec))


def test_a_read_must_name_the_layout_and_the_engine_of_the_write(has_torch):
    differences = layout.layout_differences(resolve("engine=torch"), resolve("layout=deepspeed"))
    assert [each.partition(":")[0] for each in differences] == [
        "checkpoint.layout",
        "checkpoint.engine",
    ]
