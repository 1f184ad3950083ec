"""The published training rules."""

from msgspec.structs import replace

from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.rules import placement
from storebench.rules.rule import Finding, Rule, mendable, rule
from storebench.workloads.training.rules import dataset, depth, hosts, job, series, stalls
from storebench.workloads.training.series import runs_in

_RULES = (
    stalls.stalls,
    dataset.cache_hides_waste,
    depth.queue_depth,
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


def _once_trained(original: Rule) -> Rule:
    """A generation's ranks, settings and folders do not bind the runs that follow it."""

    def check(attempt: Attempt) -> Finding | None:
        finding = original.check(attempt)
        return mendable(finding, attempt) if finding and not runs_in(attempt, MEASURED) else finding

    return replace(original, check=check)


RULES = tuple(each if each is dataset.generated_once else _once_trained(each) for each in _RULES)
