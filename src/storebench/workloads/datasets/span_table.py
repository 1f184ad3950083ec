"""Where many spans lie and what their seals must be, worked out together for compiled code."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from storebench.workloads.datasets.formats.chained import Chained
from storebench.workloads.datasets.formats.layout import SEAL_BYTES, Layout
from storebench.workloads.datasets.seals import SPAN_STEP, span_key

Integers: TypeAlias = NDArray[np.int64]

UNCHECKED, KEYED, CHAINED, BY_PYTHON = range(4)
"""How a span is verified. native/sample_rows.h has the same list, and the columns of a row."""

_WORD = 0xFFFFFFFF


class SpanTable:
    """For a dataset whose files all have one layout. One span in `one_in` is checked, or none."""

    def __init__(self, layout: Layout, content: int, one_in: int) -> None:
        self._layout, self._one_in = layout, one_in
        self._key = span_key(content, 0, 0)
        self._file_step = (span_key(content, 1, 0) - self._key) & _WORD
        # Spans are evenly spaced within a batch, and a file without batches is one.
        self._batch = layout.batch_samples if isinstance(layout, Chained) else layout.spans
        firsts = range(0, layout.spans, self._batch)
        self._first_ends = np.fromiter((layout.bounds(span)[3] for span in firsts), np.int64)

    def rows(self, files: Integers, spans: Integers) -> Integers:
        layout, last = self._layout, self._layout.spans - 1
        batches, places = np.divmod(spans, self._batch)
        ends = self._first_ends[batches] + places * layout.span_bytes
        seals = ends - layout.ending_bytes
        bounds = np.stack((ends - layout.span_bytes, seals - layout.inner_bytes, seals, ends), 1)
        if (uneven := np.flatnonzero((places == 0) | (spans == last))).size:
            bounds[uneven] = list(map(layout.bounds, spans[uneven].tolist()))
        # The products may wrap around, which leaves their low 32 bits as they should be.
        keys = (self._key + files * self._file_step + spans * SPAN_STEP) & _WORD
        masks = ((keys + SPAN_STEP) & _WORD) * (layout.is_chained & (spans < last))
        ways = np.where(layout.is_chained & (spans > 0), CHAINED, KEYED)
        # The compiled loop knows a bare seal, and TFRecord's CRC after an inner part's.
        known_bytes = SEAL_BYTES * (2 if layout.inner_bytes else 1)
        ways[bounds[:, 3] - bounds[:, 2] != known_bytes] = BY_PYTHON
        ways[(files + spans) % self._one_in > 0 if self._one_in else ...] = UNCHECKED
        return np.column_stack((files, bounds, keys, masks, ways))

    def widest_bytes(self) -> int | None:
        """The size of the largest span. None if the compiled loop cannot verify every one."""
        firsts = np.arange(0, self._layout.spans, self._batch)
        last = self._layout.spans - 1
        spans = np.minimum(np.concatenate((firsts, firsts + 1, [last])), last)
        rows = self.rows(-spans, spans)  # With these files, sampling leaves none of them out.
        return None if BY_PYTHON in rows[:, -1] else int((rows[:, 4] - rows[:, 1]).max())
