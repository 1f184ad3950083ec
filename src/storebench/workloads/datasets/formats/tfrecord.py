"""One `tf.train.Example` for each sample, with the features `image` and `size`, for
`tf.data.TFRecordDataset`. The index has a line `offset length` for each record.

A span is as many records as fit in 64 KiB, or else one. The seal is the last four bytes of its last
image. That record is the span's inner part, so one pass gives both the seal and the record's own
CRC.
"""

from collections.abc import Iterator
from functools import lru_cache
from struct import Struct

from storebench.errors import InputError
from storebench.storage.checksum import crc32c
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import (
    SEAL,
    SEAL_BYTES,
    SPAN_BYTES,
    SPLIT,
    Layout,
    Output,
    index_steps,
)
from storebench.workloads.datasets.formats.varint import varint

_MAX_IMAGE_BYTES = (2 << 30) - 100
_U32 = Struct("<I").pack


class TfRecord(Layout):
    ending_bytes = last_ending_bytes = SEAL_BYTES + 4

    def __init__(self, shape: Shape, height: int, width: int) -> None:
        self._image_bytes = height * width
        if self._image_bytes > _MAX_IMAGE_BYTES:
            raise InputError(
                f"A TFRecord sample holds under 2 GiB, not {self._image_bytes} bytes. "
                "Lower dataset.record_length_bytes, or use the format npz."
            )
        self._length, self._example = _framing(self._image_bytes)
        data_bytes = len(self._example) + self._image_bytes
        self._record_bytes = len(self._length) + data_bytes + 4
        self.samples = shape.samples_per_file
        self.span_samples = max(SPAN_BYTES // self._record_bytes, 1)
        self.span_bytes = self.span_samples * self._record_bytes
        self.inner_bytes = data_bytes - SEAL_BYTES
        self.size_bytes = self.samples * self._record_bytes

    def ending(self, span: int, outer_crc: int, inner_crc: int) -> bytes:
        seal = _U32(outer_crc ^ inner_crc)
        return seal + _masked(crc32c(seal, inner_crc))

    @property
    def index_bytes(self) -> int:
        # Each offset takes one more digit for each power of ten that it reaches.
        powers = (10**digits for digits in range(1, len(str(self.size_bytes))))
        more_digits = sum((self.size_bytes - power) // self._record_bytes for power in powers)
        return self.samples * len(f"0 {self._record_bytes}\n") + more_digits

    def indexes(self) -> tuple[Iterator[bytes], ...]:
        return (self._index(),)

    def _index(self) -> Iterator[bytes]:
        line = b"%%d %d\n" % self._record_bytes
        for offsets in index_steps(range(0, self.size_bytes, self._record_bytes)):
            yield line * len(offsets) % tuple(offsets)

    def write(self, out: Output) -> None:
        last_record = [
            (self._length, 0, SPLIT),
            (self._example, self._image_bytes - SEAL_BYTES, SEAL),
        ]
        if self.span_samples == 1:
            out.spans(last_record, self.spans)
            return
        for samples in self.samples_in_spans():
            if records := out.in_one_part((samples - 1) * self._record_bytes):
                self._frame_in_place(records)
            else:
                for _ in range(samples - 1):
                    self._write_record(out)
            out.spans(last_record, 1)

    def _frame_in_place(self, records: memoryview) -> None:
        head, data_start = self._length + self._example, len(self._length)
        image_start, data_end = len(head), self._record_bytes - 4
        for start in range(0, len(records), self._record_bytes):
            end = start + data_end
            records[start : start + image_start] = head
            records[end : end + 4] = _masked(crc32c(records[start + data_start : end]))

    def _write_record(self, out: Output) -> None:
        out.put(self._length + self._example)
        crc = crc32c(self._example)
        for part in out.parts(self._image_bytes):
            crc = crc32c(part, crc)
        out.put(_masked(crc))


@lru_cache(maxsize=4096)
def _framing(image_bytes: int) -> tuple[bytes, bytes]:
    """A record's length with its CRC, and the Example up to where the image starts."""
    size = _field(1, _field(1, b"size") + _field(2, _field(3, _field(1, varint(image_bytes)))))
    feature = _field(1, _field(1, b"", image_bytes), image_bytes)
    image = _field(1, _field(1, b"image") + _field(2, feature, image_bytes), image_bytes)
    example = _field(1, size + image, image_bytes)
    length = (len(example) + image_bytes).to_bytes(8, "little")
    return length + _masked(crc32c(length)), example


def _field(number: int, start: bytes, more_bytes: int = 0) -> bytes:
    """A length-delimited field, of which `more_bytes` are still to come."""
    return varint(number << 3 | 2) + varint(len(start) + more_bytes) + start


def _masked(crc: int) -> bytes:
    return _U32(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
