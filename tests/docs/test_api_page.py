"""Every promised name, member and argument exists, and its docstring explains it."""

import inspect
import re
from pkgutil import resolve_name

from manual.api import explanation, source_of
from manual.promised import CALLED, MEMBERS, RECORDS, arguments

PATHS = [*MEMBERS, *(f"{path}.{name}" for path, names in MEMBERS.items() for name in names)]


def test_everything_promised_has_a_docstring():
    assert [path for path in PATHS if not explanation(source_of(path))[0]] == []


def test_every_promised_argument_is_explained():
    unexplained = []
    for path in PATHS:
        source, name = source_of(path), path.partition(":")[2]
        is_called = source.is_function or name in {*CALLED} - {*RECORDS}
        if is_called or (path in MEMBERS and inspect.isfunction(resolve_name(path))):
            text, meanings = explanation(source)
            if name.startswith("Outcome."):  # The class explains the argument that all share.
                text += source.parent.docstring.value
            known = {*meanings, *re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text)))}
            unexplained += [f"{name}: {a.name}" for a in arguments(path) if a.name not in known]
    assert unexplained == []
