"""How PostgreSQL is set up for a build, and for a search."""

import psutil

from storebench import describe_host
from storebench.workloads.vector.engines.pgvector import memory_bytes
from storebench.workloads.vector.engines.postgres_server import Options
from storebench.workloads.vector.settings import VectorSettings

_MIB = 1 << 20


def for_building(settings: VectorSettings, major: int) -> Options:
    memory_mib = min(memory_bytes(settings), _free_memory_bytes() // 2) // _MIB + 1
    workers = build_workers()
    return {
        **_common(settings, major),
        "maintenance_work_mem": f"{memory_mib}MB",
        # The workers share the graph. This keeps it out of /dev/shm, which may be small.
        "min_dynamic_shared_memory": f"{memory_mib + 16}MB",
        "max_worker_processes": workers,
        "max_parallel_workers": workers,
        "max_parallel_maintenance_workers": workers,
    }


def for_searching(settings: VectorSettings, major: int) -> Options:
    options = {
        **_common(settings, major),
        "hnsw.ef_search": settings.search_list,
        # For a small table the planner would rather read every row.
        "enable_seqscan": "off",
        "plan_cache_mode": "force_generic_plan",
        "max_parallel_workers_per_gather": 0,
    }
    if settings.cache:
        return options
    # In pages. A search holds one of the index and one of the table.
    return {**options, "shared_buffers": 32 + 2 * settings.clients, "debug_io_direct": "data"}


def build_workers() -> int:
    """The processes that help the connection's own to build, so that every core is used."""
    return min(describe_host().cpu_count or 1, 64) - 1


def _common(settings: VectorSettings, major: int) -> Options:
    return {
        # A connection keeps its place for a moment after it is closed.
        "max_connections": 2 * settings.clients + 10,
        "wal_level": "minimal",
        "max_wal_senders": 0,
        "autovacuum": "off",
        "jit": "off",
        "track_activities": "off",
        "track_counts": "off",
        "update_process_title": "off",
        "log_checkpoints": "off",
        "log_min_error_statement": "panic",
        "log_line_prefix": "",
        # A search reads one page at a time, so I/O workers would have nothing to do.
        **({"io_method": "sync"} if major >= 18 else {}),
    }


def _free_memory_bytes() -> int:
    """The host's, or less under the limit of a container or a batch job."""
    available_bytes = psutil.virtual_memory().available
    return min(available_bytes, describe_host().memory_limit_bytes or available_bytes)
