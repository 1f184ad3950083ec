import itertools
from collections import Counter

import pytest

from storebench.errors import InputError
from storebench.ranks.host import describe_host
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.checkpointing.recovery import readers_elsewhere
from storebench.workloads.draft import Request


def placed(names, counts):
    ranks = itertools.count()
    return {name: [next(ranks) for _ in range(n)] for name, n in zip(names, counts, strict=True)}


@pytest.mark.parametrize("names", ["abc", "cab", "bxy", "xyz"])
def test_every_share_is_read_on_another_host(names):
    for counts in itertools.product((1, 2, 5), repeat=3):
        wrote, reading = placed("abc", counts), placed(names, counts[::-1])
        readers = readers_elsewhere(wrote, reading)
        assert len(readers) == sum(counts)
        assert set(readers) <= set(range(sum(counts)))
        for host, ranks in wrote.items():
            assert not {readers[rank] for rank in ranks} & set(reading.get(host, ()))


def test_the_load_is_even_where_it_can_be():
    for counts in itertools.product((1, 2, 3, 7), repeat=3):
        hosts, most = placed("abc", counts), max(counts)
        load = Counter(readers_elsewhere(hosts, hosts))
        assert max(load.values()) == -(-most // (sum(counts) - most))


def test_one_host_is_refused():
    parameters = {"checkpoint.read_from_other_host": "true"}
    request = Request(hosts=(describe_host(()),), parameters=parameters)
    with pytest.raises(InputError, match="two hosts or more"):
        CHECKPOINTING.resolve(request)
