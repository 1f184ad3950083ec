"""Compares what today's code says about stored files with what their release said."""

import json
import math

PROSE = {"advice", "message", "notice", "reason", "reference", "remarks"}
"""Sentences for people, which any release may reword."""


def figures_of(case, recorded_in):
    """The case's answers without their prose, as if its folder had never moved."""
    text = json.dumps(case.answers()).replace(str(case.folder.parent), str(recorded_in))
    return json.loads(text, object_hook=_without_prose)


def changes(old, new, where=""):
    """A line for each old value that is gone or different. New keys and new rules are welcome."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{where}/{key} is gone"
            elif key == "findings":
                yield from changes(_by_rule(value), _by_rule(new[key]), f"{where}/{key}")
            elif key != "schema":
                yield from changes(value, new[key], f"{where}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f"{where}/{index}")
    elif old != new and not _same_number(old, new):
        yield f"{where} was {old!r} and is {new!r}"


def _without_prose(document):
    return {key: value for key, value in document.items() if key not in PROSE}


def _by_rule(findings):
    return {finding["rule"]: finding for finding in findings}


def _same_number(old, new):
    """A sum in another order may differ in its last digits. A cell of CSV is a number as text."""
    try:
        return type(old) is type(new) and math.isclose(float(old), float(new), rel_tol=1e-9)
    except (TypeError, ValueError):
        return False
