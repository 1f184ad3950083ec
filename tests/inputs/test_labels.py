import pytest

from storebench.errors import InputError
from storebench.inputs.labels import parse_labels


def test_a_later_origin_outranks_an_earlier_one():
    given = [("fw=1", "ini"), ("rack=a=b", "ini"), (" fw = 2 β ", "flag"), ("fw=2 β", "flag")]
    assert parse_labels(given) == {"fw": "2 β", "rack": "a=b"}


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["firmware"], "must be KEY=VALUE"),
        ([" =1"], "must be KEY=VALUE"),
        (["a="], "is empty"),
        (["a=1\n2"], "control character"),
        (["\x1b[2J=1"], "control character"),
        (["a=\udcff"], "not UTF-8"),
        (["a" * 65 + "=1"], "too long"),
        (["a=" + "1" * 257], "too long"),
        ([f"k{n}=1" for n in range(65)], "65 labels"),
        (["a=1", "a=2"], "both '1' and '2'"),
        (["db_password=PLANTED"], "credential"),
        (["api-key=&PLANTED"], "of a secret"),
        (["source=me:PLANTED@host"], "of a secret"),
        (["server=https://me:PLANTED@host"], "credential"),
    ],
)
def test_a_bad_label_is_refused_in_one_printable_line(texts, cause):
    with pytest.raises(InputError, match=cause) as error:
        parse_labels((text, "--sb-label") for text in texts)
    assert str(error.value).isprintable()
    assert "PLANTED" not in str(error.value)
