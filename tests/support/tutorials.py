"""Follows a tutorial: saves the files that it gives, and runs its `console` blocks in a shell."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from product import CHECKOUT

TUTORIALS = {p.stem: p.read_text(encoding="utf-8") for p in CHECKOUT.glob("docs/tutorials/*.md")}
BLOCK = re.compile(r'(?ms)^```(\w+)(?: title="([^"]+)")?\n(.*?)^```')
COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*)\n")
REMARK = re.compile(r"(?m)^  (?:Limit|Mind|Proof|Time) .*(?:\n {9}.*)*")
"""What these lines say depends on the machine, and on how busy it is."""
LEAST_LIKENESS = 0.6
"""Figures are masked, and a few other words still differ from run to run."""


class Step(NamedTuple):
    command: str
    shown: str
    exit_code: int


def steps_in(block):
    parts = COMMAND.split(block)[1:]
    steps = []
    for command, shown in zip(parts[::2], parts[1::2], strict=True):
        if command == "echo $?":
            steps[-1] = steps[-1]._replace(exit_code=int(shown))
        else:
            steps.append(Step(command, shown, 0))
    return steps


def follow(page, product, places):
    """Returns each step with its output. `places` has what stands in for the page's storage."""
    followed = []
    for language, file, block in BLOCK.findall(page):
        if file:
            product.write(file, _swapped(block, places.items()))
        for step in steps_in(block) if language == "console" else ():
            done = product.shell(_swapped(step.command, places.items()))
            assert done.returncode == step.exit_code, f"{step.command}\n{done.output}"
            followed.append((step, _swapped(done.output, map(reversed, places.items()))))
    return followed


def likeness(shown, output):
    """The share of the page's words that the output has too, in the same order."""
    words = _words(REMARK.sub("", shown))
    same = SequenceMatcher(None, words, _words(output), autojunk=False).get_matching_blocks()
    return sum(block.size for block in same) / len(words) if words else 1


def judgements(text):
    """The words that must not differ at all."""
    return set(re.findall(r"\b(?:TRIAL|INVALID|UNRATED|CLOSED|FAIL|NOT \w+|regressed)\b", text))


def _words(text):
    return re.findall(r"[A-Za-z][\w-]+", text)


def _swapped(text, pairs):
    for old, new in pairs:
        text = text.replace(str(old), str(new))
    return text
