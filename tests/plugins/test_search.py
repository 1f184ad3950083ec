import pytest

from storebench.plugins.search import Bisection


@pytest.mark.parametrize("limit", [1, 2, 7, 16, 100])
def test_the_search_tries_the_answer_and_the_count_above_it(limit):
    for answer in range(limit + 1):
        search = Bisection(limit)
        tried = [search.count]
        while search.advance(search.count <= answer):
            tried.append(search.count)
        assert {max(answer, 1), min(answer + 1, limit)} <= set(tried)
        assert len(set(tried)) == len(tried) <= 2 * limit.bit_length()
