"""The real side: plain `torch.distributed.checkpoint` calls, on one process for each rank.

Takes `save` or `load`, the checkpoint's folder, the number of ranks, and a JSON file that has the
tensors and each pipeline stage's ranks. Nothing of storebench runs here.
"""

import json
import os
import sys
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import Shard, distribute_tensor

_DATATYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}


def _rank(rank: int, action: str, folder: str, ranks: int, work: str, meeting: str) -> None:
    dist.init_process_group("gloo", f"file://{meeting}/store", rank=rank, world_size=ranks)
    given = json.loads(Path(work).read_text())
    meshes = [DeviceMesh("cpu", members) for members in given["stages"]]
    state = {}
    for tensor in given["tensors"]:
        if rank in given["stages"][tensor["stage"]]:
            shape, datatype = tensor["shape"], _DATATYPES[tensor["datatype"]]
            whole = torch.zeros(prod(shape), dtype=datatype).reshape(shape)
            if shape:
                mesh = meshes[tensor["stage"]]
                whole = distribute_tensor(whole, mesh, [Shard(0)], src_data_rank=None)
            state[tensor["name"]] = whole
    if action == "save":
        dcp.save(state, storage_writer=dcp.FileSystemWriter(folder, thread_count=given["threads"]))
    else:
        dcp.load(state, checkpoint_id=folder)
    dist.barrier()
    dist.destroy_process_group()


def main(action: str, folder: str, ranks: str, work: str) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with TemporaryDirectory() as meeting:
        arguments = action, folder, int(ranks), work, meeting
        torch.multiprocessing.start_processes(_rank, arguments, int(ranks), start_method="fork")


if __name__ == "__main__":
    main(*sys.argv[1:])
