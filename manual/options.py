"""The options that storebench adds to pytest, the launchers, and the variables without a flag."""

import inspect
from collections.abc import Iterator

from manual.tables import listed, table
from storebench.plugins.option_list import SECTIONS, Option
from storebench.ranks import numa
from storebench.ranks.installations import LIBRARY_VARIABLE
from storebench.ranks.launchers import FORWARDED, LAUNCHERS, OVERLAP_VARIABLE
from storebench.storage.objects import location


def _for_each_cloud(ending: str) -> list[str]:
    return [name for name in location.VARIABLES if name.endswith(ending)]


VARIABLES = (
    (
        [numa.VARIABLE],
        "`off` stops storebench from keeping each rank on one NUMA node. The default is `on`.",
    ),
    (
        _for_each_cloud("_ENDPOINTS"),
        "Lists several endpoints of one [object store](../guides/object-storage.md), over which "
        "the ranks are spread.",
    ),
    (
        _for_each_cloud("_TIMEOUT_S"),
        "Gives the seconds for which an object store may be silent during one try of a request. "
        "The default is 15.",
    ),
    (
        [LIBRARY_VARIABLE],
        "Gives the path of another MPI library, for any launcher but `embedded`. `srun` then uses "
        "the site's default `--mpi`. A library that does not match the launcher is refused before "
        "any I/O.",
    ),
    (
        [OVERLAP_VARIABLE],
        "storebench sets this to 1 and passes `--overlap` to `srun`, because the pipeline runs "
        "several jobs in one allocation. Set it to 0 for a Slurm that is too old for that option. "
        "`SLURM_EXCLUSIVE`, or `--exclusive` after the launcher's name, turns it off too.",
    ),
    (
        ["MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS"],
        "Where `/dev/shm` has under 8 MiB for each rank, storebench sets this to 8, so that a rank "
        "of the embedded MPI takes 144 KiB there in place of 1 MiB. It sees the free space only on "
        "pytest's host, so set it yourself if another host's `/dev/shm` is large but nearly full.",
    ),
    (
        ["UCX_TLS"],
        "Unless you set it, the embedded MPI gets `^posix`, which saves space in `/dev/shm`. With "
        "your own value or another MPI, shared files go to `TMPDIR` if `/dev/shm` is short.",
    ),
)


def page() -> Iterator[str]:
    yield "# Options"
    yield (
        "storebench adds these options to pytest. Write a value after `=`, because after a "
        "space pytest mistakes a path for a folder of tests."
    )
    yield (
        "Each option is also an environment variable and a key in pytest's ini file. A flag "
        "overrides a variable, which overrides the ini file. In those two, an option without a "
        "value takes `true` or `false`, and one that can be repeated takes several values with "
        "spaces between them. Repeated options add up across all three. A relative path in the ini "
        "file starts from that file's folder."
    )
    for heading, options in SECTIONS.items():
        yield f"## {heading}"
        for option in options:
            yield from _option(option)
    yield from _launchers()
    yield "## Environment variables without a flag"
    yield "A `STOREBENCH_` variable that looks misspelt draws a warning with the right name."
    yield table(["Variable", "Meaning"], ([listed(names), text] for names, text in VARIABLES))


def _option(option: Option) -> Iterator[str]:
    value = f"={option.metavar}" if option.metavar else ""
    yield f"### `{option.flag}{f'[{value}]' if option.kind == 'optional' else value}`"
    yield f"{option.help[0].upper()}{option.help[1:]}. {option.details}".strip()
    default = option.default or ("off" if option.kind == "switch" else "none")
    yield f"Default: {default}. Variable: `{option.variable}`. Ini key: `{option.key}`."


def _launchers() -> Iterator[str]:
    yield "## Launchers"
    yield table(
        ["Name", "What it runs", "How it was tested"],
        ([f"`{name}`", *(inspect.getdoc(f) or "").split("\n\n")] for name, f in LAUNCHERS.items()),
    )
    yield (
        "Ranks get pytest's environment, and its values never appear on a command line. Open MPI "
        f"passes on only the variables whose names start with {listed(FORWARDED)}. Add "
        "another with `--sb-launcher='openmpi -x NAME'`."
    )
