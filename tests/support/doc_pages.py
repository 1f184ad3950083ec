"""The Markdown pages, and the commands that they show."""

import re
import shlex

from product import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = [
    README,
    CHECKOUT / "CHANGELOG.md",
    CHECKOUT / "CONTRIBUTING.md",
    *sorted(CHECKOUT.glob("docs/**/*.md")),
    *sorted(CHECKOUT.glob("examples/**/*.md")),
]
FENCE = re.compile(r"(?ms)^```[^\n]*\n(.*?)^```")


def fenced_lines(page):
    blocks = "".join(FENCE.findall(page.read_text(encoding="utf-8")))
    return [line.removeprefix("$ ") for line in blocks.replace("\\\n", " ").splitlines()]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def commands(page, program):
    """The arguments of each use of a program, in a code block or between backticks."""
    lines = [*fenced_lines(page), *re.findall(r"`([^`]+)`", prose(page))]
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith(f"{program} ")
    ]
