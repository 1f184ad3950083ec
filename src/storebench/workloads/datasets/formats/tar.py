"""A WebDataset shard, which `webdataset` and `tarfile` open. Each sample has the members
`NUMBER.bin` and `NUMBER.cls`, whose headers and padding add 1.5 to 2 KiB that do compress.

It is a USTAR archive, whose samples are numbered from 0 in nine digits. A sample's range is both
members with their headers. The seal ends the padding after the label, which readers skip.
"""

from functools import lru_cache
from struct import Struct
from typing import Any

from storebench.errors import InputError
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.chained import Chained, exact_bytes
from storebench.workloads.datasets.formats.layout import SEAL_BYTES

_BLOCK_BYTES = 512
_RECORD_BYTES = 20 * _BLOCK_BYTES
_MAX_MEMBER_BYTES = 8**11 - 1
_KEY_DIGITS, _SUM_DIGITS, _SUM_OFFSET = 9, 6, 148
_LABEL = b"0"
_TABLE_SAMPLES = 2048
"""This is more samples than fit in one request."""

# The name after its key, mode, owner, group, size and time. Then the checksum, and the rest.
_BEFORE_SUM = Struct(f"{100 - _KEY_DIGITS}s8s8s8s12s12s")
_AFTER_SUM = Struct("c100x6s2s247x")


class Tar(Chained):
    def __init__(self, shape: Shape, height: int, width: int) -> None:
        data_bytes = exact_bytes(shape, height, width)
        if data_bytes > _MAX_MEMBER_BYTES:
            raise InputError(
                f"A member of a USTAR archive holds under 8 GiB, not {data_bytes} bytes. "
                "Lower dataset.record_length_bytes or dataset.record_length_bytes_stdev."
            )
        self._data, self._data_sum = _header(b".bin", data_bytes)
        label_header, self._label_sum = _header(b".cls", len(_LABEL))
        self._padding = bytes(-data_bytes % _BLOCK_BYTES)
        self._label = (*label_header, _LABEL.ljust(_BLOCK_BYTES - SEAL_BYTES, b"\0"))
        span_bytes = 3 * _BLOCK_BYTES + data_bytes + len(self._padding)
        # Two empty blocks end an archive, and it is filled up to whole records.
        used_bytes = shape.samples_per_file * span_bytes + 2 * _BLOCK_BYTES
        tail = bytes(2 * _BLOCK_BYTES + -used_bytes % _RECORD_BYTES)
        super().__init__(shape, data_bytes, span_bytes, tail=tail)

    def frame(self, sample: int) -> tuple[bytes, bytes]:
        key = b"%09d" % sample
        key_sum = sum(key)
        start, rest = self._data
        before = b"".join((key, start, b"%06o" % (self._data_sum + key_sum), rest))
        start, rest, label = self._label
        checksum = b"%06o" % (self._label_sum + key_sum)
        return before, b"".join((self._padding, key, start, checksum, rest, label))

    def frame_each(self, run: memoryview, first: int) -> None:
        import numpy as np

        rows = np.frombuffer(run, np.uint8).reshape(-1, self.span_bytes)
        before, after = (np.frombuffer(part, np.uint8) for part in self.frame(0))
        rows[:, : len(before)], rows[:, -SEAL_BYTES - len(after) : -SEAL_BYTES] = before, after
        skip, label_start = first % _TABLE_SAMPLES, self.span_bytes - 2 * _BLOCK_BYTES
        for start, own_sum in ((0, self._data_sum), (label_start, self._label_sum)):
            keys, sums = _keys_and_sums(first - skip, own_sum)
            header, mine = rows[:, start:], slice(skip, skip + len(rows))
            header[:, :_KEY_DIGITS] = keys[mine]
            header[:, _SUM_OFFSET : _SUM_OFFSET + _SUM_DIGITS] = sums[mine]


@lru_cache(64)
def _keys_and_sums(first: int, own_sum: int) -> tuple[Any, Any]:
    """The digits for the samples from `first` on, which are the same in every file."""
    import numpy as np

    numbers = np.arange(first, first + 2 * _TABLE_SAMPLES)[:, None]
    keys = numbers // 10 ** np.arange(_KEY_DIGITS)[::-1] % 10 + ord("0")
    sums = (own_sum + keys.sum(1, keepdims=True)) >> 3 * np.arange(_SUM_DIGITS)[::-1] & 7
    return keys.astype(np.uint8), (sums + ord("0")).astype(np.uint8)


def _header(suffix: bytes, size_bytes: int) -> tuple[tuple[bytes, bytes], int]:
    """A header's parts after its key and after its checksum's digits, and its sum less the key."""
    nobody = b"0" * 7
    start = _BEFORE_SUM.pack(suffix, b"0000444", nobody, nobody, b"%011o" % size_bytes, b"0" * 11)
    rest = _AFTER_SUM.pack(b"0", b"ustar", b"00")
    return (start, b"\0 " + rest), sum(start + b" " * 8 + rest)
