from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Meta, Struct, field

from storebench.errors import InputError
from storebench.inputs.settings import (
    Layer,
    parameters_of,
    resolve_settings,
    resolve_values,
    value_layer,
)
from storebench.inputs.yaml_file import Entry, read_flat_yaml


class Sample(Struct, frozen=True, kw_only=True):
    count: Annotated[int, Meta(ge=0, le=10**7)] = field(name="a.count", default=10)
    ratio: float = field(name="a.ratio", default=1.0)
    size_bytes: int = field(name="a.size", default=1)
    sync: bool | None = field(name="b.sync", default=True)
    check: Literal["all", "none"] = field(name="b.check", default="all")
    label: str = field(name="b.label", default="")


def text_layer(typed):
    return Layer("user", {key: Entry(text, "--sb-param", text) for key, text in typed.items()})


def typed(key, text):
    return parameters_of(resolve_settings(Sample, [text_layer({key: text})]))[key]


def test_later_layers_win_and_zero_is_a_value():
    preset = value_layer("preset", {"a.count": 5, "a.ratio": 2}, "preset")
    layers = [preset, text_layer({"A.Count": "0"})]
    resolved, sources = resolve_settings(Sample, layers), resolve_values([Sample], layers, "")[1]
    assert resolved == Sample(count=0, ratio=2.0)
    assert [sources[key] for key in ("a.count", "a.ratio", "a.size")] == [
        "user",
        "preset",
        "default",
    ]


@pytest.mark.parametrize(
    ("key", "texts", "value"),
    [
        ("a.count", ["1000", " 1e3 ", "1_000", "+1000.0", "01000", "1\xa0000"], 1000),
        ("a.count", ["1,000,000", "1'000'000"], 10**6),
        ("a.ratio", ["0.125", ".125", "0,125", "1.25E-1"], 0.125),
        ("a.size", ["4MiB", "4 mib", "4m", "4096Ki", "4194304", "4194304 bytes"], 4 << 20),
        ("a.size", ["0.5KiB", "512B"], 512),
        ("b.sync", ["False", "no", "OFF", "0"], False),
        ("b.sync", ["true", "Yes", "1"], True),
        ("b.sync", ["null", "None"], None),
        ("b.check", ["none", "NONE"], "none"),
        ("b.label", ["1.10"], "1.10"),
    ],
)
def test_text_is_read_as_people_type_it(key, texts, value):
    assert [typed(key, text) for text in texts] == [value] * len(texts)


@pytest.mark.parametrize(
    ("key", "texts", "message"),
    [
        ("a.ratio", ["nan", "inf", "-.inf", "1e999", "1,2,3", "", "9" * 400], "must be a number"),
        ("a.ratio", ["1,500"], "ambiguous.*Write 1500, or 1.5"),
        ("a.count", ["1,000", "1.000"], "ambiguous"),
        ("a.count", ["-1", "2.5", "true", "4k", "1e8"], "a whole number from 0 to 10000000, not"),
        ("a.size", ["4MB"], "write 4MiB"),
        ("a.size", ["MiB", "0.3k"], "a size in bytes"),
        ("b.sync", ["maybe", ""], "true or false, or null"),
        ("b.check", ["some"], "one of all, none"),
        ("a.cuont", ["1"], "Did you mean a.count"),
        ("sync", ["1"], "Did you mean b.sync"),
    ],
)
def test_bad_text_is_refused_with_what_was_expected(key, texts, message):
    for text in texts:
        with pytest.raises(InputError, match=f"--sb-param: .*{message}"):
            typed(key, text)


def test_a_bad_value_in_a_file_is_found_even_when_overridden(tmp_path):
    path = tmp_path / "f.yaml"
    path.write_text("b:\na:\n  count: [1]\n")
    with pytest.raises(InputError, match=r"f.yaml:3: a.count must be .*, not \[1\]"):
        resolve_settings(
            Sample, [Layer("file", read_flat_yaml(path)), text_layer({"a.count": "1"})]
        )


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.text("0123456789.,_e+- kMiB", max_size=8))
def test_any_text_gives_a_whole_size_or_a_message(text):
    try:
        outcome = typed("a.size", text)
    except InputError as error:
        outcome = str(error)
    assert type(outcome) is int or outcome.startswith("--sb-param: a.size must be")
