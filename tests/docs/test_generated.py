"""The pages that come from the code are current, and explain everything that they list."""

import re

import pytest
from manual.pages import DOCS, generated


@pytest.fixture(scope="module")
def pages():
    return generated()


def test_the_generated_pages_are_current(pages):
    stale = [name for name, text in pages.items() if (DOCS / name).read_text() != text]
    assert not stale, "Run make docs"


def test_every_row_of_the_reference_has_a_meaning(pages):
    assert not re.findall(r"(?m)^\| [^|]+ \|  \|", "\n".join(pages.values()))
