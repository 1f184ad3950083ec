"""Where a run did not do as its model file said. The spec records it, and reports show it."""

from storebench.results.spec import Spec

KEY = "model_file.not_followed"


def departures_of(spec: Spec) -> str:
    """Empty if there are none."""
    return str(spec.parameters.get(KEY) or "")
