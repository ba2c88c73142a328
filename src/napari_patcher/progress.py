"""How long steps report progress and are cancelled, without knowing who is listening."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[float, str], None]
"""Called with the fraction done and what is happening. It cancels by raising `Cancelled`."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the step that called it."""


def silent(fraction: float, doing: str) -> None:
    """Ignore progress."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Return the progress of a sub-step that fills `start` to `end` of the whole."""
    return lambda fraction, doing: progress(start + fraction * (end - start), doing)


def each(items: Sequence[T], progress: Progress, doing: str) -> Iterator[tuple[T, Progress]]:
    """Yield each item with its equal share of `progress`."""
    for index, item in enumerate(items):
        share = part(progress, index / len(items), (index + 1) / len(items))
        share(0, doing)
        yield item, share
