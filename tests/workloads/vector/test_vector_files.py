import gzip
import io
import os
import pickle
import struct
import subprocess
import sys
import tracemalloc
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mutations import mutations
from storebench import InputError
from storebench.workloads.vector.settings import VectorSettings
from storebench.workloads.vector.vectors.choice import fitted, source_of

ROWS = np.random.default_rng(0).integers(1, 100, (200, 6)).astype(np.float32)
MANY = np.random.default_rng(0).random((40_000, 2), np.float32) + 1


def npy(rows, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, rows, version)
    return stream.getvalue()


def npz(rows):
    stream = io.BytesIO()
    np.savez(stream, rows)
    return stream.getvalue()


def fvecs(rows):
    return b"".join(struct.pack(f"<i{len(row)}f", len(row), *row) for row in rows)


def fbin(rows):
    return struct.pack("<II", *rows.shape) + rows.astype("<f4").tobytes()


def changed(rows, row, value, dtype=np.float32):
    rows = rows.astype(dtype)
    rows[row] = value
    return rows


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, data):
    Path(name).write_bytes(data)
    return name


def fit(file, **given):
    return fitted(VectorSettings(file=file, **given), "count" in given)


def source(file, **given):
    asked = msgspec.to_builtins(VectorSettings(**given))
    return source_of(msgspec.convert(asked | fit(file, **given), VectorSettings))


def stored(vectors):
    return np.concatenate(list(vectors.stored()))


SOUND = {
    "a.fvecs": fvecs(ROWS),
    "a.fbin": fbin(ROWS),
    "upper case é.FBIN": fbin(ROWS),
    "version2.npy": npy(ROWS, (2, 0)),
    "version3.npy": npy(ROWS, (3, 0)),
    **{
        f"{order}{np.dtype(dtype).name}{dtype[0] == '>'}.npy": npy(ROWS.astype(dtype, order=order))
        for dtype in ("<f2", "<f4", ">f4", ">f8", "i1", "u1", ">i2", "<i8")
        for order in "CF"
    },
}


@pytest.mark.parametrize("name", SOUND)
def test_every_format_gives_the_same_vectors(name):
    vectors = source(written(name, SOUND[name]))
    for found, expected in ((next(vectors.stored()), ROWS[:180]), (vectors.judged(), ROWS[180:])):
        np.testing.assert_array_equal(found, expected, strict=True)
        assert found.flags.c_contiguous
    plain = written("plain.npy", npy(ROWS))
    assert fit(name)["vector.content"] == fit(plain)["vector.content"]


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.fvecs", fvecs), ("a.fbin", fbin), ("a.npy", lambda rows: npy(np.asfortranarray(rows)))],
)
def test_rows_keep_their_order_over_several_batches(name, write):
    vectors = source(written(name, write(MANY)), count=35_000)
    assert len(list(vectors.stored())) > 1
    assert np.array_equal(stored(vectors), MANY[:35_000])
    assert np.array_equal(vectors.judged(), MANY[-1000:])


def test_a_query_file_leaves_every_row_to_be_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    written("a.fbin", fbin(ROWS))
    queries = written("q.fvecs", fvecs(ROWS[:7] + 0.5))
    assert fit("~/a.fbin", query_file=queries) | {"vector.content": ""} == {
        "vector.dimensions": 6,
        "vector.count": 200,
        "vector.recall_queries": 7,
        "vector.file": str(tmp_path / "a.fbin"),
        "vector.query_file": str(tmp_path / "q.fvecs"),
        "vector.content": "",
    }
    vectors = source("a.fbin", query_file=queries, recall_queries=3)
    assert np.array_equal(stored(vectors), ROWS)
    assert np.array_equal(vectors.judged(), ROWS[:3] + 0.5)


def test_the_digest_follows_the_files_and_not_the_count():
    def content(rows, **given):
        return fit(written("a.fbin", fbin(rows)), **given)["vector.content"]

    assert content(MANY) == content(MANY, count=10, recall_queries=5)
    digests = [
        content(MANY),
        content(changed(MANY, 0, 5)),
        content(changed(MANY, -1, 5)),
        content(ROWS),
        content(ROWS.reshape(-1, 3)),
        content(ROWS, query_file=written("q.npy", npy(ROWS[:5]))),
        content(ROWS, query_file=written("q.npy", npy(ROWS[5:10]))),
    ]
    assert len(set(digests)) == len(digests)


def test_fresh_vectors_are_new_lie_near_stored_ones_and_need_no_file():
    rows = changed(ROWS, slice(180, None), 1e6)
    vectors = source(written("a.npy", npy(rows)))
    streams = [vectors.fresh(name) for name in "aab"]
    os.remove("a.npy")
    first, again, other = (np.array(list(islice(stream, 1000))) for stream in streams)
    np.testing.assert_array_equal(first, again, strict=True)
    assert first.dtype == np.float32
    assert len(np.unique(np.concatenate([rows[:180], first, other]), axis=0)) == 2180
    gaps = np.linalg.norm(first[:, None] - rows[:180], axis=2)
    assert gaps.min(axis=1).mean() < gaps.mean() / 4
    assert first.max() < 100


def test_a_huge_file_is_fitted_and_read_in_little_memory():
    os.truncate(written("a.fbin", struct.pack("<II", 2 * 10**9, 16)), 8 + 128 * 10**9)
    tracemalloc.start()
    try:
        assert fit("a.fbin", distance="l2")["vector.count"] == 10**9
        assert sum(1 for _ in islice(source("a.fbin", distance="l2").stored(), 20)) == 20
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
        os.remove("a.fbin")


def test_a_count_that_reads_as_the_mark_of_gzip_is_still_a_count():
    assert fit(written("a.fbin", fbin(MANY[:0x8B1F])))["vector.count"] == 0x8B1F - 1000


FORMATS = {"npy": npy, "fvecs": fvecs, "fbin": fbin}
FAULTS = {
    "is empty": lambda write: b"",
    "is cut short": lambda write: write(ROWS)[:-4],
    "is compressed": lambda write: gzip.compress(write(ROWS)),
    "is a zip or .npz": lambda write: npz(ROWS),
    "holds text": lambda write: b"0.5,0.25\r\n" * 50,
    "NaN.* row 7,": lambda write: write(changed(ROWS, (7, 2), np.nan)),
    "infinity.* row 199,": lambda write: write(changed(ROWS, (199, 0), -np.inf)),
    "length zero in row 3,.*distance=l2": lambda write: write(changed(ROWS, 3, 0)),
    "of 1 dimensions": lambda write: write(ROWS[:, :1]),
    "of 16,001 dimensions": lambda write: write(np.ones((1, 16_001))),
    "holds 9 vectors and 1 for queries": lambda write: write(ROWS[:10]),
}
UNSOUND = [
    *(
        (f"a.{end}", make(write), why)
        for end, write in FORMATS.items()
        for why, make in FAULTS.items()
    ),
    ("a.npy", npy(ROWS[0]), r"1-D array of shape \(6,\)"),
    ("a.npy", npy(ROWS.reshape(2, 100, 6)), "3-D array"),
    ("a.npy", npy(ROWS[:0]), "holds no vectors"),
    ("a.npy", npy(ROWS.astype(object)), "of type object"),
    ("a.npy", npy(ROWS.astype(complex)), "of type complex"),
    ("a.npy", npy(changed(ROWS, 5, 1e300, np.float64)), "too large.* row 5,"),
    ("a.npy", npy(ROWS)[:40], "no valid .npy header"),
    ("a.npy", npy(ROWS).replace(b"}", b" ", 1), "no valid .npy header"),
    ("a.npy", pickle.dumps(ROWS), "no valid .npy header"),
    ("a.npy", npy(ROWS) * 2, "is too long"),
    ("a.fbin", fbin(ROWS)[:5], "ends within its header"),
    ("a.fbin", npy(ROWS), "End its name in .npy"),
    ("a.fvecs", fbin(ROWS), "suffix names its format"),
    ("a.fvecs", fvecs([*ROWS, ROWS[0, :3]]), "mixes dimensions"),
    ("a.fvecs", fvecs([*ROWS[:50], np.ones(13), *ROWS]), "mixes dimensions: by row 50,"),
    ("a.fvecs.gz", gzip.compress(fvecs(ROWS)), "is compressed"),
    ("a.ivecs", fvecs(ROWS), "does not end in one of .npy, .fvecs, .fbin"),
]


@pytest.mark.parametrize(
    ("name", "data", "cause"), UNSOUND, ids=[f"{n} {c}" for n, _, c in UNSOUND]
)
def test_an_unsound_file_is_refused_with_its_cause(name, data, cause):
    with pytest.raises(InputError, match=f"^vector.file: /.*/{name} .*{cause}"):
        fit(written(name, data))


@pytest.mark.parametrize(
    ("make", "cause"),
    [(os.mkdir, "is a folder"), (os.mkfifo, "is a pipe"), (str, "cannot be read: No such file")],
)
def test_what_is_no_file_is_refused(make, cause):
    make("a.npy")
    with pytest.raises(InputError, match=f"a.npy {cause}"):
        fit("a.npy")


@pytest.mark.parametrize(
    ("file", "given", "cause"),
    [
        ("a.npy", {"count": 181}, "180 vectors and 20 for queries, but vector.count is 181"),
        ("a.npy", {"query_file": "q.npy"}, "q.npy has vectors of 5 dimensions, but .*a.npy have 6"),
        ("a.npy", {"query_file": "./a.npy"}, "a.npy is also vector.file"),
        ("a.npy", {"query_file": "zero.npy"}, "query_file: .*zero.npy has a vector of length zero"),
        ("", {"query_file": "q.npy"}, "q.npy holds only queries.* vector.file"),
    ],
)
def test_settings_that_do_not_suit_the_files_are_refused(file, given, cause):
    for name, rows in {"a.npy": ROWS, "q.npy": ROWS[:, :5], "zero.npy": ROWS * 0}.items():
        written(name, npy(rows))
    with pytest.raises(InputError, match=cause):
        fit(file, **given)


def test_a_bad_row_counts_only_if_it_is_used_and_is_found_outside_the_sample():
    file = written("a.npy", npy(changed(MANY, 20_000, 0)))
    assert len(stored(source(file, count=20_000))) == 20_000
    assert len(stored(source(file, distance="l2"))) == 39_000
    vectors = source(file)
    with pytest.raises(InputError, match="length zero in row 20,000,"):
        stored(vectors)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS[:, :5], "vector.dimensions is 6"),
        (ROWS[:100], "vector.count is 180"),
        (ROWS[:15], "vector.recall_queries is 20"),
    ],
)
def test_a_file_that_changed_after_it_was_fitted_is_refused(rows, cause):
    settings = msgspec.convert(fit(written("a.npy", npy(ROWS))), VectorSettings)
    vectors = source_of(settings)
    written("a.npy", npy(rows))
    with pytest.raises(InputError, match="became shorter"):
        stored(vectors)
    with pytest.raises(InputError, match=cause):
        source_of(settings)


def test_the_controller_can_import_the_choice_without_numpy():
    code = f"import sys, {fitted.__module__}; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "header",
    ["-" * 9000 + "1", "1" + "+1" * 4000, "()|(2, 2)", "'<f4'|(0x" + "f" * 8000 + ", 2)"],
    ids=["signs", "sums", "no type", "long number"],
)
def test_a_header_that_breaks_its_parser_is_refused(header):
    if "|" in header:
        header = "{{'descr': {}, 'fortran_order': False, 'shape': {}}}".format(*header.split("|"))
    data = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode()
    with pytest.raises(InputError, match=r"no valid \.npy header"):
        fit(written("a.npy", data))


@pytest.mark.parametrize("write", [npy, fvecs, fbin])
@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.data())
def test_any_file_gives_finite_vectors_or_a_refusal(tmp_path_factory, write, data):
    sound, path = write(ROWS[:20, :2]), tmp_path_factory.getbasetemp() / f"any.{write.__name__}"
    head_bytes = len(sound) - 152
    path.write_bytes(data.draw(mutations(sound[:head_bytes])) + sound[head_bytes:])
    try:
        vectors = stored(source(str(path)))
    except InputError:
        return
    assert np.isfinite(vectors).all()
    assert vectors.size <= path.stat().st_size
