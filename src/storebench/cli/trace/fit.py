"""`storebench trace fit`: turn a trace into a model for the training suite."""

import argparse
import sys
from pathlib import Path

from storebench.cli.trace.arguments import add_traces
from storebench.errors import InputError

_MAX_BATCH = 1 << 24


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "fit",
        help="turn a trace into a model for the training suite",
        description="Write an editable YAML model of a traced job, which the training suite runs "
        "with --sb-model. Comments in the model say where each value came from.",
    )
    add_traces(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the .yaml file to write (default: print the model)",
    )
    parser.add_argument(
        "--batch-size",
        type=int,
        metavar="N",
        help="the samples in one rank's step; give it if a file holds many samples, because a "
        "trace does not show where they end",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from storebench.inputs.names import folder_name
    from storebench.traces.events import Notes, shown
    from storebench.traces.fit import find_job
    from storebench.traces.sources import open_traces
    from storebench.traces.store import whole_file
    from storebench.workloads.training.fitted import fitted_yaml

    output, batch = arguments.output, arguments.batch_size
    if batch is not None and not 1 <= batch <= _MAX_BATCH:
        raise InputError(f"--batch-size is {batch}. Give a whole number from 1 to {_MAX_BATCH}.")
    if output and output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--sb-model would not take {output}. End its name in .yaml.")
    notes = Notes()
    job = find_job(open_traces(arguments.traces, notes), notes)
    text = fitted_yaml(job, folder_name((output or arguments.traces[0]).stem or "fitted"), batch)
    if notes.dropped:
        notes.warn(f"Dropped {notes.dropped:,} of the trace's records, first {notes.first_bad}")
    for warning in notes.warnings:
        print(f"Warning: {shown(warning)}", file=sys.stderr)
    if not output:
        print(text, end="")
        return 0
    with whole_file(output) as file:
        file.write(text.encode(errors="backslashreplace"))
    print(f"Wrote {output}. Run it with --sb-model={output} --sb-ranks={job.ranks} --sb-scale=1")
    return 0
