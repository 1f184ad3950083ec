"""mlpstorage's commands and flags, and the figures of its unrated benchmarks."""

import shlex
import sys
from collections.abc import Iterator, Sequence

from manual.tables import metric_name, table
from storebench.cli.official.call import ACTIONS
from storebench.cli.official.equivalents import EQUIVALENTS, equivalent
from storebench.cli.official.flags import FLAGS, VECTORDB_FLAGS, Flag, flags_of
from storebench.cli.official.vectordb import CONFIGS
from storebench.results.official import kv_cache, vector_database

_COMMANDS = {f"{suite} {name}": text for suite in ACTIONS for name, text in ACTIONS[suite].items()}


def page() -> Iterator[str]:
    yield "# mlpstorage's commands and flags"
    yield (
        "[Move from mlpstorage](../guides/from-mlpstorage.md) explains how storebench runs these "
        "commands. Each one's `--help` lists its own flags."
    )
    yield "## Commands"
    commands = _COMMANDS | {
        "vectordb run-search": "search the index; this is the name of `run` in 2.0",
        "validate": "check a [submission folder](submission.md)",
        "version": "print storebench's version",
        "init": "say that no set-up is needed",
    }
    yield table(["Command", "What it does"], ([f"`{c}`", text] for c, text in commands.items()))
    yield "## Commands that storebench does not offer"
    yield "Each of these exits with code 2, and prints what to use in its place."
    yield table(["Command", "Why", "Use instead"], map(_not_offered, EQUIVALENTS))
    yield "## Flags"
    yield from _flags(FLAGS)
    yield "## Flags that only vectordb has"
    yield "For `vectordb`, `-s` and `-p` are short for `--host` and `--port`, as in mlpstorage."
    yield from _flags(VECTORDB_FLAGS)
    yield "Each official name for `--config` stands for a preset and some flags."
    yield table(["Name", "Stands for"], ([f"`{k}`", _config(v)] for k, v in CONFIGS.items()))
    yield from _figures()


def _not_offered(command: str) -> list[str]:
    # The page must not depend on where Python is, nor on the variables that name the results.
    text = equivalent(command, ["--results-dir=RESULTS"])
    why, *lines = text.replace(shlex.quote(sys.executable), "python").split("\n  ")
    return [f"`{command}`", why.partition(": ")[2], " and ".join(f"`{line}`" for line in lines)]


def _flags(flags: Sequence[Flag]) -> Iterator[str]:
    effective = (flag for flag in flags if flag.fate == "effect")
    yield table(
        ["Flag", "Meaning", "Commands", "Becomes"],
        ([_spelled(flag), _meaning(flag), _where(flag), _becomes(flag)] for flag in effective),
    )
    yield "The next flags have no effect. storebench says so on standard error, and carries on."
    yield table(
        ["Flag", "Why", "Commands"],
        ([_spelled(f), f.text, _where(f)] for f in flags if f.fate == "unneeded" and _where(f)),
    )
    for flag in (flag for flag in flags if flag.fate == "refused"):
        yield f"`{flag.name}` is refused: {flag.text}."


def _spelled(flag: Flag) -> str:
    return f"`{', '.join(flag.spellings.split())} {flag.metavar}".rstrip() + "`"


def _meaning(flag: Flag) -> str:
    variables = " or ".join(f"`{name}`" for name in flag.variables)
    return f"{flag.text}; also read from {variables}" if variables else flag.text


def _becomes(flag: Flag) -> str:
    return f"`{flag.becomes.format(flag.metavar)}`" if flag.becomes else ""


def _where(flag: Flag) -> str:
    """The commands for which this row decides, with a suite's name for all of its own."""
    found = [c for c in _COMMANDS if (own := flags_of(c).get(flag.key)) and own.text == flag.text]
    if len(found) == len(_COMMANDS):
        return "all"
    names = []
    for suite, actions in ACTIONS.items():
        own_commands = [command for command in found if command.split()[0] == suite]
        names += [suite] if len(own_commands) == len(actions) else own_commands
    return ", ".join(names)


def _config(values: dict[str, str]) -> str:
    flags = flags_of("vectordb datagen")
    words = " ".join(f"{flags[key].name} {text}" for key, text in values.items())
    return f"`{words}`"


def _figures() -> Iterator[str]:
    yield "## Figures of mlpstorage's KV-cache results"
    yield (
        "Each run is one result of the workload `kv_cache`. N is the option, from 1 to 3, and an "
        "option that did not run has null figures. The P95 is the highest of any rank in any "
        "trial. A name in bold is a headline, which the gate watches."
    )
    rows = []
    for name, (key, _, unit) in kv_cache.FIGURES.items():
        metric = kv_cache.METRICS[f"option1_{name}_official"]
        rows.append([metric_name(f"optionN_{name}_official", metric), f"`aggregated_{key}`", unit])
    yield table(["Metric", "Key in `summary.json`", "Unit"], rows)
    yield "## Figures of mlpstorage's vector results"
    yield (
        "The sound runs of one folder that have the same settings make one result of the workload "
        "`vector_database`. Each figure but the count is their mean, whereas the official table "
        "shows a single run. To see one run, report on its folder alone. A distributed sweep has "
        "no figures of its own, so it gives only a note."
    )
    yield table(
        ["Metric", "Meaning", "Unit"],
        (
            [metric_name(name, m), vector_database.MEANINGS[name.removesuffix("_official")], m.unit]
            for name, m in vector_database.METRICS.items()
        ),
    )
