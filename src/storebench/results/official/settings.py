"""The settings that were in force in an official run, and which of them the user chose."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from storebench.errors import InputError
from storebench.inputs.yaml_file import MAX_BYTES, read_yaml
from storebench.results.json_file import record_text
from storebench.results.official.records import OfficialMetadata
from storebench.results.spec import Source

HYDRA_FOLDERS = ("dlio_config", ".hydra")
_SET_BY_TOOL = re.compile(
    r"checkpoint\.(checkpoint_folder|mode|num_checkpoints_(read|write))|model\.parallelism\.data"
    r"|dataset\.(data_folder|skip_listing|listing_validation_interval|num_files_generated"
    r"|total_disk_bytes)|storage\.(storage_(type|root)|s3_force_path_style"
    r"|storage_options\.(storage_library|uri_scheme))"
)
_SECRET = re.compile(r"secret|password|access_key|credential|token$", re.IGNORECASE)
_OVERRIDE = re.compile(r"\+{0,2}workload\.([\w.]+)=(.*)")
# DLIO 2.0.0, the release on PyPI, has older names than the builds that mlpstorage runs.
_RENAMED = {
    "model": "model.name",
    "checkpoint.model_size": "model.model_size",
    **{
        f"dataset.record_length{end}": f"dataset.record_length_bytes{end}"
        for end in ("", "_stdev", "_resize")
    },
}
_WORDS = {"true": True, "false": False, "null": None, "none": None}


def read_settings(
    folder: Path, request: OfficialMetadata | None, problems: list[str]
) -> tuple[dict[str, Any], dict[str, Source], str]:
    """The parameters, their sources, and the name of DLIO's workload file."""
    config = _hydra_file(folder, "config.yaml", dict, problems).get("workload")
    words = (request.executed_command or "").split() if request else []
    words += map(str, _hydra_file(folder, "overrides.yaml", list, problems))
    nested = request and (request.parameters or request.combined_params)
    overrides = dict(_flat(request and (request.override_parameters or request.params_dict)))
    overrides |= {m[1]: _typed(m[2]) for m in map(_OVERRIDE.fullmatch, words) if m}
    # 2.0 builds its nested copy before it applies some overrides, so that copy ranks lowest.
    values = dict(_flat(nested)) | dict(_flat(config)) | overrides
    values = {_RENAMED.get(k, k): value for k, value in values.items() if not _SECRET.search(k)}
    overridden = {_RENAMED.get(key, key) for key in overrides}
    sources: dict[str, Source] = {
        key: _source(key, request) if key in overridden else "preset" for key in values
    }
    names = [word.removeprefix("workload=") for word in words if word.startswith("workload=")]
    return values, sources, names[-1] if names else ""


def _source(key: str, request: OfficialMetadata | None) -> Source:
    if request is None or f"{key}=" in str(request.args.params):
        return "user"
    by_flag = request.args.o_direct and key.endswith(".odirect")
    return "derived" if by_flag or _SET_BY_TOOL.fullmatch(key) else "user"


def _hydra_file(folder: Path, name: str, shape: type, problems: list[str]) -> Any:
    for path in (folder / hydra / name for hydra in HYDRA_FOLDERS):
        if not path.exists():
            continue
        try:
            record_text(path, MAX_BYTES)
            content = read_yaml(path)
        except InputError as error:
            problems.append(str(error))
            continue
        if isinstance(content, shape):
            return content
        problems.append(f"{path} is broken: it is not Hydra's {name}")
    return shape()


def _flat(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _typed(value)


def _typed(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # A program that rewrites JSON may add a point to every count.
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"-?\d[\d.eE+-]{0,30}", value):
        for number in (int, float):
            with suppress(ValueError):
                return number(value)
    return _WORDS.get(value.lower(), value)
