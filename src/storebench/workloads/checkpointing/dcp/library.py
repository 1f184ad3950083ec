"""Saves and loads CPU tensors with `torch.distributed.checkpoint` itself."""

from collections.abc import Iterator
from time import perf_counter_ns
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Shard

from storebench.errors import StorageError
from storebench.ranks.rank import Rank
from storebench.results.run import RESTORED_BYTES
from storebench.storage import headway
from storebench.storage.payload import Payload
from storebench.storage.storage import Storage
from storebench.storage.transfer import SAMPLE_ONE_IN
from storebench.workloads.checkpointing.dcp.files import DcpLayout
from storebench.workloads.checkpointing.dcp.library_files import MeteredFiles
from storebench.workloads.checkpointing.dcp.tensors import State
from storebench.workloads.checkpointing.settings import CheckpointSettings

_DATATYPES = {
    "fp64": torch.float64,
    "fp32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp8": torch.float8_e4m3fn,
    "int8": torch.int8,
    "uint8": torch.uint8,
}


class _Tensors:
    """A rank's rows of each tensor. Their bytes are those of one payload for the whole tensor."""

    def __init__(self, rank: Rank, state: State, seed: str) -> None:
        torch.set_num_threads(1)  # As torchrun sets it for several ranks on a host.
        holders, self._seed = state.holders(rank.count), seed
        meshes = {ranks: DeviceMesh("cpu", list(ranks)) for ranks in dict.fromkeys(holders)}
        self.by_name: dict[str, Any] = {}
        self._memory: list[tuple[str, memoryview, int]] = []
        for tensor, rows in state.held_by(rank.index, rank.count):
            shape = (len(rows), *tensor.shape[1:]) if tensor.shape else ()
            local = self.by_name[tensor.name] = torch.zeros(
                shape, dtype=_DATATYPES[tensor.datatype]
            )
            if rows:
                data = memoryview(local.view(-1).view(torch.uint8).numpy())
                self._memory.append((tensor.name, data, rows.start * tensor.row_bytes))
            if tensor.shape:
                self.by_name[tensor.name] = DTensor.from_local(
                    local,
                    meshes[holders[tensor.stage]],
                    [Shard(0)],
                    shape=torch.Size(tensor.shape),
                    stride=(*tensor.shape[1:], 1),
                )
            headway.note()
        self.size_bytes = sum(len(data) for _, data, _ in self._memory)

    def parts(self, step: int) -> Iterator[tuple[str, Payload, memoryview, int]]:
        """Each tensor's name and payload, with this rank's bytes and their offset in it."""
        for name, data, offset in self._memory:
            yield name, Payload(f"{self._seed}\0{step}\0{name}"), data, offset
            headway.note()


class LibrarySaver:
    def __init__(
        self,
        rank: Rank,
        storage: Storage,
        layout: DcpLayout,
        settings: CheckpointSettings,
        seed: str,
    ) -> None:
        self._storage, self._settings, self._seed = storage, settings, seed
        self._tensors = _Tensors(rank, layout.state, seed)
        self._staged: tuple[MeteredFiles, Any] | None = None
        self.sizes: dict[str, int] = {}
        """The sizes of the files that this rank has written, by name."""

    def train(self, step: int) -> None:
        """Give every tensor new content, so that no two checkpoints share any."""
        for _, payload, data, offset in self._tensors.parts(step):
            payload.fill(data, offset)

    def stage(self) -> None:
        writer = self._writer()
        self._staged = writer.fs, dcp.async_save(self._tensors.by_name, storage_writer=writer)

    def save(self, folder: str) -> None:
        storage = self._storage.at(folder)
        if self._staged:
            (files, saving), self._staged = self._staged, None
            with files.opened_in(storage, "save"):
                saving.result()
        else:
            writer = self._writer()
            with writer.fs.opened_in(storage, "save"):
                dcp.save(self._tensors.by_name, storage_writer=writer)

    def _writer(self) -> Any:
        threads = self._settings.write_streams
        writer = dcp.FileSystemWriter(
            self._storage.location, sync_files=False, thread_count=threads
        )
        writer.fs = MeteredFiles(self.sizes, self._settings.fsync)
        writer.save_id = self._seed  # This marks the metadata as storebench's own.
        return writer


class LibraryLoader:
    def __init__(
        self,
        rank: Rank,
        storage: Storage,
        layout: DcpLayout,
        settings: CheckpointSettings,
        seed: str,
    ) -> None:
        self._rank, self._storage, self._verify = rank, storage, settings.verify
        self._tensors = _Tensors(rank, layout.state, seed)

    def load(self, folder: str, step: int) -> None:
        storage = self._storage.at(folder)
        reader = dcp.FileSystemReader(storage.location)
        reader.fs = MeteredFiles({})
        with reader.fs.opened_in(storage, "load"):
            dcp.load(self._tensors.by_name, storage_reader=reader)
        self._rank.add(RESTORED_BYTES, self._tensors.size_bytes)
        if self._verify != "none":
            self._check(storage, step)

    def _check(self, storage: Storage, step: int) -> None:
        """Verify the restored tensors. Damage to headers or metadata shows only through them."""
        start_ns, verified_bytes = perf_counter_ns(), 0
        for name, payload, whole, offset in self._tensors.parts(step):
            data = whole[: -(-len(whole) // SAMPLE_ONE_IN)] if self._verify == "sample" else whole
            if (bad_offset := payload.first_difference(data, offset)) is not None:
                raise StorageError(
                    f"{storage.location} is corrupted: byte {bad_offset} of the tensor {name} "
                    "differs from what was saved. Check the storage's health, then write the "
                    "checkpoints again."
                )
            verified_bytes += len(data)
        self._rank._meter.record_operation(perf_counter_ns() - start_ns, verified_bytes)
