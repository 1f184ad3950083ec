"""`storebench trace import` and `export`: write traces in our own format, or for Perfetto."""

import argparse
from pathlib import Path

from storebench.cli.trace.arguments import add_traces, print_notes, refuse_to_replace_inputs
from storebench.errors import InputError

_PURPOSES = {
    "import": (
        "convert traces to one .sbtrace file",
        "Convert traces in any supported format to one .sbtrace file, which is storebench's own.",
    ),
    "export": (
        "convert traces to Chrome JSON, for Perfetto",
        "Convert traces to Chrome's trace JSON, which the Perfetto viewer opens. Each thread has "
        "one track for I/O and one for compute, and further tracks for calls that overlap.",
    ),
}


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    for name, (summary, description) in _PURPOSES.items():
        parser = subparsers.add_parser(name, help=summary, description=description)
        add_traces(parser)
        parser.add_argument(
            "-o",
            "--output",
            type=Path,
            metavar="FILE",
            required=True,
            help="the file to write, which may not be one of the inputs",
        )
        parser.add_argument(
            "--anonymise",
            "--anonymize",
            action="store_true",
            help="replace each file and folder name by a number, renumber the processes and "
            "threads, start the time at 0 and withhold the text of warnings",
        )
        parser.add_argument(
            "--under",
            type=Path,
            metavar="DIR",
            help="keep only compute spans and the calls below this folder, spelt as in the trace",
        )
        parser.set_defaults(run=run, for_perfetto=name == "export")


def run(options: argparse.Namespace) -> int:
    from storebench.traces.anonymise import anonymise
    from storebench.traces.events import Notes
    from storebench.traces.perfetto import write_perfetto
    from storebench.traces.sources import open_traces
    from storebench.traces.store import write_trace
    from storebench.traces.subtree import only_under
    from storebench.units import count_of

    output: Path = options.output
    refuse_to_replace_inputs(output, options.traces)
    if output.exists() and not output.is_file():
        raise InputError(f"{output} is a folder, a pipe or a device. Name a file.")
    notes = saved = Notes()
    events = open_traces(options.traces, notes)
    if options.under:
        events = only_under(events, options.under, notes)
    if options.anonymise:
        saved = Notes()
        events = anonymise(events, notes, saved)
    write = write_perfetto if options.for_perfetto else write_trace
    count = write(output.resolve(), events, saved)
    print_notes(notes)
    print(f"Wrote {count_of(count, 'event')} to {output}.")
    return 0
