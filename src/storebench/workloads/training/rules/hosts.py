"""Rules on the client hosts of a training run."""

from storebench.results.machines import has_memory_limit, usable_memory
from storebench.results.official.records import POOLED_HOSTS
from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.results.scoring.measures import known
from storebench.rules.clients import source_of
from storebench.rules.rule import Finding, failed, passed, rule, unchecked, warned
from storebench.units import GIB, count_of, format_size
from storebench.workloads.training.rules.limits import limits_of
from storebench.workloads.training.series import runs_in

UNEQUAL_RATIO = 1.5


@rule("equal-ranks", {"2.0": "9", "3.0": "3.3.6"}, before_io=True, essential=True)
def equal_ranks(attempt: Attempt) -> Finding:
    """Every host runs the same number of accelerators."""
    ranks = attempt.spec.ranks
    for run in runs_in(attempt, MEASURED) or (attempt.lead,):
        if not run.hosts:
            return unchecked("the records do not name the hosts")
        counts = {len(host.ranks) for host in run.hosts if host.ranks is not None}
        if len(counts) > 1 or ranks % len(run.hosts):
            return failed(
                f"{count_of(ranks, 'accelerator')} are spread unevenly over {len(run.hosts)} hosts",
                "Give every host in --sb-hosts= the same share of --sb-ranks=.",
            )
    return passed(f"{count_of(ranks // len(attempt.lead.hosts), 'accelerator')} on each host")


@rule("host-memory", {"2.0": "8", "3.0": "3.3.3, 3.3.4"}, before_io=True)
def host_memory(attempt: Attempt) -> Finding:
    """Warns if a host has less than 0.5 GiB of memory for each accelerator."""
    memory = known(usable_memory(attempt.lead.hosts))
    if not memory:
        return unchecked("the hosts' memory is not on record")
    each_bytes = min(memory) * len(memory) // attempt.spec.ranks
    message = f"{count_of(len(memory), 'host')}, {format_size(each_bytes)} for each accelerator"
    if has_memory_limit(attempt.lead.hosts):
        message += " under the memory limit"
    if (source := source_of(attempt.lead.hosts)) != "measured":
        message += f", as {source}"
    if each_bytes < limits_of(attempt.spec.edition).memory_per_accelerator_gib * GIB:
        return warned(message, "Lower --sb-ranks=, or add hosts.")
    return passed(message)


@rule("shared-data", {"2.0": "9", "3.0": "3.3.5"})
def shared_data(attempt: Attempt) -> Finding | None:
    """With several hosts, every rank got its samples from the one shared dataset."""
    hosts = len(attempt.lead.hosts)
    epochs = [epoch for run in runs_in(attempt, MEASURED) for epoch in run.windows("epoch")]
    if hosts < 2 or not epochs:
        return None
    fed = known(epoch.values.get("samples") for epoch in epochs)
    if not fed:
        return unchecked("the records do not say what each rank read")
    if starved := [rank for samples in fed for rank, count in enumerate(samples) if not count]:
        return failed(f"rank {starved[0]} got no samples", "Mount the storage on every host.")
    return passed(f"the ranks of all {hosts} hosts read from one dataset")


@rule("similar-hosts", {"2.0": "9", "3.0": "3.3.7"}, before_io=True)
def similar_hosts(attempt: Attempt) -> Finding | None:
    """Warns if one host has over 1.5 times the memory or the cores of another, because the weakest
    host sets the pace of all."""
    hosts = attempt.lead.hosts
    if len(hosts) < 2:
        return None
    if source_of(hosts) != "measured":
        return unchecked("the hosts were not measured")
    if attempt.lead.fact(POOLED_HOSTS):
        return unchecked("the records give only the sum of the hosts' memory and cores")
    sizes = {
        "memory": known(usable_memory(hosts)),
        "cores": known(host.usable_cores or None for host in hosts),
    }
    for what, values in sizes.items():
        if not values:
            return unchecked(f"the records do not give the hosts' {what}")
        if max(values) > UNEQUAL_RATIO * min(values):
            return warned(
                f"one host has {max(values) / min(values):.1f} times the {what} of another",
                "The weakest host sets the pace of all.",
            )
    return passed("the hosts are alike in memory and cores")
