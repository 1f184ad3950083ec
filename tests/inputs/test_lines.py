import gzip
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.errors import InputError
from storebench.inputs import lines
from storebench.inputs.lines import read_lines


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.text("aé \r\n", max_size=40),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.booleans(),
    st.integers(4, 9),
)
def test_lines_are_the_same_wherever_chunks_end(tmp_path_factory, text, encoding, packed, size):
    path = tmp_path_factory.getbasetemp() / "chunked-lines"
    path.write_bytes((gzip.compress if packed else bytes)(text.encode(encoding)))
    with mock.patch.object(lines, "_CHUNK_BYTES", size):
        found = list(read_lines(path, limit_bytes=1000))
    assert found == [pair for pair in enumerate(text.encode().splitlines(), 1) if pair[1].strip()]


def test_a_truncated_gzip_gives_its_whole_lines_first(tmp_path):
    data = gzip.compress(b"one\ntwo\nthree\n", compresslevel=0)
    (tmp_path / "t").write_bytes(data[: data.index(b"ree")])
    found = read_lines(tmp_path / "t", limit_bytes=100)
    assert [next(found), next(found)] == [(1, b"one"), (2, b"two")]
    with pytest.raises(InputError, match=r"t:3: .*truncated"):
        next(found)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\n" * 51, "more than the limit"),
        (gzip.compress(b"a\n" * 51, mtime=0), "more than the limit"),
        (b"a\n\n" + b"b" * 11, "t:3: The line is longer"),
        (gzip.compress(b"a\n", mtime=0)[:-8] + bytes(8), "damaged"),
        (bytes(50), "binary"),
    ],
    ids=["large", "large-unpacked", "long-line", "checksum", "binary"],
)
def test_bad_files_are_refused(tmp_path, data, message):
    (tmp_path / "t").write_bytes(data)
    with pytest.raises(InputError, match=message):
        list(read_lines(tmp_path / "t", limit_bytes=100, limit_line_bytes=10))


@pytest.mark.parametrize(("name", "message"), [(".", "a folder"), ("absent", "does not exist")])
def test_only_files_are_read(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        list(read_lines(tmp_path / name, limit_bytes=100))
