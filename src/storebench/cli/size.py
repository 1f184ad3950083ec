"""`storebench size`: what storage a cluster needs, and what a measured one gives it."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from storebench.cli.output import deliver
from storebench.cli.results_folders import require_folders
from storebench.errors import InputError
from storebench.inputs.assignments import parse_assignment
from storebench.inputs.typed import parse_duration_s, parse_float, parse_int

if TYPE_CHECKING:
    from storebench.sizing.question import Question

Number = TypeVar("Number", int, float)

_LONGEST_S = 100 * 365 * 86_400
_SIZE = re.compile(r"(.+?) ?([kmgtp])ib?", re.IGNORECASE)
# By heading, each option's metavar and help. One that could have no effect is refused.
_OPTIONS = {
    "capacity": {
        "--dataset-size": (
            "SIZE",
            "your dataset's size, such as 40TiB (default for training: the model's files, or the "
            "least that the benchmark accepts)",
        ),
        "--checkpoints-kept": (
            "N",
            "how many finished checkpoints stay on the storage (default: the model's "
            "checkpoint.keep, or 2; none for a training model that saves none)",
        ),
        "--headroom": ("SHARE", "spare capacity to add, such as 20%% (default: none)"),
    },
    "training": {
        "--accelerators-per-host": ("N", "how many accelerators share a host's link (default: 8)"),
        "--client-memory": (
            "SIZE",
            "each host's memory, such as 512GiB; it only raises the default dataset size",
        ),
    },
    "checkpointing": {
        "--mtbf": (
            "TIME",
            "the whole job's mean time between failures (default: a published failure rate, "
            "scaled to --accelerators)",
        ),
        "--restart": (
            "TIME",
            "the time from a failure until training resumes, with the checkpoint's read "
            "(default: 10min, plus the read time in --results)",
        ),
        "--save-time": ("TIME", "how long one save blocks training (default: from --results)"),
        "--interval": ("TIME", "the compute time between saves (default: the best for goodput)"),
        "--goodput": (
            "SHARE",
            "size the write rate so that this share of the job's time is progress (default: 90%%)",
        ),
    },
    "results": {
        "--system": ("NAME", "use only this system's results"),
        "--storage": ("TEXT", "use only results whose storage has this text in its name"),
    },
}


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "size",
        help="work out the storage that a cluster needs",
        description="Work out the rates and the capacity that a cluster needs for a model. It "
        "needs no storage and writes no file. With --results, it compares that need with what "
        "you measured.",
        epilog="A TIME is a number of seconds, or has units, as in 10min, 1.5h, 2d or 1h30m. A "
        "SHARE is written as 90% or 0.9. Exits 0 with an answer, and 2 on bad input.",
    )
    add = parser.add_argument
    add("--model", required=True, help="a training or checkpointing preset, or a YAML file")
    add("--accelerator", help="an accelerator's name or YAML file (default: the model's usual one)")
    add(
        "--accelerators",
        metavar="N",
        help="how many accelerators the job has; required for training (default for "
        "checkpointing: the number that the model is laid out for)",
    )
    add(
        "--param",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a parameter of the model; can be repeated",
    )
    add(
        "--format",
        default="table",
        choices=("table", "json"),
        help="what to print (default: table)",
    )
    groups = {heading: parser.add_argument_group(heading) for heading in _OPTIONS}
    groups["results"].add_argument(
        "--results",
        action="extend",
        nargs="+",
        type=Path,
        metavar="FOLDER",
        help="compare the need with these results of storebench, mlpstorage or DLIO",
    )
    for heading, options in _OPTIONS.items():
        for flag, (metavar, text) in options.items():
            groups[heading].add_argument(flag, metavar=metavar, help=text)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.reports.report import build_report
    from storebench.sizing import render
    from storebench.sizing.checkpointing import size_checkpoints
    from storebench.sizing.measured_reads import size_from_reads
    from storebench.sizing.measured_writes import size_from_writes
    from storebench.sizing.question import spec_of
    from storebench.sizing.training import size_training

    question = _question(options)
    spec = spec_of(question)
    is_training = spec.workload == "training"
    other = "checkpointing" if is_training else "training"
    _refuse(options, other, f"is for a {other} model, and {spec.model} is a {spec.workload} one")
    if options.results:
        require_folders(options.results)
        from_results = size_from_reads if is_training else size_from_writes
        answer = from_results(question, spec, build_report(options.results))
    else:
        _refuse(options, "results", "chooses among --results, and none were given")
        answer = size_training(question, spec) if is_training else size_checkpoints(question, spec)
    deliver(render.as_json(answer) if options.format == "json" else render.as_text(answer), None)
    return 0


def _question(options: argparse.Namespace) -> "Question":
    from storebench.sizing.question import MAX_ACCELERATORS, Question

    def number(
        flag: str, parse: Callable[[str], Number], accepts: Callable[[float], bool], wanted: str
    ) -> Number | None:
        if (text := _text(options, flag)) is None:
            return None
        advice = ""
        try:
            if accepts(value := parse(text)):
                return value
        except ValueError as error:
            advice = f" {error}".rstrip()
        raise InputError(f"{flag} must be {wanted}, not {text!r}.{advice}")

    def count(flag: str, lowest: int = 1) -> int | None:
        wanted = f"a whole number from {lowest} to {MAX_ACCELERATORS:,}"
        return number(flag, parse_int, lambda n: lowest <= n <= MAX_ACCELERATORS, wanted)

    def size(flag: str) -> int | None:
        wanted = "a size in KiB, MiB, GiB, TiB or PiB, such as 512GiB"
        return number(flag, _parse_size_bytes, lambda n: 1 <= n <= 1 << 70, wanted)

    def time(flag: str, *, zero: bool = False) -> float | None:
        wanted = f"{'0 or ' * zero}a time from 1 ms to 100 years, such as 90, 10min or 3h"
        return number(
            flag, parse_duration_s, lambda s: 0.001 <= s <= _LONGEST_S or (zero and not s), wanted
        )

    def share(flag: str, lowest: float, highest: float, example: str) -> float | None:
        wanted = f"from {lowest:.0%} to {highest:.0%}, such as {example}"
        return number(flag, _parse_share, lambda part: lowest <= part <= highest, wanted)

    return Question(
        model=options.model,
        accelerator=options.accelerator,
        accelerators=count("--accelerators"),
        parameters=dict(map(_parameter, options.param)),
        accelerators_per_host=count("--accelerators-per-host"),
        client_memory_bytes=size("--client-memory"),
        dataset_bytes=size("--dataset-size"),
        checkpoints_kept=count("--checkpoints-kept", 0),
        headroom=share("--headroom", 0, 10, "20% or 0.2") or 0.0,
        mtbf_s=time("--mtbf"),
        restart_s=time("--restart", zero=True),
        save_s=time("--save-time", zero=True),
        interval_s=time("--interval"),
        goodput=share("--goodput", 0.01, 1, "90% or 0.9"),
        system=options.system,
        storage=options.storage,
    )


def _text(options: argparse.Namespace, flag: str) -> str | None:
    text: str | None = getattr(options, flag.removeprefix("--").replace("-", "_"))
    return text


def _refuse(options: argparse.Namespace, heading: str, why: str) -> None:
    for flag in _OPTIONS[heading]:
        if _text(options, flag) is not None:
            raise InputError(f"{flag} {why}. Leave it out.")


def _parameter(text: str) -> tuple[str, str]:
    return parse_assignment(text, "--param", "reader.batch_size=8")


def _parse_size_bytes(text: str) -> int:
    """Unlike a request's size, it may be a fraction such as `1.1PiB`, and it needs a unit."""
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError
    return int(parse_float(match[1]) * (1 << 10 * ("kmgtp".index(match[2].lower()) + 1)))


def _parse_share(text: str) -> float:
    number = text.strip().removesuffix("%")
    if number != text.strip():
        return parse_float(number) / 100
    if (share := parse_float(number)) > 1:
        raise ValueError("A percentage needs its % sign.")
    return share
