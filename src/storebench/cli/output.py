"""Where a command's text goes: standard output, or the file that an option names."""

import re
import sys
from pathlib import Path

from storebench.errors import InputError

_RECORD = re.compile(
    r"summary\.json|\d+_(output|per_epoch_stats)\.json|.*_(metadata|timeseries)\.json"
    r"|.*\.(log|ya?ml)"
)


def deliver(text: str, output: Path | None) -> None:
    from storebench.results.files import write_atomically

    data = text.encode(errors="backslashreplace")  # UTF-8, whatever the locale.
    if output is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        refuse_to_replace_records(output)
        if output.exists() and not output.is_file():
            output.write_bytes(data)  # A pipe or a device must not be replaced.
        else:
            write_atomically(output.resolve(), data)
    except OSError as error:
        advice = "Name a file in a folder that you can write to."
        raise InputError(f"{output} cannot be written: {error.strerror}. {advice}") from error


def refuse_to_replace_records(output: Path) -> None:
    if output.is_file() and _RECORD.fullmatch(output.resolve().name):
        raise InputError(
            f"{output} is named like a run's record, a log or a YAML file, and would be lost. "
            "Name another file for the output."
        )
