"""Inputs for property tests of parsers: a sample with a few edits, or random bytes."""

import re

from hypothesis import strategies as st

_JUNK = st.binary(max_size=4) | st.sampled_from(
    [b"-1", b"0", b"9" * 19, b"9" * 5000, b"1e999", b"6.00E+02", b"null", b"true", b"[" * 3000,
     b"<" * 3000, b"-" * 3000, b"()", b'"', b"\\", b"\\N", b"\n", b" ", b"\xff"]
)  # fmt: skip


def mutations(sample):
    parts = re.findall(rb"\w+|\W", sample)

    def edited(edits):
        changed = list(parts)
        for place, junk in edits:
            changed[place] = junk
        return b"".join(changed)

    edit = st.tuples(st.sampled_from(range(len(parts))), _JUNK | st.sampled_from(parts))
    edited_samples = st.lists(edit, min_size=1, max_size=4).map(edited)
    starts = st.integers(0, len(sample)).map(lambda end: sample[:end])
    return edited_samples | st.tuples(starts, st.binary(max_size=64)).map(b"".join)
