"""Calls the installed `storebench` command in this process, to save each call its start-up."""

import io
import os
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from importlib.metadata import entry_points
from subprocess import CompletedProcess
from unittest import mock


def storebench(*words, folder=".", env=None):
    """Only for commands that start no ranks and leave the storage alone."""
    argv = ["storebench", *map(str, words)]
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("STOREBENCH_", "ML"))}
    plain |= {"COLUMNS": "1000", "NO_COLOR": "1", **(env or {})}
    with (
        chdir(folder),
        mock.patch.object(sys, "argv", argv),
        mock.patch.dict(os.environ, plain, clear=True),
        redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
    ):
        try:
            code = _script()()
        except SystemExit as ending:
            code = ending.code
    stdout.seek(0)
    return CompletedProcess(argv, code or 0, stdout.read(), stderr.getvalue())


@cache
def _script():
    return entry_points(group="console_scripts")["storebench"].load()
