"""The public API: what is listed here keeps working in every later release.

Add to it sparingly. The reference and the compatibility tests both read it.
"""

import inspect
from pkgutil import resolve_name

SECTIONS: dict[str, dict[str, str]] = {
    "Running on the ranks": {
        "storebench:Ranks": "run together report settings spec facts advise searches",
        "storebench:Rank": "index count storage timed share add record_latency think barrier",
        "storebench:Outcome": (
            "returned duration_s durations_s operations read_bytes written_bytes counted_by total"
        ),
        "storebench:Spec": (
            "workload model name ranks scale storage direct parameters overrides settings"
        ),
        "storebench:describe_host": "",
        "storebench.results.records:Host": (
            "memory_bytes memory_limit_bytes cpu_count cpu_quota_cores"
        ),
    },
    "Reading and writing": {
        "storebench:Storage": (
            "location keeps_data at write read write_payload read_payload open_payloads warm_up "
            "open create evict size exists list remove rename s3_access"
        ),
        "storebench.storage.standard_files:ReadableFile": "size_bytes read",
        "storebench.storage.standard_files:WritableFile": "write sync seekable",
        "storebench:PayloadFiles": "read",
        "storebench:S3Access": (
            "bucket_url region access_key secret_key session_token ca_bundle timeout_s"
        ),
        "storebench:Folders": "new find of",
        "storebench:Folder": "id name facts seeds",
    },
    "Datasets and checkpoints": {
        "storebench:Datasets": "spec of generate existing new",
        "storebench:Dataset": "id folder size_bytes shape",
        "storebench.workloads.datasets.dataset:Shape": "files samples_per_file",
        "storebench:DatasetReader": "read_file evict",
        "storebench:Trainer": "train",
        "storebench:Checkpoints": "spec of new_set last_set",
        "storebench:CheckpointSet": "id folder count",
        "storebench:write_checkpoints": "",
        "storebench:read_checkpoints": "",
        "storebench:checkpoint_files": "",
    },
    "Defining a workload": {
        "storebench:define_workload": "",
        "storebench:Role": "DATA SIZE LOAD FILE REPEATS INCIDENTAL",
        "storebench:Phase": (
            "after once ignores optional cached_share open_ended skips needs sample"
        ),
        "storebench:Metric": "label unit better headline phase optional against",
        "storebench:Draft": "request ranks scale spec settings derive record shrink use_direct_io",
        "storebench.workloads.draft:Request": "ranks given",
        "storebench:Plan": "storage_bytes files memory_per_rank_bytes least_s details",
        "storebench:Search": "phase holds curve",
        "storebench:Curve": "labels points",
    },
    "Scores and rules": {
        "storebench:Attempt": "spec metrics runs missing windows latency percentile of",
        "storebench.results.run:JobWindow": (
            "duration_s read_bytes written_bytes operations values latency cache total"
        ),
        "storebench.results.histogram:Percentiles": "count p50_ms p95_ms p99_ms p999_ms max_ms",
        "storebench.results.run:Run": "spec failed windows fact",
        "storebench:Measurement": "value samples remark headline",
        "storebench:rule": "",
        "storebench:Finding": "",
        "storebench:checked": "",
        "storebench:warned": "",
        "storebench:unchecked": "",
    },
    "Errors": {
        "storebench:StorebenchError": "",
        "storebench:InputError": "",
        "storebench:StorageError": "",
        "storebench:RankError": "",
    },
    "Back ends": {
        "storebench.storage:Backend": (
            "location keeps_data alignment_bytes create open size list remove rename prune evict "
            "judge_cache facts abandon_all sweep lock"
        ),
        "storebench.storage:Sink": "write sync close abandon",
        "storebench.storage:Source": "size_bytes read fetch close",
        "storebench.storage:Eviction": "size_bytes resident_bytes",
        "storebench.storage:CacheEvidence": (
            "state reason evicted_bytes resident_bytes device_read_bytes"
        ),
        "storebench.storage:StorageFacts": "kind filesystem free_bytes shares_results_filesystem",
        "storebench.storage:check_name": "",
    },
}
"""The members of each `MODULE:NAME`, under the headings of the reference."""

MEMBERS = {path: text.split() for names in SECTIONS.values() for path, text in names.items()}

PUBLIC_MODULES = ("storebench", "storebench.storage")
"""A class from any other module is only handed out. Its members are promised, but not its name."""

RECORDS = (
    *("Metric", "Phase", "Plan", "Search", "Curve", "Measurement"),
    *("CacheEvidence", "Eviction", "StorageFacts"),
)
"""The classes that programs make by giving their members as arguments."""
CALLED = (*RECORDS, "DatasetReader")

INTERNAL_ARGUMENTS = {
    "define_workload": {"align", "official", "own_folder"},
    "describe_host": {"ranks"},
    "rule": {"sections"},
    "warned": {"allows"},
    "Draft.record": {"source"},
    "Folders.new": {"seeded"},
    "Rank.think": {"since_s"},
    "Rank.timed": {"derive"},
}
"""All other arguments of a promised function or method are promised."""


def is_importable(path: str) -> bool:
    return path.partition(":")[0] in PUBLIC_MODULES


def arguments(path: str) -> list[inspect.Parameter]:
    """The promised arguments of `MODULE:NAME` or `MODULE:CLASS.METHOD`."""
    name = path.partition(":")[2]
    given = inspect.signature(resolve_name(path)).parameters
    internal = given.keys() - MEMBERS[path] if name in RECORDS else INTERNAL_ARGUMENTS.get(name, ())
    kept, has_place = [], True
    for each in given.values():
        if each.name in internal and each.default is not each.empty:
            has_place = False  # The arguments after it can be given only by name.
        elif each.name != "self":
            is_moved = not has_place and each.kind is each.POSITIONAL_OR_KEYWORD
            kept.append(each.replace(kind=each.KEYWORD_ONLY) if is_moved else each)
    return kept
