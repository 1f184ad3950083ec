"""The zip archive that `torch.save` makes of one tensor, and the calls that write and read it.

The figures are those of PyTorch 2.13. benchmarks/fidelity/dcp.py holds them against the library.
"""

DATA_OFFSET = 704
"""Before the tensor's bytes come its pickle and three records that describe the format."""

_ALIGNMENT_BYTES = 64
_HEADER_BYTES, _DESCRIPTOR_BYTES = 30, 16
_VERSION_HEADER_BYTES = 49
_VERSION_TO_END_BYTES = 745
_DIRECTORY_WRITES = (463, 56, 20, 22)
_SEARCH_BYTES = 4096
_HEAD_READS = ((243, 30), (320, 1), (466, 30), (576, 6), (337, 30), (448, 2), (0, 30), (64, 163))


def archive_bytes(data_bytes: int) -> int:
    unaligned = _version_header_at(data_bytes) + _VERSION_HEADER_BYTES
    return unaligned + -unaligned % _ALIGNMENT_BYTES + _VERSION_TO_END_BYTES


def write_calls(data_bytes: int) -> tuple[int, ...]:
    """The sizes that the file is given. Runs of tiny ones are joined, as any buffer joins them."""
    records_bytes = archive_bytes(data_bytes) - DATA_OFFSET - data_bytes - sum(_DIRECTORY_WRITES)
    return DATA_OFFSET, data_bytes, records_bytes, *_DIRECTORY_WRITES


def read_calls(data_bytes: int) -> tuple[tuple[int, int], ...]:
    """The offsets and sizes that `torch.load` asks for, after it has looked for the archive's end.

    It finds the directory from the back, reads each small record, and takes the tensor last.
    """
    end = archive_bytes(data_bytes)
    search = max(end - _SEARCH_BYTES, 0)
    return (
        (0, 8),
        (search, end - search),
        *((end - back, size) for back, size in ((22, 22), (42, 20), (98, 56), (561, 463))),
        *((end - 727, _HEADER_BYTES), (end - 617, 40)),
        *((_version_header_at(data_bytes), _HEADER_BYTES), (end - _VERSION_TO_END_BYTES, 2)),
        *_HEAD_READS,
        *(((598, _HEADER_BYTES), (DATA_OFFSET, data_bytes)) if data_bytes else ()),
    )


def _version_header_at(data_bytes: int) -> int:
    return DATA_OFFSET + data_bytes + _DESCRIPTOR_BYTES * bool(data_bytes)
