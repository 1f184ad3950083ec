"""Fixtures for code that has a compiled path and a Python one."""

import pytest

from storebench import native
from storebench.storage import payload, queues


@pytest.fixture
def compiled():
    if native.compiled is None:
        pytest.skip("the inner loops are not compiled here")
    return native.compiled


@pytest.fixture(params=["compiled", "python"])
def inner_loops(request, monkeypatch):
    if request.param == "compiled":
        request.getfixturevalue("compiled")
    else:
        monkeypatch.setattr(native, "compiled", None)
    payload._engine.cache_clear()
    yield request.param
    payload._engine.cache_clear()


def _refuse(engine, depth):
    raise PermissionError


@pytest.fixture(params=[queues.IO_URING, queues.LINUX_AIO, queues.THREADS])
def io_engine(request, compiled, monkeypatch):
    """The best engine that the test may have. AIO takes only direct I/O, and threads the rest."""
    queues._idle.clear()
    if request.param == queues.THREADS:
        monkeypatch.setattr(compiled, "new_queue", _refuse)
    else:
        if request.param == queues.LINUX_AIO:
            monkeypatch.setattr(native, "ring", None)
        with queues.borrowed(1, is_direct=True) as queue:
            if not queue or queue.engine != request.param:
                pytest.skip(f"{request.param} cannot be used here")
    yield request.param
    queues._idle.clear()
