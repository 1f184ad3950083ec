"""The requests that obstore has no fitting call for, which each service words in its own way.

- Uploads: in Python it takes parts only in order, and can neither repeat nor time one of them.
- Sweeping: it cannot list unfinished uploads.
- Listing: one key such as `a//b` fails its whole listing, and it cannot repeat a throttled page.
- Copying: it cannot copy over 5 GiB on S3, and does not wait for Azure to finish a copy.
"""

from collections.abc import Callable, Iterator
from typing import Protocol


class Parts(Protocol):
    """An object that is being uploaded in numbered parts, in any order."""

    def send(self, number: int, data: memoryview) -> None: ...

    def complete(self) -> None: ...

    def abort(self) -> None:
        """Quick, and never raises. What is left is swept by the next run."""


class Api(Protocol):
    def keys(self, prefix: str) -> Iterator[str]:
        """The keys of all objects below a folder, in any order, without the marks of folders."""

    def copy(self, key: str, new_key: str, size_bytes: int) -> None:
        """On the server, and whole by the time that it returns."""

    def begin_upload(self, key: str) -> Parts: ...

    def sweep(self, prefix: str, is_ours: Callable[[str], bool]) -> int:
        """Abort and count the unfinished uploads whose keys pass `is_ours`."""
