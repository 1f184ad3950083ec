"""The published checkpointing rules."""

from storebench.rules import placement
from storebench.rules.rule import rule
from storebench.workloads.checkpointing.rules import job, sequence, work

RULES = (
    placement.full_size,
    job.model,
    job.rank_count,
    job.subset,
    job.ranks_per_host,
    job.accelerator_memory,
    job.parameters,
    work.checkpoint_count,
    work.checkpoint_size,
    work.fsync,
    work.cache_cleared,
    sequence.invocations,
    sequence.read_gap,
    sequence.invocation_gap,
    sequence.total_duration,
    sequence.remap_time,
    sequence.capabilities,
    rule("folders", {"3.0": "4.4.1"}, before_io=True)(placement.folders_differ),
    rule("filesystems", {"3.0": "4.4.2"}, before_io=True)(placement.separate_filesystems),
)
