"""A program that calls pytest once for each probe in a JSON file, and saves what each printed.

They share one process, since starting one for each would take minutes.
"""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

LEAN = ("-p", "no:hypothesispytest", "-p", "no:cacheprovider", "--assert=plain", "--capture=no")


def answer(probe):
    with (
        mock.patch.dict(os.environ, probe["env"]),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(output),
    ):
        code = pytest.main([*LEAN, *probe["arguments"]])
    return int(code), output.getvalue()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(json.dumps([answer(probe) for probe in json.loads(path.read_text())]))
