"""A tensor-parallel rank that loads with the real library: `safetensors_rank FOLDER PART PARTS`.

It prints the bytes that the disk delivered to it.
"""

import json
import sys
from pathlib import Path

import psutil
import torch
from safetensors import safe_open


def load(folder: Path, part: int, parts: int) -> None:
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    for shard in dict.fromkeys(index["weight_map"].values()):
        with safe_open(folder / shard, "pt") as file:
            for name in file.offset_keys():
                tensor = file.get_slice(name)
                cut = [slice(None)] * len(shape := tensor.get_shape())
                if len(shape) == 2:
                    axis = int("o_proj" in name or "down_proj" in name)
                    cut[axis] = slice(*(shape[axis] * p // parts for p in (part, part + 1)))
                tensor[tuple(cut)].clone()


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.zeros(64, 64, dtype=torch.bfloat16)[:, :8].clone()  # Its own code is read from disk too.
    before_bytes = psutil.Process().io_counters().read_bytes
    load(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
    print(psutil.Process().io_counters().read_bytes - before_bytes)
