"""Files whose samples can be read and verified one at a time, in any order."""

from collections.abc import Iterator

from storebench.errors import InputError
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import SEAL_BYTES, Layout, Output


class Chained(Layout):
    """Each sample ends with a seal, and is a span together with the framing that leads up to it.

    As it stands, this is a head, equal samples back to back, and a tail.
    """

    is_chained = True
    span_samples = 1
    is_framed = False
    """Whether each sample has framing of its own, within its range."""

    def __init__(
        self, shape: Shape, data_bytes: int, span_bytes: int, head: bytes = b"", tail: bytes = b""
    ) -> None:
        if span_bytes < SEAL_BYTES:
            raise InputError(
                f"A sample in the format {shape.format} needs {SEAL_BYTES} bytes for its checksum, "
                f"and has {int(shape.record_bytes)}. Raise dataset.record_length_bytes."
            )
        self.samples = self.batch_samples = shape.samples_per_file
        self.data_bytes, self.span_bytes = data_bytes, span_bytes
        self._head, self._tail = head, tail
        self.head_bytes, self.last_ending_bytes = len(head), SEAL_BYTES + len(tail)
        self.size_bytes = self.sample_range(self.samples - 1)[1] + len(tail)

    def sample_range(self, sample: int) -> tuple[int, int]:
        """The start and end of what the format's library touches to get one sample."""
        start = self.head_bytes + sample * self.span_bytes
        return start, start + self.span_bytes

    def opening_ranges(self) -> Iterator[tuple[int, int]]:
        """The framing that the format's library looks at to find the samples."""
        for sample in range(0, self.samples, self.batch_samples):
            if lead_bytes := len(self.lead(sample)):
                start = self.sample_range(sample)[0]
                yield start - lead_bytes, start

    def lead(self, sample: int) -> bytes:
        """The framing between this sample's range and the one before."""
        return b"" if sample else self._head

    def frame(self, sample: int) -> tuple[bytes, bytes]:
        """What a sample's range holds before its payload, and between that and its seal."""
        return b"", b""

    def bounds(self, span: int) -> tuple[int, int, int, int]:
        start, end = self.sample_range(span)
        seal = end - SEAL_BYTES
        is_last = span == self.samples - 1
        return start - len(self.lead(span)), seal, seal, self.size_bytes if is_last else end

    def ending(self, span: int, outer_crc: int, inner_crc: int) -> bytes:
        seal = outer_crc.to_bytes(SEAL_BYTES, "little")
        return seal + self._tail if span == self.samples - 1 else seal

    def write(self, out: Output) -> None:
        sample, size_bytes = 0, self.span_bytes
        while sample < self.samples:
            out.put(self.lead(sample))
            in_batch = self.batch_samples - sample % self.batch_samples
            count = min(out.room_bytes // size_bytes, in_batch, self.samples - 1 - sample)
            if count and (run := out.in_one_part(count * size_bytes)):
                if self.is_framed:
                    self._frame_in_place(run, sample)
                out.seal_each(count, size_bytes)
            else:
                before, after = self.frame(sample)
                out.put(before)
                out.payload(size_bytes - len(before) - len(after) - SEAL_BYTES)
                out.put(after)
                out.seal()
            sample += count or 1

    def _frame_in_place(self, run: memoryview, first: int) -> None:
        for sample, start in enumerate(range(0, len(run), self.span_bytes), first):
            before, after = self.frame(sample)
            seal = start + self.span_bytes - SEAL_BYTES
            run[start : start + len(before)], run[seal - len(after) : seal] = before, after


def exact_bytes(shape: Shape, height: int, width: int) -> int:
    """The size that was asked for. With a deviation it is drawn, as for a picture."""
    return height * width if shape.record_stdev_bytes else int(shape.record_bytes)
