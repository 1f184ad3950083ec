"""The formats with a seal in each sample, generated and streamed beside fio.

Small samples are the hard case, since each has a checksum of its own. fio verifies nothing.

When streaming from tmpfs, the kernel's copy has 55 to 60% of the profile, the CRC 15 to 17%, and
Python about 20%, start-up included. The published tar figures are for samples of 32 KiB, and of 2
KiB where they say small.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchmarks import datagen, training
from benchmarks.fio_engines import beside_fio
from benchmarks.harness import Options, Row
from storebench.units import MIB

TARGET_RATIO = 0.8
FILES, FILE_BYTES, THREADS = 16, 48 * MIB, 4
CASES = (("tokens", 32_772), ("tar", 32_768), ("tar", 2048), ("arrow", 2048), ("npy", 2048))
"""Each format, with the size of its samples."""


def generating(options: Options) -> Iterator[Row]:
    for name, sizes in _datasets():
        for row in datagen.compare(options, "resnet50", sizes, TARGET_RATIO):
            yield replace(row, name=f"{name} {row.name}")


def streaming(options: Options) -> Iterator[Row]:
    return _streaming(options, options.tmpfs)


def streaming_on_disk(options: Options) -> Iterator[Row]:
    return _streaming(options, options.disk)


def _streaming(options: Options, parent: Path) -> Iterator[Row]:
    for name, sizes in _datasets():
        parameters = {f"dataset.{key}": value for key, value in sizes.items()}
        # Steps of 24 MiB, as with large files. The step loop's own cost is measured elsewhere.
        parameters["reader.batch_size"] = sizes["num_samples_per_file"] // 2
        files = training.Files("resnet50", THREADS, parameters, TARGET_RATIO)
        for row in beside_fio(training._compare(options, parent, files), files.target):
            yield replace(row, name=f"{name} {row.name}")


def _datasets() -> Iterator[tuple[str, dict[str, Any]]]:
    for format, sample_bytes in CASES:
        sizes = {
            "format": format,
            "num_files_train": FILES,
            "num_samples_per_file": FILE_BYTES // sample_bytes,
            "record_length_bytes": sample_bytes,
        }
        yield f"{format} of {sample_bytes} B,", sizes
