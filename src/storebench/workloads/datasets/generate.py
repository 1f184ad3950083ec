"""What each rank does to write its share of a dataset.

A file is written from start to end and then synced, and its indexes follow in the same way, so none
is ever held in memory. The bytes do not depend on the number of ranks.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

from storebench import native
from storebench.errors import StorageError
from storebench.ranks.rank import Rank
from storebench.storage import buffers
from storebench.storage.storage import Storage
from storebench.storage.streams import run_streams
from storebench.workloads.datasets.check import confirm_dataset
from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.formats.jpeg import Jpeg
from storebench.workloads.datasets.formats.layout import Layout
from storebench.workloads.datasets.names import empty_folders, index_names, namer
from storebench.workloads.datasets.reading import DatasetReader
from storebench.workloads.datasets.seals import content_id, payload_of, span_key
from storebench.workloads.datasets.sizes import layout_of, shared_layout, total_bytes
from storebench.workloads.datasets.stream import REQUEST_BYTES, FileStream

THREADS = 4
"""In each rank, so that some threads make data while others wait for a write or a sync."""
_MOST_TOGETHER = 16
"""Small pictures that one thread writes in a row, which costs less than one by one."""


def generate_dataset(rank: Rank, dataset: Dataset, resume: bool = False) -> int:
    """Returns the size of this rank's share of the data files, kept ones included."""
    share, storage = rank.share(dataset.shape.files), rank.storage.at(dataset.folder)
    share_bytes = total_bytes(dataset.shape, share)
    is_whole = bytearray(len(share))
    if resume and storage.keeps_data:
        _find_whole(rank.storage, dataset, share, is_whole)
    rank.expect(share_bytes * is_whole.count(0) // max(len(share), 1))
    if dataset.shape.format == "tar" or (dataset.shape.format == "jpeg" and not native.compiled):
        import_module("numpy")  # Before the clock starts.
    storage.warm_up(streams=THREADS)
    # One queue for all threads, because files differ in size.
    most = _MOST_TOGETHER if _small_jpeg(shared_layout(dataset.shape)) else 1
    together = min(len(share) // (8 * THREADS), most) or 1
    places = range(len(share))
    queue = iter(places[::together])

    def write(turns: Iterator[int]) -> None:
        writer = FileWriter(rank.storage, dataset)
        # The turns end when another thread fails.
        for _, first in zip(turns, queue, strict=False):
            run = places[first : first + together]
            writer.write_each([share[place] for place in run if not is_whole[place]])
        writer.close()

    threads = min(THREADS, len(share))
    with rank.timed("datagen"):
        run_streams(write, range(threads * len(share)), threads)
        rank.add("files", is_whole.count(0))
        rank.add("kept_files", is_whole.count(1))
    confirm_dataset(rank, dataset)
    make_empty_folders(rank, dataset)
    return share_bytes


def make_empty_folders(rank: Rank, dataset: Dataset) -> None:
    """For DLIO, on a file system. storebench needs none of them, so the storage may refuse."""
    location = rank.storage.at(dataset.folder).location
    if rank.index == 0 and os.path.isabs(location):
        for name in empty_folders(dataset.shape):
            with suppress(OSError):
                os.mkdir(os.path.join(location, name))


class FileWriter:
    """Writes durable files, one at a time. Each thread needs its own."""

    def __init__(self, storage: Storage, dataset: Dataset) -> None:
        self._storage, self._shape = storage.at(dataset.folder), dataset.shape
        self._name, self._content = namer(dataset), content_id(dataset)
        self._layout = shared_layout(self._shape)
        self._jpeg = _small_jpeg(self._layout)
        self._buffer = buffers.take(REQUEST_BYTES)

    def write_each(self, indexes: list[int]) -> None:
        if not (indexes and self._jpeg and (whole := self._storage._whole_files())):
            for index in indexes:
                self.write(index)
            return
        content, size_bytes = self._content, self._jpeg.size_bytes
        files = [
            (self._name(n), size_bytes, payload_of(content, n).secret, span_key(content, n, 0))
            for n in indexes
        ]
        whole.write_sealed(files, self._buffer, True, self._jpeg.framing)

    def write(self, index: int) -> None:
        layout = self._layout or layout_of(self._shape, index)
        if layout.size_bytes <= REQUEST_BYTES and (whole := self._storage._whole_files()):
            stream = FileStream(layout, self._content, index, self._buffer, lambda *_: None)
            made = self._buffer[: layout.size_bytes]
            whole.write_made(self._name(index), made, True, stream.run())
        else:
            with self._storage.writer(self._name(index), layout.size_bytes) as file:
                stream = FileStream(layout, self._content, index, self._buffer, file.write)
                file.payload_ns = stream.run()
                file.sync()
        for name, parts in _indexes(self._shape, index, layout):
            with self._storage.writer(name, layout.index_bytes) as file:
                for data, offset in _index_requests(parts):
                    file.write(data, offset)
                file.sync()

    def close(self) -> None:
        buffers.give_back(self._buffer)


def _small_jpeg(layout: Layout | None) -> Jpeg | None:
    """The layout that all files share, if they are pictures that compiled code can make."""
    return layout if isinstance(layout, Jpeg) and layout.size_bytes <= REQUEST_BYTES else None


def _find_whole(storage: Storage, dataset: Dataset, share: range, is_whole: bytearray) -> None:
    """Verify every byte: after a power cut, a file can have its size and not its data."""
    folder, shape = storage.at(dataset.folder), dataset.shape

    def look(places: Iterator[int]) -> None:
        reader = DatasetReader(storage, dataset)
        for place in places:
            index = share[place]
            try:
                reader.read_file(index)
                is_whole[place] = _has_indexes(folder, shape, index)
            except StorageError:
                continue  # It is written again, which reports any fault that lasts.

    run_streams(look, range(len(share)), THREADS)


def _has_indexes(folder: Storage, shape: Shape, index: int) -> bool:
    """Whether the file's indexes are as they should be, if it needs any."""
    layout = layout_of(shape, index)
    for name, parts in _indexes(shape, index, layout):
        with folder.reader(name) as file:
            if file.size_bytes != layout.index_bytes or any(
                file.read(offset, len(data)) != data for data, offset in _index_requests(parts)
            ):
                return False
    return True


def _indexes(shape: Shape, index: int, layout: Layout) -> Iterator[tuple[str, Iterator[bytes]]]:
    return zip(index_names(shape, index), layout.indexes(), strict=True)


def _index_requests(parts: Iterator[bytes]) -> Iterator[tuple[bytearray, int]]:
    """Each with its offset. All but the last have one size, which suits direct I/O."""
    waiting, offset = bytearray(), 0
    for part in parts:
        waiting += part
        while len(waiting) > REQUEST_BYTES:
            yield waiting[:REQUEST_BYTES], offset
            del waiting[:REQUEST_BYTES]
            offset += REQUEST_BYTES
    yield waiting, offset
