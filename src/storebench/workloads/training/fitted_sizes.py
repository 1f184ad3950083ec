"""Searches for the sample and request sizes whose I/O comes closest to a trace's."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean, pstdev

from msgspec import structs

from storebench.traces.dataset_reads import DatasetReads
from storebench.units import GIB
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats import SAMPLE_FORMATS
from storebench.workloads.datasets.reading import HEADER_READ_BYTES
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.draft import MAX_BUFFER_BYTES

PAGE_BYTES = 4096
SMALLEST_SAMPLE_BYTES = 4
_MAX_HEADER_READS = 100_000
_SIZES_TRIED = 2048


def closest_shape(data: DatasetReads, format: str, samples: int, batch: int) -> Shape:
    """The samples whose files, with the format's own bytes, come closest to the traced ones."""
    mean_bytes = fmean(data.file_bytes)
    # Both sides of a sample are drawn, which spreads the files by the deviation over root 2.
    spread = 0 if format == "parquet" else math.sqrt(2) * pstdev(data.file_bytes) / mean_bytes
    plain = Shape(
        format=format,
        files=min(len(data.file_bytes), _SIZES_TRIED),
        samples_per_file=samples,
        record_bytes=1,
        row_group_samples=min(batch, samples) if format == "parquet" else 1024,
    )

    is_exact = format == "parquet" or (format in SAMPLE_FORMATS and spread * mean_bytes < samples)

    def sized(step: int) -> Shape:
        if format == "parquet":
            return structs.replace(plain, record_bytes=step, columns=(("data", "uint8", step),))
        if is_exact:
            return structs.replace(plain, record_bytes=step)
        size_bytes = step * step
        stdev_bytes = int(spread * size_bytes)
        return structs.replace(plain, record_bytes=size_bytes, record_stdev_bytes=stdev_bytes)

    def excess_bytes(step: int) -> float:
        return estimated_bytes(sized(step)) / plain.files - mean_bytes

    most = mean_bytes / samples if is_exact else 1.5 * math.sqrt(mean_bytes / samples)
    least = SMALLEST_SAMPLE_BYTES if is_exact and format != "parquet" else 2
    steps = range(least, int(most) + least + 2)
    above = bisect_left(steps, 0.0, hi=len(steps) - 1, key=excess_bytes)
    return sized(min(steps[max(0, above - 1) : above + 1], key=lambda s: abs(excess_bytes(s))))


def closest_requests(data: DatasetReads, threads: int) -> tuple[int, int]:
    """The request size and header reads that give the traced mean, both by count and by bytes."""
    sizes = data.file_bytes[:: max(1, len(data.file_bytes) // _SIZES_TRIED)]
    reads_per_file = data.reads * fmean(sizes) / data.bytes_read
    most = min(_MAX_HEADER_READS, int(fmean(sizes) / 2 / HEADER_READ_BYTES))

    def missing_reads(headers: int) -> float:
        request, rests = _request_bytes(data, sizes, headers, threads), _rests(sizes, headers)
        return reads_per_file - headers - fmean(math.ceil(rest / request) for rest in rests)

    headers = 0
    if missing_reads(0) > 0.05 * reads_per_file:
        enough = bisect_left(range(most), 0.0, key=lambda headers: -missing_reads(headers))
        headers = min(max(0, enough - 1), enough, key=lambda n: abs(missing_reads(n)))
    return _request_bytes(data, sizes, headers, threads), headers


def _rests(sizes: Sequence[int], headers: int) -> list[int]:
    return [max(0, size - headers * HEADER_READ_BYTES) for size in sizes]


def _request_bytes(data: DatasetReads, sizes: Sequence[int], headers: int, threads: int) -> int:
    """The request that brings the average byte in a read of the traced size, file ends included."""
    rests = _rests(sizes, headers)
    header_squares = (sum(sizes) - sum(rests)) * HEADER_READ_BYTES

    def excess_bytes(request: int) -> float:
        squares = sum(rest // request * request**2 + (rest % request) ** 2 for rest in rests)
        return (header_squares + squares) / sum(sizes) - data.request_bytes

    largest = min(whole_pages(max(data.file_bytes) + 1), largest_request_bytes(threads))
    if excess_bytes(largest) <= 0.001 * data.request_bytes:
        return largest
    requests = range(PAGE_BYTES, largest + 1, PAGE_BYTES)
    above = bisect_left(requests, 0.0, key=excess_bytes)
    return min(requests[max(0, above - 1) : above + 1], key=lambda size: abs(excess_bytes(size)))


def whole_pages(size_bytes: float) -> int:
    """Rounded up to a size that direct I/O takes."""
    return math.ceil(size_bytes / PAGE_BYTES) * PAGE_BYTES


def largest_request_bytes(threads: int) -> int:
    return min(GIB, MAX_BUFFER_BYTES // threads) // PAGE_BYTES * PAGE_BYTES
