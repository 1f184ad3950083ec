"""`vectordb`: what its flags mean to the vector suite, where one option cannot say it."""

import math
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from storebench.cli.official.call import Invocation
from storebench.cli.official.flags import flags_of
from storebench.cli.official.options import count_of_flag, host_words, parameters_of, whole_number
from storebench.errors import InputError, unknown
from storebench.inputs.typed import parse_float, positive_option
from storebench.inputs.yaml_file import read_flat_yaml
from storebench.results.listing import RunListing
from storebench.results.spec import Role, Spec
from storebench.storage.backends import normalise_location
from storebench.units import count_of, plain, shown
from storebench.workloads.registry import built_in
from storebench.workloads.vector.engines.choice import ENGINES

SUITE = "vector"
_BY_INDEX = {"DISKANN": "graph", "IVF_PQ": "lancedb", "HNSW": "pgvector"}
"""The engine that builds each."""
CONFIGS = {
    "default": {"config": "1m-1536"},
    "10m": {"config": "10m-1536", "num_shards": "10"},
    "1m_diskann": {"config": "1m-1536", "vdb_index": "DISKANN"},
    "10m_diskann": {"config": "10m-1536", "vdb_index": "DISKANN", "num_shards": "10"},
    "1m_hnsw": {"config": "1m-1536", "vdb_index": "HNSW", "M": "64"},
    "10m_hnsw": {"config": "10m-1536", "vdb_index": "HNSW", "M": "64"},
    "1m_diskann_512dim": {"config": "1m-512", "vdb_index": "DISKANN"},
    "1m_aisaq_512dim": {"config": "1m-512", "vdb_index": "AISAQ"},
}
"""The flags that stand for each official config."""
_CONFIG_SECTIONS = ("dataset", "index")
_CHOICES = {
    "vector_dtype": ("FLOAT_VECTOR",),
    "metric_type": ("COSINE", "L2"),
    "search_limit": ("10",),
    "recall_k": ("10",),
    "benchmark_mode": ("timed", "query_count"),
}


def completed(call: Invocation) -> tuple[Invocation, list[str]]:
    """The call with its flags in the suite's terms, and what the user must be told of that."""
    call = replace(call, values=dict(call.values))
    notes = list(_read_config(call))
    _check_choices(call)
    _choose_engine(call)
    if call.command == "vectordb run":
        notes += [*_follow_datagen(call), *_share_out_the_end(call)]
    notes += [*_choose_preset(call), *_suit_the_engine(call)]
    return call, notes


def load_options(call: Invocation) -> list[str]:
    """Officially each host has --npernode ranks, and each of those has its query processes."""
    processes = max(len(host_words(call)), 1) * count_of_flag(call, "npernode")
    processes *= count_of_flag(call, "num_query_processes")
    if _engine(call) != "pgvector":
        return [f"--sb-ranks={processes}"]
    if processes == 1 or call.command != "vectordb run":
        return ["--sb-ranks=1"]
    if parameters_of(call).get("vector.clients", str(processes)) != str(processes):
        raise InputError(
            "pgvector's query processes are its vector.clients, and --params sets another "
            "number. Leave one out."
        )
    return ["--sb-ranks=1", f"--sb-param=vector.clients={processes}"]


def _engine(call: Invocation) -> str:
    return _settings(call).get("vector.engine", "graph").strip().lower()


def _settings(call: Invocation) -> dict[str, str]:
    """The parameters that the call sets, with a flag or by name."""
    flags = flags_of(call.command)
    by_flag = {flags[key].parameter: words[-1] for key, words in call.values.items()}
    return {key: text for key, text in by_flag.items() if key} | parameters_of(call)


def _read_config(call: Invocation) -> Iterator[str]:
    if (name := call.get("config")) is None:
        return
    if (path := Path(name).expanduser()).is_file():
        yield from _read_config_file(call, path)
        return
    presets = built_in(SUITE).presets
    if found := CONFIGS.get(name.lower().removesuffix(".yaml")):
        del call.values["config"]
        for key, text in found.items():
            call.values.setdefault(key, [text])
    elif path.suffix or path.name != name:
        raise InputError(f"--config: There is no file {path}. Give a file, or a name like default.")
    elif preset := presets.named(name):
        call.values["config"] = [preset]
    else:
        raise unknown("config", name, [*CONFIGS, *presets.names], "--config")


def _read_config_file(call: Invocation, path: Path) -> Iterator[str]:
    """Its keys are named like the flags, which win over it."""
    flags = flags_of(call.command).values()
    keys = {name: flag.key for flag in flags if flag.fate == "effect" for name in flag.long_names}
    entries, idle = read_flat_yaml(path), []
    if not any(key.partition(".")[0] in _CONFIG_SECTIONS for key in entries):
        raise InputError(f"{path} has no dataset or index section. Give a vectordb config.")
    del call.values["config"]
    for key, entry in entries.items():
        flag = keys.get(key.rpartition(".")[2].lower())
        if flag and entry.text and key.partition(".")[0] in _CONFIG_SECTIONS:
            call.values.setdefault(flag, [entry.text])
        elif entry.value is not None:
            idle.append(key)
    if idle:
        yield f"these keys of {path} have no effect: {', '.join(idle)}."


def _check_choices(call: Invocation) -> None:
    for key, choices in _CHOICES.items():
        if (text := call.get(key)) is not None and text.lower() not in map(str.lower, choices):
            flag = flags_of(call.command)[key]
            raise InputError(
                f"{flag.name} cannot be {text}: {flag.text}. Use {' or '.join(choices)}."
            )


def _choose_engine(call: Invocation) -> None:
    offered = ", ".join(f"{engine} ({index})" for index, engine in _BY_INDEX.items())
    if _engine(call) not in _BY_INDEX.values():
        raise InputError(
            f"storebench does not run {_engine(call)}. Give --vdb-engine one of {offered}."
        )
    if (index := call.get("vdb_index")) is None:
        return
    if (engine := _BY_INDEX.get(index.upper())) is None:
        raise InputError(f"No engine here builds the index {index}. They are {offered}.")
    if "vector.engine" in _settings(call) and _engine(call) != engine:
        raise InputError(f"{_engine(call)} builds no {index} index. The engines are {offered}.")
    call.values["vdb_engine"] = [engine]


def _choose_preset(call: Invocation) -> Iterator[str]:
    """Sizes that are a preset's must not be judged as a change to the default one."""
    if "config" in call.values:
        return
    workload, given = built_in(SUITE), _settings(call)
    sizes = {
        key: whole_number(given.get(key, str(workload.defaults[key])), key)
        for key in ("vector.count", "vector.dimensions")
    }
    for name in workload.presets.names[1:]:
        entries = workload.presets.find(name).layer.entries
        if all(entries[key].value == size for key, size in sizes.items()):
            call.values["config"] = [name]
            yield f"these sizes are those of the preset {name}, which sets the rest."


def _suit_the_engine(call: Invocation) -> Iterator[str]:
    engine = _engine(call)
    if "M" in call.values:
        # The lowest layer of HNSW, which holds every vector, has twice M links.
        degree = count_of_flag(call, "M") * (2 if engine == "pgvector" else 1)
        if call.values.setdefault("max_degree", [str(degree)]) != [str(degree)]:
            yield "--M is not needed: --max-degree sets the same."
    if engine == "graph":
        yield "the graph engine makes the I/O of a DISKANN index, and has no recall."
    for flag in map(flags_of(call.command).__getitem__, list(call.values)):
        name = flag.parameter.partition(".")[2]
        takers = [each for each, traits in ENGINES.items() if name in traits.own_settings]
        if takers and engine not in takers:
            del call.values[flag.key]
            yield f"{flag.name} is not needed: it has a meaning only for {' and '.join(takers)}."


def _follow_datagen(call: Invocation) -> Iterator[str]:
    """Milvus knows what a collection holds, so an official run does not repeat it.

    The suite still compares these settings with those that the storage's manifest records.
    """
    if (built := _newest_build(call)) is None:
        yield (
            "the results folder holds no datagen of this index. If there was one, give its "
            "--results-dir, or repeat its flags."
        )
        return
    given, shaping = _settings(call), built.with_roles(Role.DATA, Role.SIZE)
    taken = [
        f"{key}={'null' if value is None else shown(value)}"
        for key, value in built.overrides.items()
        if key not in given and (key in shaping or key in ("vector.file", "vector.query_file"))
    ]
    if built.parameters["vector.file"] and "vector.count" not in (*given, *built.overrides):
        taken.append(f"vector.count={built.parameters['vector.count']}")  # A scale would cut it.
    call.values["params"] = [*taken, *call.values.get("params", ())]
    if "config" not in call.values:
        call.values["config"] = [built.model]
        taken.insert(0, built.model)
    # A division is asked for at full size, and must not turn into a trial.
    if built.scale < 1 and not {"scale", "closed", "open"} & call.values.keys():
        call.values["scale"] = [shown(built.scale)]
        taken.append(f"a trial at scale {shown(built.scale)}")
    if taken:
        yield f"as in the last datagen: {', '.join(taken)}."


def _newest_build(call: Invocation) -> Spec | None:
    """Each engine and preset keeps its own index, so those that the call names must match."""
    location = normalise_location(call.require("storage_root"))
    listing = RunListing(Path(call.get("results_dir") or "storebench-results").expanduser())
    engine = _engine(call) if "vector.engine" in _settings(call) else None
    for entry in reversed(listing.under(SUITE)):
        for run in listing.runs([entry.path]):
            is_build = any(p.name == "build" and p.status == "passed" for p in run.phases)
            fits = engine in (None, run.spec.parameters.get("vector.engine"))
            fits &= call.get("config") in (None, run.spec.model)
            if is_build and fits and run.spec.storage == location:
                return run.spec
    return None


def _share_out_the_end(call: Invocation) -> Iterator[str]:
    """The flags give the length of a whole run, and the suite's parameters that of one block."""
    given = parameters_of(call)
    ends = [key for key in ("runtime", "queries") if key in call.values]
    if not ends:
        return
    if len(ends) > 1 or {"vector.duration_s", "vector.queries"} & given.keys():
        raise InputError(
            "--runtime, --queries, vector.duration_s and vector.queries each say when a run "
            "ends. Give only one."
        )
    default, usual_s = (built_in(SUITE).defaults[f"vector.{k}"] for k in ("repeats", "duration_s"))
    blocks = whole_number(given.get("vector.repeats", str(default)), "vector.repeats")
    if ends == ["runtime"]:
        text = call.values["runtime"][-1]
        runtime_s = positive_option(text, "--runtime", parse_float, math.inf, "seconds, above 0")
        each = plain(runtime_s / blocks)
        words, length = [f"vector.duration_s={each}"], f"{each} s"
        if runtime_s / blocks < usual_s and "closed" in call.values:
            length += f", and CLOSED needs --runtime {plain(usual_s * blocks)} or more"
    else:
        queries = count_of_flag(call, "queries")
        if queries % blocks:
            if "vector.repeats" in given:
                raise InputError(f"--queries must be a multiple of vector.repeats, {blocks}.")
            blocks = 1
        words, length = [f"vector.queries={queries // blocks}"], f"{queries // blocks} queries"
    words += [f"vector.repeats={blocks}"] * ("vector.repeats" not in given)
    call.values["params"] = [*call.values.get("params", ()), *words]
    yield f"--{ends[0]} is timed as {count_of(blocks, 'block')} of {length}."
