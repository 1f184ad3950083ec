"""Tells a mere departure from a violation, among the sentences that the checks yield."""

from collections.abc import Iterable, Iterator


class Departure(str):
    """It breaks a written rule, but MLCommons let such a submission through. It only warns."""

    __slots__ = ()


def departures(messages: Iterable[str], is_tolerated: bool) -> Iterator[str]:
    return (Departure(message) if is_tolerated else message for message in messages)
