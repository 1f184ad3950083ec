"""Loads obstore once for each process, since its threads do not survive a fork.

A child that used its parent's copy would hang, and could crash the parent through their shared
epoll descriptor. So it loads the compiled module again, from a file in memory (15 MiB).
"""

import importlib
import os
import shutil
import sys
from functools import cache
from importlib.machinery import ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_loader
from types import ModuleType

import obstore

from storebench.storage.buffers import memory_file

MAX_THREADS = 8
"""obstore would start one for each core, in every rank and loader process of a host."""

_COMPILED = "obstore._obstore"
_COMPILED_FILE = str(sys.modules[_COMPILED].__file__)
_THREADS_VARIABLE = "TOKIO_WORKER_THREADS"
_FIRST_PID = os.getpid()


@cache
def obstore_of(pid: int) -> ModuleType:
    module = obstore if pid == _FIRST_PID else _load_again()
    if _THREADS_VARIABLE not in os.environ:
        os.environ[_THREADS_VARIABLE] = str(min(len(os.sched_getaffinity(0)), MAX_THREADS))
        module.store.MemoryStore().list_with_delimiter()  # The first call starts the threads.
        del os.environ[_THREADS_VARIABLE]
    return module


def _load_again() -> ModuleType:
    # The descriptor stays open: the linker would take a reused path for the same library.
    path = f"/proc/self/fd/{memory_file('obstore')}"
    shutil.copyfile(_COMPILED_FILE, path)
    for name in [name for name in sys.modules if name.partition(".")[0] == "obstore"]:
        del sys.modules[name]
    loader = ExtensionFileLoader(_COMPILED, path)
    spec = spec_from_loader(_COMPILED, loader)
    assert spec
    sys.modules[_COMPILED] = module_from_spec(spec)
    loader.exec_module(sys.modules[_COMPILED])
    return importlib.import_module("obstore")
