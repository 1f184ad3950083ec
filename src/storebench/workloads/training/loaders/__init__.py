"""The loaders by name. Each is imported only by a run that uses it."""

from importlib import import_module

from storebench.workloads.training.loaders.protocol import LoaderFactory

LOADERS = {
    "builtin": "builtin:BuiltinLoader",
    "pytorch": "pytorch:PyTorchLoader",
    "tensorflow": "tensorflow:TensorFlowLoader",
}
"""Each one's module in this package, and the `LoaderFactory` in it."""


def loader_named(name: str) -> LoaderFactory:
    module, _, attribute = LOADERS[name].partition(":")
    factory: LoaderFactory = getattr(import_module(f"{__name__}.{module}"), attribute)
    return factory
