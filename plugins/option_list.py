"""Every option, with the words that `pytest --help` and the manual's reference give it."""

from typing import Literal, NamedTuple


class Option(NamedTuple):
    name: str
    metavar: str
    help: str
    default: str = ""
    """In words. Empty if leaving the option out just turns its feature off."""
    details: str = ""
    """Further sentences in Markdown, which only docs/reference/options.md shows."""
    kind: Literal["text", "switch", "repeated", "optional"] = "text"

    @property
    def flag(self) -> str:
        return f"--sb-{self.name.replace('_', '-')}"

    @property
    def key(self) -> str:
        return f"sb_{self.name}"

    @property
    def variable(self) -> str:
        return f"STOREBENCH_{self.name.upper()}"


_PLACES = (
    Option(
        "storage",
        "WHERE",
        "the storage to measure: a folder or a bucket's URL",
        default="./storebench-data",
        details="A [bucket](../guides/object-storage.md) starts with `s3://`, `gs://` or `az://`. "
        "`null://` does no I/O, and so shows the highest rate that the client itself can reach. "
        "The option takes one place, so a comma is refused unless it is in the name of an existing "
        "folder, or in a URL's path or query. To compare places, use `--sb-sweep=storage=A,B`.",
    ),
    Option(
        "results",
        "FOLDER",
        "the folder for records and reports",
        default="./storebench-results",
        details="Each run adds its own subfolder, so one folder can hold a history. Only the host "
        "of pytest needs it. Keep it on another file system than the storage, so that the record "
        "can still be saved if the storage stalls.",
    ),
)
_CASES = (
    Option(
        "model",
        "LIST",
        "the models to run: presets or YAML files, separated by commas",
        default="one small model",
        details="A model is a set of [parameters](parameters.md), such as `llama3-8b`. Each "
        "combination of a model, an accelerator and a number of ranks is one case.",
    ),
    Option(
        "trace",
        "LIST",
        "the traces to replay: files or folders, separated by commas",
        default="the three included traces",
        details="Only the [replay suite](../suites/replay.md) takes traces. Each entry is one "
        "case, and a folder stands for one trace that has a file for each process.",
    ),
    Option(
        "accelerator",
        "LIST",
        "the accelerators to emulate: names or YAML files, separated by commas",
        default="b200, or h100 in edition 2.0",
        details="No real accelerator is used. The choice gives training its compute time for each "
        "step, and checkpointing the memory that a checkpoint must fit. A training model that has "
        "no figures for the default accelerator runs on one for which it has.",
    ),
    Option(
        "ranks",
        "LIST",
        "how many ranks (processes) do the I/O; each number of a list is a case",
        default="the hosts' slots, or the suite's choice",
        details="In training and checkpointing, each rank stands for one accelerator.",
    ),
)
_HOSTS = (
    Option(
        "hosts",
        "LIST",
        "where ranks run: HOST or HOST:SLOTS, separated by commas, or a host file",
        default="the batch job's hosts, or this host",
        details="Hosts are names or IPv4 addresses, and a slot is a place for one rank. `a:3,b:2` "
        "runs five ranks, and refuses any other `--sb-ranks`. Hosts without slots share the "
        "remaining ranks evenly, and the first of them take any extra ones. If a name is repeated, "
        "as in `a,a,a,b,b`, each mention is one slot. A host file holds the same entries, or lines "
        "such as `a slots=3`, with `#` for comments. Without this option, a Slurm job, PBS job or "
        "MPIJob supplies its hosts and slots, and `--sb-ranks` may choose another count. "
        "`--sb-find-max` splits each count that it tries evenly.",
    ),
    Option(
        "launcher",
        "NAME",
        "what starts the ranks: embedded, hydra, openmpi, srun, pals, or your own command",
        default="embedded",
        details="Arguments may follow a [launcher's name](#launchers), as in "
        "`--sb-launcher='srun --partition=io'`. Your own command must contain `{ranks}`, and may "
        "contain `{hosts}`, which becomes a list such as `a:3,b:2`. It is run without a shell, "
        "and uses the embedded MPI library. It must pass its input to rank 0, and its environment "
        "to every rank. Such commands are tested only for their arguments and for failed starts.",
    ),
)
_SIZE_AND_RULES = (
    Option(
        "scale",
        "FRACTION",
        "the fraction of the full size to run, above 0 and up to 1",
        default="a trial of seconds, or 1 with a division",
        details="A run below full size is a trial. It is scored but not rated, because so little "
        "data may fit in the storage's caches. Each suite's page says what shrinks.",
    ),
    Option(
        "division",
        "closed|open",
        "run at full size, and fail unless the division's rules are met",
        details="A case that is certain to break a [rule](rules.md) is refused before any I/O. "
        "Otherwise the case runs as often as the rules ask, and pytest fails if its "
        "[verdict](../explanation/verdicts.md) is worse than the division.",
    ),
    Option(
        "edition",
        "3.0|2.0",
        "the edition of the MLPerf Storage rules that applies",
        default="3.0",
    ),
)
_WORK = (
    Option(
        "param",
        "KEY=VALUE",
        "set one of the workload's parameters; can be repeated",
        details="The value overrides the model's. [Parameters](parameters.md) lists the keys. A "
        "size may have a unit, as in `4MiB`. `4MB` is refused, because tools disagree on it.",
        kind="repeated",
    ),
    Option(
        "sweep",
        "KEY=V1,V2",
        "run once for each value of KEY, which is a parameter, ranks, direct or storage; "
        "can be repeated",
        details="With several keys, every combination runs. A [sweep](../guides/sweeps.md) cannot "
        "be combined with `--sb-division` or `--sb-find-max`, which need their runs in a row. "
        "Each listed model, accelerator or number of ranks gets a sweep of its own. A grid of "
        "over 10,000 points is refused. A combination that cannot run is left out, with its "
        "cause. A storage is given up if it stops answering, or if ranks stall on it twice in a "
        "row.",
        kind="repeated",
    ),
    Option(
        "resume",
        "",
        "continue a sweep, and skip the runs that it has finished",
        details="Add it to the sweep's own command. The newest sweep with the same settings in the "
        "results folder is continued, and a higher `--sb-runs` adds runs to it. If there is none, "
        "a new sweep starts, so a batch job may always give this option.",
        kind="switch",
    ),
    Option(
        "direct",
        "",
        "bypass the page cache with direct I/O (O_DIRECT), or fail if the storage has none",
        details="Requests must then be whole blocks. A block is the device's sector, and at least "
        "4 KiB. Where no device is known, as on Lustre, NFS, FUSE or an overlay, it is the host's "
        "page, which is 64 KiB on some Arm hosts. The default request sizes fit all of these, and "
        "a size that does not fit is refused before any data is removed. `--sb-plan` checks only "
        "for a multiple of 4 KiB.",
        kind="switch",
    ),
    Option(
        "runs",
        "N",
        "how often to run the measured phases",
        default="1, or what a division needs, or 40 pairs",
        details="Repeats are reported as their mean and spread. A phase that only prepares data, "
        "such as making a dataset, runs once. With `--sb-against`, this is the number of pairs.",
    ),
    Option(
        "find_max",
        "",
        "search for the highest load that meets the suite's target",
        details="Training searches for the most accelerators that the storage keeps busy enough, "
        "up to `--sb-ranks`. Inference and vector search look for the highest request rate that "
        "meets a latency target. A search chooses its own runs, so it takes no `--sb-runs` or "
        "`--sb-division`.",
        kind="switch",
    ),
)
_RECORD = (
    Option(
        "system",
        "NAME",
        "the name that reports give the system under test",
        default="this host's name",
    ),
    Option(
        "label",
        "KEY=VALUE",
        "record a fact of your own, such as firmware=4.2; can be repeated",
        details="Labels are for what storebench cannot see, such as the storage's own settings. "
        "They do not change which runs are compared. A run takes 64 labels, each with up to 64 "
        "characters in its key and 256 in its value. One that looks like a credential is refused.",
        kind="repeated",
    ),
)
_INPUT_AND_FAULTS = (
    Option(
        "encoding",
        "NAME",
        "the encoding of your text files that are not Unicode, such as cp1251",
        default="Windows-1252, with a warning",
        details="UTF-8, UTF-16 and UTF-32 are recognised whatever this option says. Without a byte "
        "order mark, a UTF-16 or UTF-32 file must start with a Latin letter, a digit or "
        "punctuation. A file with bytes that the encoding lacks is refused.",
    ),
    Option(
        "timeout",
        "SECONDS",
        "fail if a rank makes no progress, or the storage does not answer, for this long",
        default="600",
        details="This does not limit the length of a run. Each single request must fit in it, so "
        "raise it if one fsync can take longer.",
    ),
)
_GATE = (
    Option(
        "baseline",
        "RESULTS",
        "fail if a phase is worse than in this folder of earlier results",
        details="The [gate](../guides/gate.md) compares each phase with earlier runs of the same "
        "case. The folder may be the one that `--sb-results` names. A phase that fails the gate "
        "fails its test, also in `--junitxml`, but later phases still run and its record stays "
        "valid. A search is compared on the load that it found, and a trace is matched by its "
        "name and content, wherever it lies.",
    ),
    Option(
        "against",
        "WHERE",
        "compare with this second storage, by running on both in turn",
        details="Each pair of runs has one on either storage, so that a drift in the client's "
        "speed affects both alike. The second storage is the baseline. A regression fails pytest "
        "only if `--sb-gate` is given too, and then shows in `--junitxml` as a test named `gate`. "
        "If you stop the command, the finished pairs are compared. The second storage's runs "
        "never count in a later `--sb-baseline`. The option cannot be combined with a baseline, "
        "a sweep, a search or a division.",
    ),
    Option(
        "gate",
        "FILE",
        "fail by this YAML file's tolerances, floors and ceilings; with no file, fail if a "
        "headline metric is over 10% worse",
        details="Without a file, the gate needs `--sb-baseline` or `--sb-against` to compare with. "
        "In a variable or an ini key, write `true` for a gate without a file. In the file, `10%` "
        "and `0.1` mean the same, and workloads that did not run are skipped. If only a variable "
        "or an ini key asks for the gate, it does not fail a pytest run that selects no phase.",
        kind="optional",
    ),
    Option(
        "allow",
        "LIST",
        "outcomes that do not fail the gate, such as no-baseline, separated by commas",
        details="A first run in CI needs `--sb-allow=no-baseline`, since it has no earlier run.",
    ),
    Option(
        "gate_summary",
        "FILE",
        "append the gate's table to this file, as Markdown",
        details="This suits a CI job's summary page, such as GitHub's `$GITHUB_STEP_SUMMARY`.",
    ),
)
_LOOKING = (
    Option(
        "save_trace",
        "",
        "save each phase's storage calls as a trace in the run's folder",
        details="Recording a [trace](../guides/traces.md) takes time while the clock runs, so "
        "leave it off for figures that you publish.",
        kind="switch",
    ),
    Option(
        "plan",
        "",
        "print the space, files and memory that a run needs, check its rules, and run nothing",
        details="A plan contacts no other host. It assumes that each is like this machine, with no "
        "CPU or memory limit, so the findings that depend on memory may differ from a run's. Only "
        "training takes another figure, in `client.memory_gib`. Give the hosts' limit there if the "
        "dataset will be [sized for it](../guides/clusters.md#cpu-and-memory-limits). The plan "
        "takes that for a whole machine, so it does not foresee that the result will be a trial.",
        kind="switch",
    ),
)

SECTIONS = {
    "Storage and results": _PLACES,
    "Cases": _CASES,
    "Hosts": _HOSTS,
    "Size and rules": _SIZE_AND_RULES,
    "Parameters, repeats and searches": _WORK,
    "Naming a run": _RECORD,
    "Text files and stalls": _INPUT_AND_FAULTS,
    "The regression gate": _GATE,
    "Traces and plans": _LOOKING,
}
