"""Every flag, and what becomes of it: it takes effect, is unneeded, or is refused."""

import os
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

_CHECKPOINTING = ("checkpointing run", "checkpointing datasize", "checkpointing configview")
_TRAIN = ("training run", "training configview")
_SIZED = (*_TRAIN, "training datasize")
_TRAINING = (*_SIZED, "training datagen")
_DLIO = (*_CHECKPOINTING, *_TRAINING)
_SEARCH = ("vectordb run",)
_VECTORDB = ("vectordb datasize", "vectordb datagen", *_SEARCH)
_SUITES = (*_DLIO, *_VECTORDB)
_ALL = (*_SUITES, "reports reportgen")

_MPI = "storebench gives each launcher what it needs; add anything else with --mpi-params"
_SAMPLING = "storebench samples the hosts at its own pace"
_NO_SERVER = "storebench starts the engine itself, and connects to no Milvus server"
_NO_NAME = "the index lies in --storage-root, with its exact neighbours"
_OWN_RANKS = "the ranks meet and report through MPI"
_LOGGING = "the output is plain text at one level, and each run's folder holds its records"


class Flag(Struct, frozen=True):
    spellings: str
    metavar: str
    """Empty for a switch. One that ends in ... takes several words."""
    text: str
    """What it does, or the reason why it does nothing."""
    commands: tuple[str, ...] = _SUITES
    fate: Literal["effect", "unneeded", "refused"] = "effect"
    becomes: str = ""
    """The pytest argument, with {} for the value, where that is all there is to it."""
    variables: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.spellings.split()[0]

    @property
    def key(self) -> str:
        return self.name.removeprefix("--").replace("-", "_")

    @property
    def long_names(self) -> list[str]:
        """As a config file spells them."""
        return [n[2:].replace("-", "_").lower() for n in self.spellings.split() if n[:2] == "--"]

    @property
    def from_environment(self) -> str | None:
        return next(filter(None, map(os.environ.get, self.variables)), None)

    @property
    def parameter(self) -> str:
        """The one that it sets, if any."""
        option, _, rest = self.becomes.partition("=")
        return rest.partition("=")[0] if option == "--sb-param" and "=" in rest else ""


def _sets(
    spellings: str, metavar: str, text: str, name: str, commands: tuple[str, ...] = _VECTORDB
) -> Flag:
    return Flag(spellings, metavar, text, commands, becomes=f"--sb-param=vector.{name}={{}}")


def _idle(spellings: str, metavar: str, reason: str, commands: tuple[str, ...] = _ALL) -> Flag:
    return Flag(spellings, metavar, reason, commands, "unneeded")


# fmt: off
# The first row that lists a command decides what a flag does there.
FLAGS = (
    Flag("--model -m", "NAME", "the model, as a preset's name or a YAML file", _DLIO,
         becomes="--sb-model={}"),
    Flag("--accelerator-type -g -at", "NAME",
         "the accelerator: a100, h100, b200, mi355 or a YAML file", _DLIO,
         becomes="--sb-accelerator={}"),
    Flag("--num-accelerators -na", "N", "the number of ranks on all hosts together", _TRAIN,
         becomes="--sb-ranks={}"),
    Flag("--max-accelerators -ma", "N", "the most ranks that the dataset must serve",
         ("training datasize",)),
    Flag("--num-processes -np", "N", "the number of ranks on all hosts together",
         (*_CHECKPOINTING, "training datagen"), becomes="--sb-ranks={}"),
    Flag("--client-host-memory-in-gb -cm", "GIB",
         "one host's memory, which sizes the dataset unless more is measured",
         _TRAINING, becomes="--sb-param=client.memory_gib={}"),
    _idle("--client-host-memory-in-gb -cm", "GIB",
          "each host's memory is measured, and so is whether the reads were cold", _CHECKPOINTING),
    Flag("--num-client-hosts -nc", "N", "the number of hosts that the dataset is sized for",
         _TRAINING, becomes="--sb-param=client.hosts={}"),
    _idle("--num-client-hosts -nc", "N", "the hosts that run are counted", _CHECKPOINTING),
    Flag("--hosts -s", "HOST...",
         "HOST or HOST:SLOTS, separated by spaces or commas; slots must add up to the ranks "
         "(default: the job's hosts, or this one)"),
    Flag("--data-dir -dd", "WHERE", "the dataset goes here, under the model's name", _TRAINING,
         variables=("MLPSTORAGE_DATA_DIR", "MLPERF_DATA_DIR")),
    Flag("--checkpoint-folder -cf", "WHERE", "checkpoints go here, under the model's name",
         _CHECKPOINTING, variables=("MLPSTORAGE_CHECKPOINT_FOLDER",)),
    _idle("--checkpoint-folder -cf", "WHERE",
          "training saves its checkpoints in --data-dir, under .storebench-checkpoints", _TRAINING),
    Flag("--num-checkpoints-write -ncw", "N",
         "how many checkpoints to write; 0 skips the phase (default: 10)", _CHECKPOINTING,
         becomes="--sb-param=checkpoint.num_checkpoints_write={}"),
    Flag("--num-checkpoints-read -ncr", "N",
         "how many checkpoints to read; 0 skips the phase (default: 10)", _CHECKPOINTING,
         becomes="--sb-param=checkpoint.num_checkpoints_read={}"),
    Flag("--checkpoint-subset", "", "run part of the job's ranks", _CHECKPOINTING,
         becomes="--sb-param=checkpoint.mode=subset"),
    Flag("--params --param -p", "KEY=VALUE...", "workload parameters; can be repeated",
         becomes="--sb-param={}"),
    Flag("--results-dir -rd", "FOLDER", "the results folder (default: ./storebench-results)", _ALL,
         becomes="--sb-results={}", variables=("MLPSTORAGE_RESULTS_DIR", "MLPERF_RESULTS_DIR")),
    Flag("--output-dir", "FOLDER", "where the report is saved (default: the results folder)",
         ("reports reportgen",)),
    Flag("--systemname -sn", "NAME", "the system's name in reports", becomes="--sb-system={}",
         variables=("MLPSTORAGE_SYSTEMNAME", "MLPERF_SYSTEMNAME")),
    _idle("--systemname -sn", "NAME", "every system in the folder is reported"),
    Flag("--closed", "", "refuse what would break a CLOSED rule; fail on a worse verdict"),
    Flag("--open", "", "refuse what would break an OPEN rule; fail on a worse verdict"),
    Flag("--allow-invalid-params -aip", "", "lift --closed or --open; the verdict is still given"),
    Flag("--scale", "FRACTION", "run a trial at this fraction of full size, such as 0.001"),
    Flag("--edition", "2.0|3.0", "the rules' edition (default: 2.0, unless the command needs 3.0)"),
    Flag("--file", "", "the storage is a folder"),
    Flag("--object", "", "the storage is an s3://, gs:// or az:// location"),
    *(_idle(name, "", "the records say how each run was made")
      for name in ("--file", "--object", "--closed", "--open", "--allow-invalid-params -aip")),
    Flag("--o-direct", "", "bypass the page cache", becomes="--sb-direct"),
    Flag("--loops", "N", "repeat the run (default: 1)",
         ("checkpointing run", "training run", *_SEARCH)),
    _idle("--loops", "N", "only a run is repeated"),
    Flag("--encoding", "NAME",
         "the encoding of your text files that are not Unicode (default: Windows-1252)", _ALL,
         becomes="--sb-encoding={}"),
    Flag("--config-file -c", "YAML", "a file of flags, which overrides the command line", _ALL),
    Flag("--what-if --dry-run", "", "say what would run, and run nothing", _ALL),
    Flag("--mpi-bin", "PROGRAM",
         "the launcher: mpirun (Open MPI), mpiexec, or any other that storebench knows "
         "(default: the embedded MPI)"),
    Flag("--mpi-params", "TEXT", "more arguments for --mpi-bin, which then defaults to mpirun"),
    Flag("--exec-type -et", "mpi", "ranks run under MPI; docker is refused"),
    Flag("--verbose", "", "name each phase as it runs", becomes="--verbose"),
    Flag("--debug", "", "show whole tracebacks", becomes="--tb=long"),
    Flag("--quiet", "", "print less", becomes="--quiet"),
    Flag("--color", "auto|always|never", "whether pytest's lines have colour"),
    *(_idle(name, "", _LOGGING) for name in ("--verbose", "--debug", "--quiet")),
    _idle("--color", "WHEN", _LOGGING),
    _idle("--stream-log-level", "LEVEL", _LOGGING),
    _idle("--oversubscribe", "", "Open MPI is always allowed more ranks than cores"),
    _idle("--allow-run-as-root", "", _MPI),
    _idle("--mpi-btl", "NAME", _MPI),
    _idle("--dlio-bin-path -dp", "PATH", "storebench does the I/O itself, without DLIO"),
    _idle("--drop-caches-timeout-seconds", "S", "storebench evicts only its own files"),
    _idle("--skip-validation", "", "only what would make the run fail is checked beforehand"),
    Flag("--skip-fs-separation-gate", "",
         "only a 3.0 division asks for two file systems; --allow-invalid-params runs without it",
         fate="unneeded"),
    Flag("--verify-lockfile", "FILE", "storebench checks no packages, so pin them with pip", _ALL,
         fate="refused"),
    _idle("--timeseries-interval", "S", _SAMPLING),
    _idle("--max-timeseries-samples", "N", _SAMPLING),
    _idle("--skip-timeseries", "", "the hosts are always sampled, as evidence for the result"),
)

# Only vectordb knows these, since --host and --config are short for other flags elsewhere.
VECTORDB_FLAGS = (
    Flag("--storage-root --data-dir -dd", "WHERE", "the folder or bucket for the index",
         _VECTORDB, variables=("MLPSTORAGE_DATA_DIR", "MLPERF_DATA_DIR")),
    Flag("--config", "NAME",
         "an official config's name, a preset, or a file whose dataset and index keys act as flags",
         _VECTORDB, becomes="--sb-model={}"),
    _sets("--vdb-engine", "NAME", "the engine: graph (the default), lancedb or pgvector", "engine"),
    Flag("--vdb-index --index-type", "NAME",
         "chooses the engine: DISKANN is graph, IVF_PQ lancedb, and HNSW pgvector", _VECTORDB),
    _sets("--num-vectors", "N", "the number of vectors, which --scale does not shrink", "count"),
    _sets("--dimension --vector-dim", "N", "the dimensions of each vector", "dimensions"),
    _sets("--num-shards", "N", "the number of parts that the index is split into", "shards"),
    _sets("--metric-type", "COSINE|L2", "the distance between vectors is cosine or L2", "distance"),
    _sets("--max-degree", "N", "the most neighbours that a node of the graph has", "degree"),
    Flag("--M", "N", "as --max-degree, but pgvector's degree is twice this number", _VECTORDB),
    _sets("--search-list-size --ef-construction", "N",
          "how many candidates the build keeps while it looks for neighbours", "build_list"),
    _sets("--num-query-vectors", "N", "how many queries datagen finds the exact neighbours of",
          "recall_queries"),
    _idle("--seed", "N", "the queries follow from the seed that datagen was given", _SEARCH),
    _sets("--seed", "N", "the random seed of the vectors and the queries", "seed"),
    Flag("--vector-dtype", "FLOAT_VECTOR", "vectors are float32", _VECTORDB),
    _sets("--search-ef", "N", "how many candidates a search keeps", "search_list", _SEARCH),
    Flag("--num-query-processes", "N",
         "multiplied by --npernode and the hosts, this gives the ranks, or pgvector's clients "
         "(default: 1)", _SEARCH),
    Flag("--npernode --num-processes-per-client", "N", "ranks on each host (default: 1)",
         _VECTORDB),
    Flag("--runtime", "SECONDS",
         "the length of the whole search, which is divided among vector.repeats timed blocks "
         "(default: 150 at full size, the least that CLOSED takes)", _SEARCH),
    Flag("--queries", "N", "the queries of the whole search, in place of --runtime", _SEARCH),
    Flag("--search-limit", "10", "a query asks for ten neighbours", _SEARCH),
    Flag("--recall-k", "10", "recall is that of ten neighbours", _SEARCH),
    Flag("--benchmark-mode --mode", "timed|query_count",
         "--runtime or --queries ends a run, and sweeps are pytest's --sb-sweep", _SEARCH),
    *(_idle(*flag, _VECTORDB) for flag in (
        ("--host -s", "HOST", _NO_SERVER),
        ("--port -p", "PORT", _NO_SERVER),
        ("--milvus-uri", "URI", _NO_SERVER),
        ("--collection", "NAME", _NO_NAME),
        ("--gt-collection", "NAME", _NO_NAME),
        ("--storage-type", "TYPE", "--storage-root says what the storage is"),
        ("--distribution", "NAME", "vectors are always clustered, so that recall has a meaning"),
        ("--batch-size", "N", "each query is sent and timed alone, and a build sizes its batches"),
        ("--chunk-size", "N", "a build sizes its own batches"),
        ("--force", "", "datagen always replaces the index that it made before"),
        ("--compact", "", "a build leaves nothing to compact"),
        ("--inline-pq", "N", "no engine here builds an AISAQ index"),
        ("--monitor-interval", "S", _LOGGING),
        ("--report-count", "N", _LOGGING),
        ("--distributed", "", "--hosts alone starts ranks on other hosts"),
        ("--mpi-impl", "NAME", "--mpi-bin chooses the launcher"),
        ("--coordination", "HOW", _OWN_RANKS),
        ("--rank-output-dir", "FOLDER", _OWN_RANKS),
        ("--ready-timeout", "S", "STOREBENCH_TIMEOUT limits every wait"),
    )),
)
# fmt: on


def flags_of(command: str) -> dict[str, Flag]:
    """Every flag by its key. Those of other commands are refused."""
    table = (*VECTORDB_FLAGS, *FLAGS) if command in _VECTORDB else FLAGS
    own = [flag for flag in table if command in flag.commands]
    chosen: dict[str, Flag] = {}
    taken: set[str] = set()
    for flag in (*own, *map(_refused, table)):
        if flag.name not in taken:
            free = [name for name in flag.spellings.split() if name not in taken]
            chosen[flag.key] = replace(flag, spellings=" ".join(free))
            taken.update(free)
    return chosen


def _refused(flag: Flag) -> Flag:
    reason = f"it belongs to {', '.join(flag.commands)}"
    return Flag(flag.spellings, flag.metavar, reason, fate="refused")
