"""Real jobs that read shuffled samples. Each writes the bytes that it used, and those fetched.

Run as: python -m benchmarks.fidelity.memmap_jobs JOB FOLDER SAMPLE_BYTES SAMPLES OUTPUT
"""

import json
import mmap
import os
import random
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from storebench.storage.cache import device_read_bytes

Samples = tuple[int, Callable[[int], bytes]]
"""A file's count of samples, and what gets one."""


def _memmap(path: Path, sample_bytes: int, advice: int | None = None) -> Samples:
    tokens, length = np.memmap(path, np.int32, "r"), sample_bytes // 4
    if advice is not None:
        assert isinstance(tokens.base, mmap.mmap)
        tokens.base.madvise(advice)
    return len(tokens) // length, lambda n: tokens[n * length : (n + 1) * length].tobytes()


def _pread(path: Path, sample_bytes: int) -> Samples:
    descriptor = os.open(path, os.O_RDONLY)
    count = os.fstat(descriptor).st_size // sample_bytes
    return count, lambda n: os.pread(descriptor, sample_bytes, n * sample_bytes)


def _arrow(path: Path, sample_bytes: int) -> Samples:
    """As Hugging Face datasets opens a shard."""
    table = pa.ipc.open_stream(pa.memory_map(str(path))).read_all()
    return len(table), lambda n: table.slice(n, 1).to_pydict()["data"][0]


JOBS: dict[str, tuple[str, Callable[[Path, int], Samples]]] = {
    "memmap": ("*.bin", _memmap),
    "memmap-random": ("*.bin", partial(_memmap, advice=mmap.MADV_RANDOM)),
    "pread": ("*.bin", _pread),
    "arrow": ("*.arrow", _arrow),
}


def main(arguments: Sequence[str]) -> None:
    job, folder, sample_bytes, samples, output = arguments
    pattern, open_file = JOBS[job]
    paths = sorted(Path(folder).rglob(pattern))
    before_bytes = device_read_bytes() or 0
    files = [open_file(path, int(sample_bytes)) for path in paths]
    per_file = files[0][0]
    chosen = random.sample(range(len(files) * per_file), int(samples))
    used_bytes = sum(len(files[n // per_file][1](n % per_file)) for n in chosen)
    Path(output).write_text(json.dumps([used_bytes, (device_read_bytes() or 0) - before_bytes]))


if __name__ == "__main__":
    main(sys.argv[1:])
