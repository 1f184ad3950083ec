"""Seeds for writes that are repeated. A storage that deduplicates must not see the data twice."""

import os


def new_seed() -> str:
    return os.urandom(8).hex()


def seeds_ending_in(last: str, repeats: int) -> list[str]:
    """One for each repeat. Only the last one's data stays, so only that seed is on record."""
    return [*(new_seed() for _ in range(repeats - 1)), last]
