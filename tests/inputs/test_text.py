import os

import pytest

from storebench.errors import InputError, InputWarning
from storebench.inputs.text import name_encoding, read_text

TEXT = "name: café\nprice: 5 €\n"


UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]


@pytest.fixture
def read(tmp_path):
    def read(data, encoding=None):
        (tmp_path / "file").write_bytes(data)
        name_encoding(encoding)
        return read_text(tmp_path / "file", limit_bytes=1000)

    yield read
    name_encoding(None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [TEXT, "system,devices\n€,4\n", "node1 # ÅÄÖ \nnode2\n"])
@pytest.mark.parametrize("encoding", UNICODE)
def test_any_editor_gives_the_same_text_whatever_encoding_is_named(read, text, encoding):
    for newline, named in (("\n", None), ("\r\n", None), ("\r", "cp1251")):
        assert read(text.replace("\n", newline).encode(encoding), named) == text


@pytest.mark.parametrize("text", [TEXT, "name: é\n", "system\nÑåâåð\n"])
def test_other_text_is_read_as_windows_1252_with_a_warning(read, text):
    with pytest.warns(InputWarning, match="file is not Unicode.*--encoding"):
        assert read(text.encode("cp1252")) == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("text", "encoding"), [("Север", "windows-1251"), ("東京", "shift_jis")])
def test_a_named_encoding_is_followed_with_no_warning(read, text, encoding):
    assert read(text.encode(encoding), encoding) == text


@pytest.mark.parametrize("name", ["cp1215", "zlib", "", "a\0"])
def test_an_unknown_encoding_is_refused(read, name):
    with pytest.raises(InputError, match=r"--encoding: .* is not a known encoding"):
        read(b"text", name)


def test_the_limit_is_exact(tmp_path):
    path = tmp_path / "file"
    path.write_text("x" * 10)
    assert read_text(path, limit_bytes=10) == "x" * 10
    with pytest.raises(InputError, match="larger than the limit of 9 bytes"):
        read_text(path, limit_bytes=9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "does not exist"),
        (os.mkdir, "is a folder"),
        (os.mkfifo, "is a pipe"),
        (lambda path: path.symlink_to(path), "cannot be read"),
        (lambda path: path.write_bytes(b"PK\3\4 some archive \0"), "binary data"),
        (lambda path: path.write_bytes(b"\xff\xfeodd"), "is not text"),
        (lambda path: path.write_bytes(b"\xef\xbb\xbfcaf\xe9"), "is damaged"),
        (lambda path: path.write_bytes(b"\x81\x40"), "Windows-1252. Name its encoding"),
    ],
)
def test_what_is_not_a_text_file_is_named(tmp_path, make, message):
    make(tmp_path / "thing")
    with pytest.raises(InputError, match=f"thing .*{message}"):
        read_text(tmp_path / "thing", limit_bytes=1000)
