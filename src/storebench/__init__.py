"""A pytest-driven benchmark of how well storage serves machine learning.

The names in `__init__.pyi` are the public API, and docs/reference/api.md lists their promised
members. Each is loaded on first use, because every pytest run and every rank imports this package.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
