"""The published training rules."""

from storebench.rules import placement
from storebench.rules.rule import rule
from storebench.workloads.training.rules import dataset, hosts, job, series, stalls

RULES = (
    stalls.stalls,
    placement.full_size,
    job.model,
    job.parameters,
    job.direct_io,
    job.checkpoint,
    dataset.dataset_size,
    dataset.sizing_recorded,
    dataset.file_count,
    dataset.subfolders,
    dataset.generated_once,
    series.au_floor,
    series.run_count,
    series.run_gaps,
    series.seeds,
    series.replication,
    series.largest_count,
    hosts.equal_ranks,
    hosts.host_memory,
    hosts.shared_data,
    hosts.similar_hosts,
    rule("folders", {"3.0": "3.4.1"}, before_io=True)(placement.folders_differ),
    rule("filesystems", {"3.0": "3.4.2"}, before_io=True)(placement.separate_filesystems),
)
