"""The search behind `--sb-find-max`: double until a count fails, then halve the gap."""

import os


class Bisection:
    def __init__(self, limit: int) -> None:
        self.id = os.urandom(6).hex()
        self.limit = limit
        self.count = 1
        """The count to try now."""
        self._held = 0
        self._failed: int | None = None

    def advance(self, held: bool) -> bool:
        """Take the outcome at `count`, and say whether there is another count to try."""
        if held:
            self._held = self.count
        else:
            self._failed = self.count
        if self._failed is None:
            self.count = min(2 * self._held, self.limit)
        else:
            self.count = (self._held + self._failed) // 2
        return self.count > self._held
