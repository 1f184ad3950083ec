"""The shapes of the public Python names."""

import inspect
from importlib import import_module

from manual.promised import CALLED, MEMBERS, arguments, is_importable

from .shapes import shape

PROTOCOLS = ("Backend", "Sink", "Source")


def promised():
    """Each public name with its promised members. The programs in user/ use the other classes."""
    return {p.replace(":", "."): sorted(names) for p, names in MEMBERS.items() if is_importable(p)}


def python_shapes(members):
    """The shapes that those names have today. What is missing is left out."""
    shapes = {}
    for path, wanted in members.items():
        module, _, name = path.rpartition(".")
        public = getattr(import_module(module), name, None)
        if inspect.isclass(public):
            shapes |= _class_shapes(path, public, wanted)
        elif public is not None:
            shapes[f"{path}()"] = _signature(f"{module}:{name}")
    return shapes


def _class_shapes(path, kind, wanted):
    module, _, name = path.rpartition(".")
    present = [member for member in wanted if _has(kind, member)]
    if issubclass(kind, Exception):
        present = [f"the base {base.__name__}" for base in kind.__mro__[1:]]
    shapes = {path: shape(present, required=_declared(kind) if name in PROTOCOLS else ())}
    if name in CALLED:
        shapes[f"{path}()"] = _signature(f"{module}:{name}")
    for member in wanted:
        if inspect.isfunction(getattr(kind, member, None)):
            shapes[f"{path}.{member}()"] = _signature(f"{module}:{name}.{member}")
    return shapes


def _declared(kind):
    """The public members of a class and its bases."""
    bases = kind.__mro__ if inspect.isclass(kind) else ()
    names = {name for base in bases for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith("_"))


def _has(kind, member):
    """An attribute that only `__init__` sets is seen nowhere but in its code."""
    set_by_init = getattr(getattr(kind.__init__, "__code__", None), "co_names", ())
    return member in (*_declared(kind), *set_by_init)


def _signature(path):
    names, positional, required = [], [], []
    for each in arguments(path):
        if each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            names.append(each.kind.description)
            continue
        if each.kind is not each.POSITIONAL_ONLY:
            names.append(each.name)
        if each.kind is not each.KEYWORD_ONLY:
            positional.append(each.name)
        if each.default is each.empty:
            required.append(each.name)
    return shape(names, positional, required)
