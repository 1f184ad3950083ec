"""Just enough of FlatBuffers for Arrow's messages. Each thing is followed by those it refers to."""

from struct import pack, pack_into

Table = dict[int, "Value"]
"""Its fields by their numbers."""

Value = int | str | Table | list[Table] | tuple[tuple[int, int], ...]
"""A tuple is a vector of structs of two 64-bit numbers."""


def flatbuffer(root: Table) -> bytes:
    """Its length is a multiple of 8."""
    out = bytearray(4)
    _refer(out, 0, root)
    _align(out, 0)
    return bytes(out)


def _refer(out: bytearray, at: int, value: Value) -> None:
    """Append the value, and make the reference at `at` point to it."""
    if isinstance(value, int):
        # Every field has 8 bytes, so a little-endian number reads the same at any width.
        pack_into("<q", out, at, value)
    else:
        start = _table(out, value) if isinstance(value, dict) else _vector(out, value)
        pack_into("<I", out, at, start - at)


def _table(out: bytearray, fields: Table) -> int:
    places = {number: 8 * slot for slot, number in enumerate(fields, 1)}
    count, size_bytes = max(fields, default=-1) + 1, 8 + 8 * len(fields)
    directory = _align(out, 0)
    entries = (places.get(number, 0) for number in range(count))
    out += pack(f"<{2 + count}H", 4 + 2 * count, size_bytes, *entries)
    start = _align(out, 0)
    out += pack("<i", start - directory).ljust(size_bytes, b"\0")
    for number, value in fields.items():
        _refer(out, start + places[number], value)
    return start


def _vector(out: bytearray, items: str | list[Table] | tuple[tuple[int, int], ...]) -> int:
    start = _align(out, 4)
    out += pack("<I", len(items))
    if isinstance(items, str):
        out += items.encode("ascii") + b"\0"
    elif isinstance(items, tuple):
        out += b"".join(pack("<2q", *pair) for pair in items)
    else:
        out += bytes(4 * len(items))
        for place, table in enumerate(items, 1):
            _refer(out, start + 4 * place, table)
    return start


def _align(out: bytearray, past_eight: int) -> int:
    out += bytes((past_eight - len(out)) % 8)
    return len(out)
