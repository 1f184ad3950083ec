"""The shapes of the `storebench` commands, read from their `--help`."""

import re

from .command import storebench
from .shapes import shape

VARIABLES = (
    *("MLPSTORAGE_DATA_DIR", "MLPSTORAGE_RESULTS_DIR", "MLPSTORAGE_SYSTEMNAME"),
    *("MLPERF_DATA_DIR", "MLPERF_RESULTS_DIR", "MLPERF_SYSTEMNAME"),
    "MLPSTORAGE_CHECKPOINT_FOLDER",
)
_PLANS = (
    "training configview -m unet3d -na 1 --what-if",
    "checkpointing configview -m llama3-8b -np 8 --what-if",
)


def command_shapes():
    return dict(_walk(())) | {"storebench's environment": shape(_heeded_variables())}


def _walk(words):
    usage, _, body = storebench(*words, "--help").stdout.partition("\n\n")
    sections = dict(re.findall(r"(?m)^(\S.*):\n((?: .*\n)+)", body))
    commands = re.findall(r"(?m)^    (\S+)", sections.pop("commands", ""))
    entries = re.findall(r"(?m)^  (\S.*?)(?:  |$)", "".join(sections.values()))
    names, positional = list(commands), []
    for entry in entries:
        flags = re.findall(r"(?:^|, )(--?[\w-]+)", entry)
        if not flags:
            positional.append("CHOICE" if entry.startswith("{") else entry)
        names += [
            *flags,
            *(f"{max(flags, key=len, default='CHOICE')} {c}" for c in _choices(entry)),
        ]
    yield " ".join(["storebench", *words]), shape(names, positional, _required(usage))
    for command in commands:
        yield from _walk((*words, command))


def _choices(entry):
    listed = re.search(r"\{(.*?)\}|(\S+\|[^\s,]+)", entry)
    return re.split("[,|]", listed[1] or listed[2]) if listed else ()


def _required(usage):
    """The words of the usage line that stand outside all brackets, less the flags' values."""
    while (shorter := re.sub(r"\[[^][]*\]", "", usage)) != usage:
        usage = shorter
    return {flag or word for flag, word in re.findall(r"(?<!\S)(-\S+) \S+|([A-Z]+)", usage)}


def _heeded_variables():
    """Those whose value turns up in the pytest command that would be run."""
    return [
        variable
        for variable in VARIABLES
        if any("marked" in storebench(*p.split(), env={variable: "marked"}).stdout for p in _PLANS)
    ]
