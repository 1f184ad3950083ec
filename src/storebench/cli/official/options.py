"""Turn a call's flags into the suites' options."""

import math
import os

from storebench.cli.official.call import Invocation
from storebench.cli.official.flags import flags_of
from storebench.errors import InputError, unknown
from storebench.inputs.credentials import refuse_credentials
from storebench.inputs.typed import parse_float, parse_int, positive_option
from storebench.ranks.hosts import parse_hosts
from storebench.ranks.installations import kind_of_mpiexec
from storebench.ranks.launchers import LAUNCHERS, is_this_host
from storebench.ranks.mpi_operator import operator_host_file, operator_hosts
from storebench.results.spec import EDITIONS
from storebench.storage.backends import is_object_store, normalise_location
from storebench.units import plain

FILES_KEY = "dataset.num_files_train"
_ONLY_IN_3 = {"model": ("retinanet", "dlrm", "flux"), "accelerator_type": ("b200", "mi355")}
_STORAGE_FLAGS = {
    "checkpointing": "checkpoint_folder",
    "training": "data_dir",
    "vectordb": "storage_root",
}
_COLOURS = {"auto": "auto", "always": "yes", "never": "no"}


def edition_of(call: Invocation) -> tuple[str, str]:
    """The edition, and why."""
    if (text := call.get("edition")) is not None:
        edition = text.strip().lower().removeprefix("v").removesuffix(".0") + ".0"
        if edition not in EDITIONS:
            raise unknown("edition", text, EDITIONS, "--edition")
        return edition, "as --edition says"
    if call.mode:
        return "3.0", f"because `{call.mode} ...` is the form of 3.0; --edition changes that"
    if call.suite == "vectordb":
        return "3.0", "because vectordb is not in 2.0"
    for key, names in _ONLY_IN_3.items():
        if (name := (call.get(key) or "").lower()) in names:
            return "3.0", f"because {name} is not in 2.0"
    return "2.0", "because the command has the form of 2.0; --edition 3.0 changes that"


def scale_of(call: Invocation) -> float:
    if (text := call.get("scale")) is None:
        return 1.0
    return positive_option(text, "--scale", parse_float, 1, "above 0 and at most 1, such as 0.001")


def parameters_of(call: Invocation) -> dict[str, str]:
    pairs = [word.partition("=") for word in call.values.get("params", ())]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"--params takes KEY=VALUE, not {key!r}.")
    return {key.strip().lower(): value for key, _, value in pairs}


def count_of_flag(call: Invocation, key: str) -> int:
    """1 if it is not given."""
    text = call.get(key)
    return 1 if text is None else whole_number(text, flags_of(call.command)[key].name)


def whole_number(text: str, origin: str) -> int:
    return positive_option(text, origin, parse_int, math.inf, "a whole number above 0")


def host_words(call: Invocation) -> list[str]:
    words = " ".join(call.values.get("hosts", ())).replace(",", " ").split()
    return words or [host.name for host in operator_hosts(os.environ)]


def hosts_of(call: Invocation) -> list[str]:
    """The hosts with their slots, or none if all of them are this one."""
    hosts = host_words(call)
    named = parse_hosts(",".join(hosts), "--hosts", os.getcwd()) if hosts else ()
    return [] if all(is_this_host(host.name) for host in named) else hosts


def suite_options(call: Invocation) -> list[str]:
    flags = flags_of(call.command)
    if call.suite != "vectordb":
        call.require("model")
        call.require("num_processes" if flags["num_processes"].becomes else "num_accelerators")
    parameters = parameters_of(call)
    options = [f"--sb-edition={edition_of(call)[0]}", *_size(call), *_storage(call)]
    for flag in (flag for flag in flags.values() if flag.becomes):
        for word in call.values.get(flag.key, ()):
            options.append(flag.becomes.format(word))
            key, _, value = options[-1].removeprefix("--sb-param=").partition("=")
            if flag.key != "params" and parameters.get(key, value) != value:
                raise InputError(f"{flag.name} contradicts --params {key}. Leave one out.")
    if call.command.endswith(" run"):
        options.append(f"--sb-runs={call.get('loops') or 1}")
    if colour := call.get("color"):
        if colour not in _COLOURS:
            raise unknown("choice", colour, _COLOURS, "--color")
        options.append(f"--color={_COLOURS[colour]}")
    if hosts := hosts_of(call):
        options.append(f"--sb-hosts={','.join(hosts)}")
    elif operator_host_file(os.environ):  # Left out, it would mean the MPIJob's workers.
        options.append("--sb-hosts=localhost")
    return [*options, *_launcher(call)]


def _launcher(call: Invocation) -> list[str]:
    if call.get("exec_type") not in (None, "mpi"):
        raise InputError("--exec-type can only be mpi: ranks always run under MPI. Leave it out.")
    program, extra = call.get("mpi_bin"), call.values.get("mpi_params", ())
    if program is None and not extra:
        return []
    name = program or "mpirun"
    if name == "mpiexec":
        name = kind_of_mpiexec()
    elif name == "mpirun":
        name = "openmpi"
    elif name not in LAUNCHERS:
        raise unknown("launcher", name, ["mpirun", "mpiexec", *LAUNCHERS], "--mpi-bin")
    return [f"--sb-launcher={' '.join([name, *extra])}"]


def _size(call: Invocation) -> list[str]:
    scale = scale_of(call)
    divisions = [name for name in ("closed", "open") if name in call.values]
    if len(divisions) + (call.mode == "whatif") > 1:
        raise InputError("closed, open and whatif exclude each other. Choose one.")
    if divisions and scale < 1:
        instead = "Write whatif" if call.mode else "Write --scale"
        raise InputError(
            f"{divisions[0]} runs at full size, not at --scale {plain(scale)}. "
            f"{instead} in place of {'' if call.mode else '--'}{divisions[0]} for a trial."
        )
    # The rules are about the run. A datagen's ranks are not accelerators.
    if "allow_invalid_params" in call.values or call.command.endswith("datagen"):
        divisions = []
    return [f"--sb-scale={call.get('scale') or 1}", *(f"--sb-division={d}" for d in divisions)]


def _storage(call: Invocation) -> list[str]:
    key = _STORAGE_FLAGS[call.suite]
    name = flags_of(call.command)[key].name
    if "file" in call.values and "object" in call.values:
        raise InputError("file and object exclude each other. Choose one.")
    does_io = call.command.endswith(("run", "datagen"))
    if not (location := call.require(key) if does_io else call.get(key)):
        return []
    refuse_credentials(location, name)
    if in_bucket := is_object_store(location):
        normalise_location(location)  # Before the command is shown: any query may be a secret.
    if "object" in call.values and not in_bucket:
        raise InputError(f"--object needs s3://, gs:// or az:// in {name}, not {location}.")
    if "file" in call.values and in_bucket:
        raise InputError(f"--file needs a folder in {name}. For {location}, use --object.")
    own_folder = ["--sb-param=dataset.data_folder=."] if _ends_in_model(call) else []
    return [f"--sb-storage={location}", *own_folder]


def _ends_in_model(call: Invocation) -> bool:
    last = os.path.basename((call.get("data_dir") or "").rstrip("/"))
    return last == call.get("model") and "dataset.data_folder" not in parameters_of(call)
