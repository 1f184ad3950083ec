"""Each suite's parameters. A parameter's meaning is the docstring under its field."""

import json
from collections.abc import Iterator

from manual.source import member_docstring
from manual.suites import heading, suites
from manual.tables import table
from storebench.inputs.settings import Parameter, parameters_in

WORKED_OUT = {"checkpoint.mode", "dataset.num_files_train", "train.seed", "kv.block_bytes"}
"""Their fields have a default, but a run replaces it."""


def page() -> Iterator[str]:
    yield "# Parameters"
    yield (
        "Set a parameter with `--sb-param=KEY=VALUE`, or in a model file. A size in bytes may be "
        "written with a unit, as in `4MiB`. The default applies only where the model does not give "
        "a value, and `--sb-plan` shows what a run would do."
    )
    for suite in suites():
        yield heading(suite)
        yield f"The [{suite.name} suite](../suites/{suite.name}.md) takes these parameters."
        yield table(
            ["Parameter", "Meaning", "Default", "Values"],
            (
                [f"`{key}`", member_docstring(kind, each.field.name), _default(each), each.expected]
                for kind in suite.structs
                for key, each in parameters_in(kind).items()
            ),
        )


def _default(parameter: Parameter) -> str:
    if parameter.key in WORKED_OUT:
        return "worked out"
    if parameter.field.required:
        return "from the model"
    text = json.dumps(parameter.field.default).strip('"')
    return f"`{text}`" if text else "empty"
