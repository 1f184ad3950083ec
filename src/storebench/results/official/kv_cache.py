"""The records of `mlpstorage kvcache run`: one summary for up to three options."""

import re
from pathlib import Path
from typing import Any

from storebench.results import files
from storebench.results.official.fields import Fields
from storebench.results.official.reading import UnratedRecord, official_metric
from storebench.results.official.records import Count
from storebench.units import count_of

NAME = "kv_cache"
_OPTIONS = ("1", "2", "3")
FIGURES = {
    "tokens_per_s": ("avg_throughput_tokens_per_sec", "output", "tokens/s"),
    "read_gib_per_s": ("read_bandwidth_gbps", "read rate", "GiB/s"),
    "write_gib_per_s": ("write_bandwidth_gbps", "write rate", "GiB/s"),
    "p95_ms": ("p95_latency_ms", "P95", "ms"),
    "storage_tokens_per_s": ("storage_throughput_tokens_per_sec", "storage throughput", "tokens/s"),
}
"""The summary's key after `aggregated_`, the label and the unit. Its `gbps` is GiB/s."""
METRICS = {
    f"option{option}_{name}_official": official_metric(
        f"option {option} {label}",
        unit,
        better="lower" if unit == "ms" else "higher",
        headline=name != "storage_tokens_per_s",
    )
    for option in _OPTIONS
    for name, (_, label, unit) in FIGURES.items()
}
_P95 = "Each P95 is the highest of any rank in any trial. The summary has no count of its samples."
_FLAG = re.compile(r" --([a-z][a-z-]*)(?: (?!--)(\S+))?")
_NO_SETTINGS = ("rank-output-base", "rank-cache-base", "config", "seed-base")


def read(folder: Path, command: str, metadata: Fields, problems: list[str]) -> UnratedRecord:
    path = _summary_path(folder)
    summary = Fields.read(path, problems)
    ranks, trials = (summary.needed(key, Count) for key in ("total_ranks", "trials_per_option"))
    args, options = metadata.part("args"), summary.part("options")
    settings = _settings(metadata)
    for name in sorted(set(options.names()).difference(_OPTIONS))[:1]:
        options.refuse(name[:40], f"the options are {', '.join(_OPTIONS)}")
    is_closed = args.optional("mode", str) == "closed"
    figures: dict[str, float | None] = {}
    doubts: list[str] = []
    for number in _OPTIONS:
        ran = is_closed or number in settings or (folder / f"option_{number}").is_dir()
        if option := options.part(number, is_needed=ran):
            figures |= _figures(number, option, (ranks or 0) * (trials or 0), doubts)
    if summary.needed("partial_failure", bool) and not doubts:
        doubts.append("some ranks left no result")
    read_key = summary.needed if path.name == files.SUMMARY else summary.optional
    if any((read_key("trial_failures", dict[str, Any]) or {}).values()):
        doubts.append("a trial's job ended with an error")
    remarks = {name: _P95 for name in figures if "p95" in name}
    for number, own in settings.items():
        if (model := own.get("model")) not in (None, metadata.optional("model", str)):
            remarks[f"option{number}_tokens_per_s_official"] = f"Option {number} ran {model}."
    return UnratedRecord(
        ranks=ranks or args.optional("num_processes", Count),
        hosts=summary.needed("host_count", Count) or args.optional("num_client_hosts", Count),
        storage=args.optional("cache_dir", str),
        parameters={
            f"option{number}.{key}": value
            for number, own in settings.items()
            for key, value in own.items()
        },
        figures=figures,
        remarks=remarks,
        doubts=doubts,
    )


def _summary_path(folder: Path) -> Path:
    """An early build gave the summary another name, and no `trial_failures`."""
    usual = folder / files.SUMMARY
    return usual if usual.exists() else min(folder.glob("kvcache_run_summary_*"), default=usual)


def _figures(number: str, option: Fields, due: int, doubts: list[str]) -> dict[str, float | None]:
    """`due` is how many results the ranks owe, over all trials."""
    found = {name: option.figure(f"aggregated_{key}") for name, (key, *_) in FIGURES.items()}
    lost, in_memory = (
        len(option.needed(key, list[Any]) or ()) for key in ("missing_files", "cpu_tier_ranks")
    )
    if lost:
        doubts.append(f"option {number} lacks {count_of(lost, 'rank result')}" + _of(due))
    if in_memory:
        results = count_of(in_memory, "rank result") + _of(due)
        doubts.append(f"option {number} kept nothing on the storage in {results}")
    # Where no rank gave a figure, the tool writes 0.
    if not any(found.values()):
        return {}
    found["p95_ms"] = found["p95_ms"] or None
    return {f"option{number}_{name}_official": value for name, value in found.items()}


def _of(due: int) -> str:
    return f" of {due}" if due else ""


def _settings(metadata: Fields) -> dict[str, dict[str, Any]]:
    """By option, from the commands that ran. The metadata's own settings are mere defaults."""
    settings = {}
    for entry in metadata.optional("command_output_files", list[dict[str, Any]]) or ():
        flags = dict(_FLAG.findall(str(entry.get("command")).partition("mlperf_wrapper.py")[2]))
        if option := re.search(r"option_(\d)/trial_\d+$", flags.get("rank-output-base", "")):
            settings[option[1]] = {
                flag.replace("-", "_"): _value(text)
                for flag, text in flags.items()
                if flag not in _NO_SETTINGS
            }
    return settings


def _value(text: str) -> Any:
    if re.fullmatch(r"\d{1,15}(\.\d+)?", text):
        return int(number) if (number := float(text)).is_integer() else number
    return text or True
