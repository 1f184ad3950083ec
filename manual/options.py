"""The options that storebench adds to pytest."""

from collections.abc import Iterator

from manual.tables import table
from storebench.plugins.options import OPTIONS


def page() -> Iterator[str]:
    yield "# Options"
    yield (
        "storebench adds these options to pytest. Write a value after `=`, because pytest takes a "
        "path that follows a space for a folder of tests."
    )
    yield (
        "Each option is also an environment variable and an ini key: `--sb-storage` is "
        "`STOREBENCH_STORAGE` and `sb_storage`. A flag overrides a variable, which overrides the "
        "ini file. Options that can be repeated add up across all three. A relative path in the "
        "ini file starts from that file's folder."
    )
    yield table(
        ["Option", "Meaning"],
        ([f"`{o.flag}{o.metavar and '='}{o.metavar}`", o.help.replace("%%", "%")] for o in OPTIONS),
    )
