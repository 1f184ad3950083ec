"""The answer as text for a terminal, or as JSON."""

import json

import msgspec

from storebench.reports.text import WIDTH, printable, wrapped
from storebench.sizing.answer import Answer
from storebench.sizing.wording import several

_LEAD = 14


def as_json(answer: Answer) -> str:
    return json.dumps(msgspec.to_builtins(answer), indent=2, allow_nan=False) + "\n"


def as_text(answer: Answer) -> str:
    kind = f"{answer.accelerator or ''} accelerator".strip()
    lines = wrapped(f"{answer.workload} {answer.model} on {several(answer.accelerators, kind)}")
    # Warnings come first, so that no figure is read without them.
    lines += _block([("WARNING", caveat.message) for caveat in answer.warnings])
    figures = list(answer.arithmetic.items())
    split = list(answer.arithmetic).index("Result") if answer.measured else len(figures)
    lines += _block(figures[:split]) + _block(figures[split:] + _beyond(answer))
    if answer.measured and answer.measured.next_run:
        lines += ["", "To measure it, add enough hosts (--sb-hosts) to this run:"]
        lines += _shell_lines(answer.measured.next_run)
    return "\n".join(lines) + "\n"


def _beyond(answer: Answer) -> list[tuple[str, str]]:
    if not (answer.measured and answer.measured.beyond_measured_range):
        return []
    text = "This job lies beyond the measured range, so it may meet a limit that no run reached."
    return [("NOT MEASURED", text)]


def _block(rows: list[tuple[str, str]]) -> list[str]:
    lines = [line for label, text in rows for line in wrapped(text, label.ljust(_LEAD))]
    return ["", *lines] if lines else []


def _shell_lines(command: str) -> list[str]:
    """Broken only before an option, so that it can be pasted."""
    first, *options = printable(command).split(" --sb-")
    lines = [f"  {first}"]
    for option in (f"--sb-{option}" for option in options):
        if len(f"{lines[-1]} {option} \\") <= WIDTH:
            lines[-1] += f" {option}"
        else:
            lines[-1:] = [f"{lines[-1]} \\", f"    {option}"]
    return lines
