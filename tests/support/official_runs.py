"""Small result folders in the formats of mlpstorage 2.0 and 3.0 and of DLIO alone."""

import json
from copy import deepcopy
from datetime import datetime, timedelta

import yaml

SIZE_GIB = 104.70452117919922
LLAMA = {
    "model": {
        "name": "llama_8b",
        "num_layers": 32,
        "model_datatype": "fp16",
        "optimizer_datatype": "fp32",
        "parallelism": {"tensor": 1, "pipeline": 1, "zero_stage": 3},
        "transformer": {
            "vocab_size": 128256,
            "hidden_size": 4096,
            "ffn_hidden_size": 14336,
            "num_attention_heads": 32,
            "num_kv_heads": 8,
        },
    },
    "checkpoint": {"num_checkpoints_write": 10, "num_checkpoints_read": 10, "fsync": True},
}
UNET = {
    "model": {"name": "unet3d"},
    "workflow": {"train": True, "checkpoint": True},
    "dataset": {"num_samples_per_file": 1, "record_length_bytes": 146600628},
    "reader": {"batch_size": 7, "file_shuffle": "seed"},
    "train": {"epochs": 2, "computation_time": 0.162},
}
ORIGIN = datetime(2025, 3, 1, 12)


def at(seconds):
    return (ORIGIN + timedelta(seconds=seconds)).isoformat()


def edit(folder, pattern, **changes):
    """Set keys of a JSON record."""
    (path,) = folder.glob(pattern)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def _with(tree, dotted):
    tree = deepcopy(tree)
    for key, value in dotted.items():
        *blocks, name = key.split(".")
        holder = tree
        for block in blocks:
            holder = holder.setdefault(block, {})
        holder[name] = value
    return tree


def _folder(parent, start_s):
    folder = parent / (ORIGIN + timedelta(seconds=start_s)).strftime("%Y%m%d_%H%M%S")
    folder.mkdir(parents=True)
    return folder


def _summary(folder, start_s, metric, **facts):
    summary = {
        "start": at(start_s),
        "end": at(start_s + 200),
        "num_accelerators": 8,
        "num_hosts": 1,
        "hostname": "one",
        "metric": metric,
        "num_files_train": 8,
        "num_samples_per_file": 1,
        "host_cpu_count": [64],
        "host_memory_GB": [256.0],
        "epochs": 0,
    }
    (folder / "summary.json").write_text(json.dumps(summary | facts))


def _request(folder, tool, workload, model, nested, overrides, accelerator=None, command="run"):
    words = [f"workload={model}_{accelerator}"] * bool(accelerator)
    words += [f"++workload.{key}={value}" for key, value in overrides.items()]
    if tool == "dlio":
        (folder / ".hydra").mkdir()
        config = {"workload": _with(nested, overrides)}
        (folder / ".hydra/config.yaml").write_text(yaml.safe_dump(config))
        (folder / ".hydra/overrides.yaml").write_text(yaml.safe_dump(words))
        return
    asked = {"model": model, "command": command, "num_processes": 8}
    metadata = {
        "benchmark_type": workload,
        "run_datetime": folder.name,
        "verification": "closed",
        "executed_command": " ".join(["dlio_benchmark", *words]),
        "args": asked | {"results_dir": "/results", "params": None},
    }
    if accelerator:
        metadata["args"]["accelerator_type"] = accelerator
    if tool == "2.0":
        metadata |= {"yaml_params": nested, "combined_params": nested, "params_dict": overrides}
    else:
        metadata |= asked | {"accelerator": accelerator, "override_parameters": overrides}
        metadata["parameters"] = _with(nested, overrides)
        metadata["args"]["systemname"] = "box"
    (folder / f"{workload}_{folder.name}_metadata.json").write_text(json.dumps(metadata))


def checkpoint_run(root, tool, verb, start_s, *, ranks_kept=1, count=10, extra=None, edited=None):
    """`tool` is 2.0, 3.0 or dlio. Rank r takes 10 + r seconds for each checkpoint.

    `extra` holds overrides, and `edited` what was changed in the workload file.
    """
    folder = _folder(root / "checkpointing" / "llama3-8b", start_s)
    for rank in range(ranks_kept):
        took = 10 + rank
        entries = {
            f"{verb}_ckpt{n + 1}": {
                "start": at(start_s + 20 * n),
                "end": at(start_s + 20 * n + took),
                "duration": took,
                "throughput": SIZE_GIB / took,
            }
            for n in range(count)
        }
        stats = {"1": {"start": at(start_s), **entries}}
        (folder / f"{rank}_per_epoch_stats.json").write_text(json.dumps(stats))
    metric = {"save_checkpoint_io_mean_GB_per_second": float("nan")} if tool == "2.0" else {}
    metric[f"{verb}_checkpoint_io_mean_GB_per_second"] = SIZE_GIB / 10
    metric[f"{verb}_checkpoint_duration_mean_seconds"] = 10
    _summary(folder, start_s, metric | {"checkpoint_size_GB": SIZE_GIB})
    overrides = {
        "checkpoint.checkpoint_folder": "/data",
        "checkpoint.num_checkpoints_write": str(count * (verb == "save")),
        "checkpoint.num_checkpoints_read": str(count * (verb == "load")),
    } | (extra or {})
    _request(folder, tool, "checkpointing", "llama3-8b", _with(LLAMA, edited or {}), overrides)
    return folder


def split_run(root, tool, **options):
    write = checkpoint_run(root, tool, "save", 0, **options)
    return write, checkpoint_run(root, tool, "load", 210, **options)


def training_set(root, tool, *, files=28000, au_percent=95, extra=None, edited=None):
    """The runs of one unet3d result on 8 accelerators, whose 500 steps need 28,000 files."""
    accelerator, compute_s = ("h100", 0.323) if tool == "2.0" else ("b200", 0.162)
    nested = _with(UNET, {"train.computation_time": compute_s} | (edited or {}))
    overrides = {"dataset.data_folder": "/data", "dataset.num_files_train": str(files)}
    metric = {
        "train_au_percentage": [au_percent] * 2,
        "train_au_mean_percentage": au_percent,
        "train_au_meet_expectation": "success" if au_percent >= 90 else "fail",
        "train_throughput_samples_per_second": [300] * 2,
        "train_throughput_mean_samples_per_second": 300,
        "train_io_mean_MB_per_second": 41943,
    }
    folders = []
    for start_s in range(0, 210 * (5 if tool == "2.0" else 6), 210):
        folders.append(folder := _folder(root / "training" / "unet3d" / "run", start_s))
        _summary(folder, start_s, metric, num_files_train=files, epochs=2)
        _request(folder, tool, "training", "unet3d", nested, overrides | (extra or {}), accelerator)
    return folders


def training_step(root, tool, command, start_s=-600, files=28000):
    """The folder of a `datagen` or a `datasize`."""
    folder = _folder(root / "training" / "unet3d" / command, start_s)
    overrides = {"dataset.data_folder": "/data", "dataset.num_files_train": str(files)}
    _request(folder, tool, "training", "unet3d", UNET, overrides, command=command)
    return folder
