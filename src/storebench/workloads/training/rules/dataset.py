"""Rules on the dataset: its size, its layout and where it came from."""

from collections.abc import Sequence

from storebench.results.machines import without_memory_limits
from storebench.results.records import Host
from storebench.results.run import Run
from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.results.scoring.measures import known
from storebench.rules.clients import caching_hosts, doubt_of_limits, doubt_of_storage, source_of
from storebench.rules.rule import (
    Finding,
    checked,
    failed,
    passed,
    rule,
    tolerated,
    unchecked,
    warned,
)
from storebench.storage.cache import IN_MEMORY
from storebench.units import count_of
from storebench.workloads.training.fetching import saturation
from storebench.workloads.training.plan import (
    FILES_KEY,
    SIZED_BOUND_KEY,
    SIZED_FILES_KEY,
    SUBFOLDERS_KEY,
)
from storebench.workloads.training.rules.limits import limits_of
from storebench.workloads.training.series import DATAGEN, runs_in
from storebench.workloads.training.sizing import Minimum, memory_arguments, minimum_dataset

_SIZING_KEYS = ("reader.batch_size", "dataset.num_samples_per_file", "dataset.record_length_bytes")


def _files(run: Run) -> int | None:
    """The files that a run used, or else those that it asked for."""
    files = run.fact("files") or run.spec.parameters.get(FILES_KEY)
    return None if files is None else int(files)


@rule("dataset-size", {"2.0": "6.6, 7", "3.0": "3.1.2"}, before_io=True, essential=True)
def dataset_size(attempt: Attempt) -> Finding:
    """The dataset is at least 5 times the clients' measured memory, and has at least 500 steps an
    epoch."""
    run, spec = attempt.lead, attempt.spec
    if spec.scale < 1:
        return unchecked("a scaled-down dataset is not held to the minimum")
    files, memory = _files(run), known(host.memory_bytes for host in run.hosts)
    sizes = known(spec.parameters.get(key) for key in _SIZING_KEYS)
    if files is None or not sizes or not memory:
        return unchecked("the records lack the dataset's size or the hosts' memory")
    batch, samples_per_file, record_bytes = sizes
    size_bytes, present = run.fact("dataset_bytes"), run.fact("dataset_files")
    if run.fact("origin") in ("user", "official") and size_bytes:
        # Files that storebench did not make need not be of the size that the model names.
        samples_per_file = run.fact("samples_per_file")
        record_bytes = size_bytes / (present * samples_per_file)

    def minimum_for(hosts: Sequence[Host]) -> Minimum:
        return minimum_dataset(
            edition=spec.edition,
            ranks=spec.ranks,
            batch=int(batch),
            samples_per_file=int(samples_per_file),
            record_bytes=float(record_bytes),
            # Hosts that were measured are held to that, whatever was declared.
            **memory_arguments(hosts, {} if source_of(hosts) == "measured" else spec.parameters),
        )

    minimum = minimum_for(without_memory_limits(run.hosts))
    message = f"{count_of(files, 'file')}; the minimum is {minimum.files}, for {minimum.reason}"
    advice = f"Leave out {FILES_KEY}, or set it to {minimum.files} or more."
    # The early builds of mlpstorage 3.0 rounded the minimum down.
    if int(max(minimum.files_by_memory, minimum.files_by_steps)) <= files < minimum.files:
        return tolerated(message, advice)
    limits_count = not (spec.division or doubt_of_storage(run.storage))
    if limits_count and minimum_for(run.hosts).files <= files < minimum.files:
        doubt = doubt_of_limits(attempt)
        return warned(
            f"{message}; it is sized for the memory limit{f', but {doubt}' if doubt else ''}",
            "The rules count the machines' memory. For a rated result, use --sb-division.",
            "TRIAL",
        )
    return checked(files >= minimum.files, message, advice)


@rule(
    "sizing-recorded",
    {"3.0": "3.1.1, 3.3.1"},
    before_io=True,
    reason="Each storebench run records its own sizing, so no separate step is needed.",
)
def sizing_recorded(attempt: Attempt) -> Finding:
    """The sizing of the dataset is on record, with its inputs and outputs."""
    parameters = attempt.spec.parameters
    files, bound = parameters.get(SIZED_FILES_KEY), parameters.get(SIZED_BOUND_KEY)
    if files is None or bound is None:
        return unchecked("no sizing is on record")
    return passed(f"{count_of(files, 'file')} at full size, for {bound}")


@rule("file-count", {"2.0": "7", "3.0": "3.2.1, 3.3.1"}, before_io=True)
def file_count(attempt: Attempt) -> Finding:
    """A run uses no more files than were generated, and no fewer than its sizing asked for. In
    edition 3.0, fewer is only a warning if the dataset still meets `dataset-size`."""
    run, spec = attempt.lead, attempt.spec
    used = _files(run)
    if used is None:
        return unchecked("the number of files is not on record")
    sized = spec.parameters.get(SIZED_FILES_KEY) if spec.scale >= 1 else None
    # A search sizes one dataset for its largest count, and may use less of it for a smaller one.
    is_short = sized is not None and used < sized and run.fact("search") is None
    is_short = is_short and not _is_for_limits(attempt)
    shortfall = (
        f"{count_of(used, 'file')}, where {sized} were sized",
        f"Leave out {FILES_KEY}, or set it to {sized} or more.",
    )
    if is_short and not _may_be_short(attempt):
        return failed(*shortfall)
    generated = next(map(_files, runs_in(attempt, DATAGEN)), None)
    present = run.fact("dataset_files") or generated
    message = f"{used} of the dataset's {count_of(present or 0, 'file')} used"
    if present is not None and used > present:
        return failed(message, "Generate the dataset again.")
    if is_short:
        return tolerated(*shortfall)
    if attempt.planned:
        return passed(f"{count_of(used, 'file')} to use")
    if present is None:
        return unchecked("the number of generated files is not on record")
    return passed(message)


def _is_for_limits(attempt: Attempt) -> bool:
    size = dataset_size.check(attempt)
    return size is not None and size.allows == "TRIAL"


def _may_be_short(attempt: Attempt) -> bool:
    """Whether the run may use fewer files than were sized. Declared memory can raise that count."""
    size = dataset_size.check(attempt)
    is_enough = size is not None and size.outcome in ("pass", "warn")
    return is_enough and limits_of(attempt.spec.edition).tolerates_less_than_sized


@rule("subfolders", {"2.0": "7", "3.0": "3.3.1"})
def subfolders(attempt: Attempt) -> Finding:
    """The dataset really has the number of subfolders that `dataset.num_subfolders_train` gives."""
    real, configured = attempt.lead.fact("subfolders"), attempt.spec.parameters.get(SUBFOLDERS_KEY)
    if real is None or configured is None:
        return unchecked("the dataset's subfolders are not on record")
    # 0 and 1 both mean that the files lie in one folder.
    if max(int(configured), 1) != max(real, 1):
        return failed(
            f"{configured} configured, but the dataset has {real}", f"Set {SUBFOLDERS_KEY}={real}."
        )
    return passed(f"{count_of(real, 'subfolder')}, as configured")


@rule(
    "generated-once",
    {"2.0": "3, 6.5, 7", "3.0": "2.1.13"},
    before_io=True,
    reason="A result without that record can still be CLOSED, but `storebench validate` asks for"
    " it. Your own dataset is at best OPEN.",
)
def generated_once(attempt: Attempt) -> Finding:
    """The dataset was generated beforehand, on stable storage, and that run is on record."""
    storage = attempt.lead.storage
    if storage and storage.filesystem in IN_MEMORY:
        return failed(
            f"{storage.filesystem} is memory, not stable storage",
            "Give --sb-storage= real storage.",
        )
    if attempt.planned:
        return passed("the storage is not a file system in memory")
    generations = runs_in(attempt, DATAGEN)
    if not generations and attempt.lead.fact("origin") == "user":
        advice = "CLOSED needs a generated dataset. Use --sb-division=open for your own."
        return failed("the dataset is the user's own, not a generated one", advice, "OPEN")
    if not generations and attempt.lead.fact("origin") == "official":
        return unchecked("the official tool made this dataset, so its generation is not on record")
    if not generations:
        return unchecked(
            "the run that generated the dataset is not among these results",
            "Give its results folder to `storebench report` too.",
        )
    if generations[0].failed:
        return failed("the generation did not finish", "Run -k datagen again; it resumes.")
    return passed(f"generated by run {generations[0].stamp}")


@rule("cache-hides-waste", is_evidence=True)
def cache_hides_waste(attempt: Attempt) -> Finding | None:
    """Warns if random reads fetched over a quarter of a dataset that fits in memory. Read-ahead
    then serves later samples, so the read amplification looks lower than on a large dataset."""
    epochs = [epoch for run in runs_in(attempt, MEASURED) for epoch in run.windows("epoch")]
    if not (why := saturation(attempt.lead, caching_hosts(attempt), epochs)):
        return None
    return warned(why, "Lower train.total_training_steps, or use a larger dataset.")
