import pytest


@pytest.fixture
def stored(tmp_path):
    """Unpacks a release's case, and ends any process that its commands leave."""
    yield from _opening(lambda release, name: release.stored(name, tmp_path / str(release)))


@pytest.fixture
def empty(tmp_path):
    """The same for a case that today's code is to run from its first step."""
    yield from _opening(lambda release, name: release.empty(name, tmp_path / "today"))


def _opening(open_case):
    opened = []

    def open_and_remember(release, name):
        opened.append(open_case(release, name))
        return opened[-1]

    yield open_and_remember
    for case in opened:
        case.product.kill_processes()
