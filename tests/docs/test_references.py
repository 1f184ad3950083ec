"""What the docs name exists: pages, headings, options, commands and registries."""

import itertools
import re

import pytest

from doc_pages import PAGES, commands, prose
from product import CHECKOUT
from storebench.cli.main import main
from storebench.plugins.options import OPTIONS

TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [target.partition("#")[::2] for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_resolves():
    broken = []
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_docs_name_the_real_options():
    assert set(re.findall(r"--sb-[a-z][a-z-]*", TEXT)) == {option.flag for option in OPTIONS}


def test_only_the_readme_names_a_suite_by_a_path_of_the_checkout():
    for page in CHECKOUT.glob("docs/**/*.md"):
        words = [word for command in commands(page, "pytest") for word in command]
        assert not [word for word in words if word.startswith("suites/")], page.name


def test_an_options_value_follows_an_equals_sign():
    valued = "|".join(option.flag for option in OPTIONS if option.kind != "switch")
    assert not re.findall(rf"(?:{valued}) [^\s|]+", TEXT)


def help_of(words, capsys):
    with pytest.raises(SystemExit) as ended:
        main([*words, "--help"])
    shown = capsys.readouterr()
    assert ended.value.code == 0, shown.err
    return shown.out


def test_every_command_and_its_flags_exist(capsys):
    shown = [words for page in PAGES for words in commands(page, "storebench")]
    assert shown
    for words in shown:
        command = itertools.takewhile(re.compile(r"[a-z][a-z0-9]*").fullmatch, words)
        flags = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(words).partition(" -- ")[0])
        known = re.findall(r"--?[a-z][a-z-]*", help_of(command, capsys))
        assert set(flags) <= set(known), words


def test_every_command_is_documented(capsys):
    names = re.findall(r"(?m)^    ([a-z]+)\b", help_of([], capsys))
    assert "doctor" in names
    assert not [name for name in names if not re.search(rf"(storebench |`){name}\b", TEXT)]


def test_the_architectures_registries_are_where_it_says():
    page = prose(CHECKOUT / "docs/explanation/architecture.md")
    places = re.findall(r"`([A-Z_]+)` in `(\S+\.py)`", page)
    assert places
    for name, path in places:
        assert re.search(rf"(?m)^{name}\b", (CHECKOUT / "src/storebench" / path).read_text()), path
