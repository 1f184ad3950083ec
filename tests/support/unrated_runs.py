"""Small made-up folders in the form of mlpstorage's KV-cache and vector database results."""

import json

SYSTEM = "closed/Acme/results/rack"
INDEX = "vector_database/milvus/DISKANN"


def _gathered(phase):
    return {"benchmark_phase": phase, "mpi": {"partial_failure": False}}


def stamp(hour):
    return f"20260701_{hour:02}0000"


def save(folder, records):
    for name, record in records.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(record, indent=1))
    return folder


def edit(folder, pattern, change):
    (path,) = folder.glob(pattern)
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def kv_run(root, hour=1, options=(1, 2, 3), mode="closed", speed=1.0, users=200):
    folder = root / "kv_cache/llama3.1-8b/run" / stamp(hour)
    commands = [
        f"mpirun -n 4 --npernode 2 python /opt/mlperf_wrapper.py --rank-output-base "
        f"/old/option_{option}/trial_0 --config /opt/config.yaml --num-users {users} "
        f"--model llama3.1-{70 if option == 3 else 8}b --cpu-mem-gb 4.0 --enable-rag"
        for option in options
    ]
    metadata = {
        "benchmark_type": "kv_cache",
        "model": "llama3.1-8b",
        "command": "run",
        "parameters": {"num_users": 100},
        "command_output_files": [{"command": command} for command in commands],
        "args": {"mode": mode, "systemname": "typed", "cache_dir": "/mnt/kv", "num_processes": 4},
    }
    figures = {
        str(option): {
            "aggregated_avg_throughput_tokens_per_sec": 1000.0 * option * speed,
            "aggregated_storage_throughput_tokens_per_sec": 30.0,
            "aggregated_read_bandwidth_gbps": 10.0 * option * speed,
            "aggregated_write_bandwidth_gbps": 2.0 * option * speed,
            "aggregated_p95_latency_ms": 500.0 * option / speed,
            "missing_files": [],
            "cpu_tier_ranks": [],
        }
        for option in options
    }
    summary = {"host_count": 2, "total_ranks": 4, "trials_per_option": 1, "options": figures}
    return save(
        folder,
        {
            f"kv_cache_{folder.name}_metadata.json": metadata,
            "summary.json": summary | {"partial_failure": False, "trial_failures": {}},
            **{
                f"option_{o}/trial_0/rank_0/kvcache_results_{folder.name}.json": {} for o in options
            },
        },
    )


def _vector_metadata(root, hour, command, hosts, **args):
    folder = root / INDEX / command / stamp(hour)
    metadata = {
        "benchmark_type": "vector_database",
        "model": "milvus_DISKANN",
        "command": command,
        "runtime": 900.0,
        "mpi_world_size": hosts and len(hosts),
        "args": {"mode": "closed", "systemname": "typed", "hosts": hosts, "collection": "c"} | args,
    }
    return save(folder, {f"vector_database_{folder.name}_metadata.json": metadata})


def vector_datagen(root, hour=1, command="datagen", hosts=None, **args):
    shape = {"dimension": 64, "num_vectors": 5000, "num_shards": 1}
    folder = _vector_metadata(root, hour, command, hosts, **shape | args)
    inner = {
        "vectordb/load/load_statistics.json": _gathered("load"),
        "vectordb/load/rank_0/rank_metadata.json": {"rank": 0},
    }
    return save(folder, inner if hosts else {})


def vector_run(root, hour=2, hosts=None, rate=200.0, **args):
    """With hosts it is a distributed run of a later build, and so has a summary."""
    search = {"benchmark_mode": "timed", "vector_dim": 64, "search_limit": 10, "search_ef": 200}
    search |= {"num_query_vectors": 100, "recall_k": None, "runtime": 60, "queries": None}
    search |= {"num_query_processes": 8, "batch_size": 1}
    folder = _vector_metadata(root, hour, "run", hosts, **search | args)
    figures = {"throughput_qps": rate, "mean_latency_ms": 5.0, "p95_latency_ms": 8.0}
    figures |= {"p99_latency_ms": 9.0, "p999_latency_ms": 20.0}
    statistics = figures | {
        "total_queries": 12000,
        "median_latency_ms": 4.0,
        "batch_count": 12000,
        "successful_batches": 12000,
        "failed_batches": 0,
        "mean_batch_time_ms": 5.0,
        "recall": {"mean_recall": 0.5},
        "disk_io": {"total_bytes_read_per_sec": 0.0 if hosts else 2.0**29},
    }
    if not hosts:
        verdict = {"result": "valid", "valid": True}
        return save(folder, {"statistics.json": statistics, "result_verdict.json": verdict})
    return save(
        folder,
        {
            "summary.json": figures | {"query_count": 12000, "recall": 0.5, "num_vectors": 5000},
            "vectordb/simple/statistics.json": statistics | _gathered("simple_bench"),
            "vectordb/simple/rank_0/rank_metadata.json": {"rank": 0},
            "vectordb/simple/rank_0/statistics.json": statistics,
        },
    )
