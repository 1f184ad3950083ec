"""Write a shard, and read parts of it. After the header comes the payload, at file offsets."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter_ns

from storebench.storage import buffers
from storebench.storage.faults import corrupted, wrong_size
from storebench.storage.files import Reader
from storebench.storage.mapped import MappedReader
from storebench.storage.payload import Payload
from storebench.storage.storage import Storage
from storebench.storage.streams import run_streams
from storebench.workloads.inference.coldstart.layout import PAGE_BYTES, Shard, TensorSlice
from storebench.workloads.inference.coldstart.settings import LoadSettings

_REPAIR = "publish the model again"


def write_shard(storage: Storage, shard: Shard, seed: str, settings: LoadSettings) -> None:
    payload, buffer = _payload(seed, shard), buffers.take(settings.request_bytes)
    try:
        with storage.create(shard.name, shard.size_bytes) as file:
            for offset in range(0, shard.size_bytes, settings.request_bytes):
                data = buffer[: min(settings.request_bytes, shard.size_bytes - offset)]
                start_ns = perf_counter_ns()
                payload.fill(data, offset)
                if head := shard.header[offset : offset + len(data)]:
                    data[: len(head)] = head
                file.payload_ns += perf_counter_ns() - start_ns
                file.write(data, offset)
            if settings.fsync:
                file.sync()
    finally:
        buffers.give_back(buffer)


@contextmanager
def open_shard(
    storage: Storage, shard: Shard, settings: LoadSettings
) -> Iterator[tuple[Reader, bytes]]:
    """The open file, and its verified header."""
    if settings.access == "read":
        with storage.open(shard.name) as file:
            yield file, read_known(file, shard.header, shard.size_bytes)
        return
    # safetensors maps a file for its header. PyTorch maps it again, and gives the advice.
    with MappedReader(storage, shard.name, private=True) as mapped:
        header = read_known(mapped, shard.header, shard.size_bytes)
    with MappedReader(storage, shard.name, private=True) as mapped:
        if mapped.size_bytes != shard.size_bytes:
            raise wrong_size(mapped.path, mapped.size_bytes, shard.size_bytes)
        mapped.widen_read_ahead()
        yield mapped, header


def read_known(file: Reader, expected: bytes, size_bytes: int) -> bytes:
    """The verified start of a file of `size_bytes`: its first page, and then the rest."""
    found = file.read(0, min(PAGE_BYTES, len(expected)))
    if file.size_bytes not in (None, size_bytes):
        raise wrong_size(file.path, file.size_bytes or 0, size_bytes)
    if len(expected) > PAGE_BYTES:
        found += file.read(PAGE_BYTES, len(expected) - PAGE_BYTES)
    if file.size_bytes is None:  # The storage keeps no data.
        return expected
    if found != expected:
        wrong = (at for at, byte in enumerate(found) if byte != expected[at])
        raise corrupted(file.path, next(wrong, len(found)), _REPAIR)
    file.verified_bytes += len(found)
    return found


def read_slice(
    file: Reader, shard: Shard, wanted: TensorSlice, seed: str, settings: LoadSettings
) -> int:
    """Read and verify these bytes, and return how many streams that took."""
    keeps_data = file.size_bytes is not None
    step_bytes, piece_bytes = settings.request_bytes, wanted.piece_bytes
    if wanted.stride_bytes:  # A request takes whole pieces.
        step_bytes = max(step_bytes // piece_bytes, 1) * piece_bytes

    def stream(places: Iterator[int]) -> int:
        payload, buffer = _payload(seed, shard), buffers.take(step_bytes)
        payload_ns = 0
        try:
            for place in places:
                data = buffer[: min(step_bytes, wanted.size_bytes - place)]
                if isinstance(file, MappedReader):
                    bad_offset, took_ns = _check_mapped(file, payload, wanted, place, data)
                else:
                    offset = wanted.start + place
                    bad_offset, took_ns = _check_read(
                        file, payload, shard, offset, data, keeps_data
                    )
                if bad_offset is not None:
                    raise corrupted(file.path, bad_offset, _REPAIR)
                payload_ns += took_ns
        finally:
            buffers.give_back(buffer)
        return payload_ns

    times_ns = run_streams(stream, range(0, wanted.size_bytes, step_bytes), settings.streams)
    file.payload_ns += sum(times_ns)
    file.verified_bytes += wanted.size_bytes if keeps_data else 0
    return len(times_ns)


def _check_read(
    file: Reader, payload: Payload, shard: Shard, offset: int, data: memoryview, keeps_data: bool
) -> tuple[int | None, int]:
    """Return the first wrong offset, if any, and the nanoseconds spent comparing."""
    if (count := file.read_into(data, offset)) < len(data):
        raise wrong_size(file.path, offset + count, shard.size_bytes)
    start_ns, bad_offset = perf_counter_ns(), None
    if keeps_data:
        bad_offset = payload.first_difference(data, offset)
    else:
        payload.rehearse(data, offset)
    return bad_offset, perf_counter_ns() - start_ns


def _check_mapped(
    file: MappedReader, payload: Payload, wanted: TensorSlice, place: int, room: memoryview
) -> tuple[int | None, int]:
    offset, pieces = wanted.start + place, 1
    if wanted.stride_bytes:
        offset = wanted.start + place // wanted.piece_bytes * wanted.stride_bytes
        pieces = len(room) // wanted.piece_bytes
    return file.first_difference(payload, room, offset, pieces, wanted.stride_bytes)


def _payload(seed: str, shard: Shard) -> Payload:
    return Payload(f"{seed}\0{shard.name}")
