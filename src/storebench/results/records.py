"""What ranks measure. Nothing here comes from a setting."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from storebench.results.histogram import Histogram

CacheState = Literal["cold", "cached", "unknown"]


class Tally(Struct, frozen=True):
    """The completed calls of one kind."""

    count: int = 0
    size_bytes: int = 0
    busy_s: float = 0.0
    """The sum of their times."""
    latency: Histogram = {}
    """The number of calls in each bucket. Bucket b starts at 2^(b/32) nanoseconds."""


class CacheEvidence(Struct, frozen=True, kw_only=True):
    """Whether reads could have come from the client's memory. A server's cache is not seen."""

    state: CacheState = "unknown"
    """`cold` if the storage served the reads, `cached` if the client's memory did, or `unknown`."""
    reason: str = ""
    """Why, in the words that the report shows."""
    evicted_bytes: int = 0
    """The size of the files that were evicted before the timed block."""
    resident_bytes: int | None = None
    """How much of those files the page cache still held afterwards."""
    device_read_bytes: int | None = None
    """What the kernel fetched from block devices for the rank during the block."""
    needed_bytes: int | None = None
    """Where ranks share pages, their part of what a cold host must fetch. Otherwise None."""


class Unmetered(Struct, frozen=True):
    """Bytes that bypassed storebench's calls, taken from the process's counters."""

    read_bytes: int | None
    """None if it was not measured."""
    written_bytes: int | None
    """None if it was not measured."""
    remark: str = ""
    """Why a figure is missing, or what it leaves out."""


UNSEEN = Unmetered(None, None, "it made no storage calls, and other I/O cannot be seen here")


class Contention(Struct, frozen=True, kw_only=True):
    """What kept a rank from its cores in a block. None marks a counter that the host lacks."""

    run_queue_s: float | None = None
    """How long its threads were ready to run but had no core, summed over them."""
    throttled_s: float | None = None
    """How long a CPU quota held its control group back."""
    process_s: float = 0.0
    """The rank's CPU time over the same span, which includes the block's barriers."""
    cores_s: float | None = None
    """The time of all the cores that it may use, which the kernel counts in ticks of 10 ms."""
    busy_s: float | None = None
    """The part of `cores_s` in which the cores worked for any process."""
    steal_s: float | None = None
    """The part of `cores_s` in which a hypervisor ran another guest."""


class Window(Struct, frozen=True, kw_only=True):
    """One rank's part in one timed block."""

    name: str
    stage: str = ""
    """Under `ranks.together`, the job that timed the block."""
    mode: str = ""
    """Under `ranks.together`, what else was running."""
    turn: int = 0
    """How many blocks of this name the rank had entered before. It pairs blocks across ranks."""
    started_at: datetime
    start_monotonic_s: float
    """The start on the host's monotonic clock, which orders the blocks of one host."""
    duration_s: float
    operations: int = 0
    """Completed calls on the storage, such as one whole file read in many requests."""
    requests: dict[str, Tally] = {}
    """Calls on the back end by kind: read, write, fsync, open, close, stat, and so on.

    An fsync on a mount that has none is `unsynced`.
    """
    timings: dict[str, Tally] = {}
    """Latencies that the workload timed itself."""
    values: dict[str, float] = {}
    """Counters that the workload kept. Those that start with `storebench_` are storebench's."""
    verified_bytes: int = 0
    """The bytes read that were compared with what was written."""
    payload_s: float = 0.0
    """Time in which making and checking data held up a stream, summed over streams."""
    cpu_s: float = 0.0
    """CPU time, without the spinning that makes an emulated step end on time."""
    contention: Contention | None = None
    """None in a record of 0.1.0."""
    barrier_s: float | None = None
    """How long the block's own thread waited for other ranks. None in a record of 0.1.0."""
    streams: int = 1
    mean_streams: float | None = None
    """The mean number of streams over time, since a small file has fewer. None if not known."""
    io_engines: tuple[str, ...] = ()
    """What ran the requests that a queue could take: `io_uring`, `aio` or `threads`."""
    cache: CacheEvidence | None = None
    """None when nothing was read."""
    unmetered: Unmetered | None = None
    """None when all bytes went through the storage's calls."""

    def metered(self, kind: str) -> int:
        """The bytes of the storage's calls of one kind."""
        return self.requests[kind].size_bytes if kind in self.requests else 0


class NumaNode(Struct, frozen=True, kw_only=True):
    """The ranks that storebench kept on one node of a host."""

    number: int
    cpu_list: str
    """The node's cores that they may run on."""
    ranks: tuple[int, ...]


class Host(Struct, frozen=True, kw_only=True):
    """One client host. None marks what is not known."""

    name: str
    ranks: tuple[int, ...] | None = None
    """None where another tool's record does not say."""
    machine_id: str = ""
    """The kernel's boot id, which the pods of one node share. Empty if not known."""
    memory_bytes: int | None = None
    """The memory of the whole machine."""
    memory_limit_bytes: int | None = None
    """What a control group allows the ranks, page cache included, if that is less."""
    cpu_count: int | None = None
    """The cores that the ranks may run on, or their quota rounded up if that is less."""
    cpu_quota_cores: float | None = None
    """The CPU time that a control group allows the ranks, if one sets a limit."""
    cpu_list: str = ""
    """The numbers of the cores that they may run on, such as `0-3,8`."""
    numa_nodes: tuple[NumaNode, ...] = ()
    """Empty where storebench did not place the ranks."""
    cpu_model: str = ""
    operating_system: str = ""
    compiled_loops: bool | None = None
    """Whether storebench's inner loops were compiled there, which takes less CPU time."""
    surroundings: dict[str, str] = {}
    """Its settings that bear on the storage's speed. Empty where they were not recorded."""

    @property
    def usable_cores(self) -> float:
        """0 where that is not known."""
        return min(filter(None, (self.cpu_count, self.cpu_quota_cores)), default=0)


class HostSample(Struct, frozen=True, kw_only=True):
    """A host's activity. Disk and network bytes are cumulative, as the kernel counts them.

    CPU, memory and disk are the whole machine's, also in a container.
    """

    timestamp: datetime
    cpu_percent: float | None
    iowait_percent: float | None
    memory_used_bytes: int
    memory_cached_bytes: int
    disk_read_bytes: int | None
    disk_written_bytes: int | None
    network_received_bytes: int
    network_sent_bytes: int
    group_cpu_percent: float | None = None
    """The use of the CPU quota, if there is one."""
    group_memory_used_bytes: int | None = None
    """The memory in use under the memory limit, if there is one."""
    group_memory_cached_bytes: int | None = None
    """The page cache under the memory limit, if there is one."""


class StorageFacts(Struct, frozen=True, kw_only=True):
    """What a run records about the storage. None marks what is not known."""

    kind: str = "posix"
    """The back end: posix, null, or the scheme of an object store."""
    filesystem: str | None = None
    """The type of the file system, such as `ext4`."""
    free_bytes: int | None = None
    """The free space. A phase that needs more is refused before it writes."""
    shares_results_filesystem: bool | None = None
    """Whether the results folder is on the same file system."""
    free_inodes: int | None = None
    lacks: tuple[str, ...] | None = None
    """Which of fsync, rename and random writes a mount refused. None where it was not tried."""
