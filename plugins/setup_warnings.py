"""What is probably not set up as meant. These are lines, since pytest can make warnings errors."""

from collections.abc import Iterable, Iterator

from storebench.inputs.variables import misspelt_variables
from storebench.plugins.options import OPTIONS
from storebench.ranks import numa
from storebench.results.spec import Spec
from storebench.storage.backends import endpoints_of
from storebench.storage.objects.location import VARIABLES
from storebench.units import count_of


def setup_warnings(specs: Iterable[Spec]) -> list[str]:
    known = [*(option.variable for option in OPTIONS), *VARIABLES, numa.VARIABLE]
    texts = dict.fromkeys([*misspelt_variables(known), *_uneven_endpoints(specs)])
    return [f"Warning: {text}" for text in texts]


def _uneven_endpoints(specs: Iterable[Spec]) -> Iterator[str]:
    for storage, ranks in dict.fromkeys((spec.storage, spec.ranks) for spec in specs):
        if (count := len(endpoints_of(storage))) and ranks % count:
            fate = f"only the first {ranks}" if ranks < count else "some more than others"
            yield (
                f"With {count_of(ranks, 'rank')} for {count} endpoints, the run uses {fate}. "
                f"For an even load, use a multiple of {count} ranks."
            )
