"""The inner loops, in C. They are built on x86-64 and aarch64 where pip finds a compiler.

Without them `compiled` is None, and Python does the same work with more CPU time.
`ring` adds io_uring to them, and is None where liburing is missing.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from storebench.native.interface import Compiled, Ring

compiled: "Compiled | None"
try:
    from storebench.native import _compiled as compiled  # type: ignore[attr-defined,no-redef]
except ImportError:
    compiled = None

ring: "Ring | None"
try:
    from storebench.native import _ring as ring  # type: ignore[attr-defined,no-redef]
except ImportError:
    ring = None
