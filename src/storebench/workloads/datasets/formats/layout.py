"""What a format says about one file: its size, its spans, and how to write it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol

SEAL_BYTES = 4
SPAN_BYTES = 64 << 10
"""Smaller samples share a span, so that Python's cost is spread over enough bytes."""

GO_ON, SPLIT, SEAL = range(3)
Step = tuple[bytes, int, int]
"""Framing, the size of the payload after it, and GO_ON, SPLIT or SEAL. See native/lay_steps.c."""

_INDEX_STEP = 16_384


class Output(Protocol):
    """Takes a file from its first byte to its last."""

    @property
    def room_bytes(self) -> int:
        """The most that `in_one_part` can give now."""

    def put(self, data: bytes) -> None:
        """Add framing."""

    def payload(self, size_bytes: int) -> None:
        """Add incompressible data."""

    def zipped_payload(self, size_bytes: int, crc: int) -> int:
        """Like `payload`. Returns ZIP's CRC-32 of it, started from `crc`."""

    def parts(self, size_bytes: int) -> Iterator[memoryview]:
        """Like `payload`, for a caller that looks at the data or changes it."""

    def in_one_part(self, size_bytes: int) -> memoryview | None:
        """Like `parts`, if there would be only one. Otherwise this adds nothing."""

    def split(self) -> None:
        """Start the inner part of this span."""

    def seal(self) -> None:
        """Add the span's ending."""

    def spans(self, steps: list[Step], count: int) -> None:
        """Add equal spans that are not chained. Only a TFRecord's may be split."""

    def seal_each(self, spans: int, size_bytes: int) -> None:
        """Put a chained seal at the end of each of these equal spans, just added in one part."""


class Layout(ABC):
    """A file as a head and equal spans. The first span includes the head; the last has the rest."""

    size_bytes: int
    samples: int
    span_samples: int
    head_bytes = 0
    span_bytes = 0
    ending_bytes = SEAL_BYTES
    last_ending_bytes = SEAL_BYTES
    inner_bytes = 0
    """Bytes before each seal that get a CRC of their own, for a format that stores one."""
    is_chained = False
    """Whether each seal leads on to the next span's key. See `seals`."""

    @property
    def spans(self) -> int:
        return -(-self.samples // self.span_samples)

    def bounds(self, span: int) -> tuple[int, int, int, int]:
        """The offsets of a span's start, its inner part, its ending and its end."""
        start = self.head_bytes + span * self.span_bytes
        if (span + 1) * self.span_samples < self.samples:
            end = start + self.span_bytes
            seal = end - self.ending_bytes
        else:
            end = self.size_bytes
            seal = end - self.last_ending_bytes
        return start if span else 0, seal - self.inner_bytes, seal, end

    def spans_before(self, offset: int) -> int:
        """How many spans end at or before `offset`."""
        if offset >= self.size_bytes:
            return self.spans
        whole = (offset - self.head_bytes) // self.span_bytes if self.span_bytes else 0
        return min(max(whole, 0), self.spans - 1)

    def samples_in_spans(self) -> Iterator[int]:
        for first in range(0, self.samples, self.span_samples):
            yield min(self.span_samples, self.samples - first)

    def ending(self, span: int, outer_crc: int, inner_crc: int) -> bytes:
        """A span's last bytes: the seal, and any framing that has to follow it."""
        return outer_crc.to_bytes(SEAL_BYTES, "little")

    @property
    def index_bytes(self) -> int:
        """The size of each of the file's indexes, or 0 if the format has none."""
        return 0

    def indexes(self) -> tuple[Iterator[bytes], ...]:
        """The content of each index, in small parts. They are in the order of `index_names`."""
        return ()

    @abstractmethod
    def write(self, out: Output) -> None: ...


def index_steps(entries: range) -> Iterator[range]:
    """A few at a time, because an index can be larger than a rank's memory."""
    return (entries[first : first + _INDEX_STEP] for first in range(0, len(entries), _INDEX_STEP))
