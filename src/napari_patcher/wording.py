"""Counts, lists and tables, as messages and summaries spell them."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest


def counted(number: int, one: str, several: str = "") -> str:
    """Return `1 slide` or `1,200 slides`. `several` is for a plural that takes more than an s."""
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def listed(names: Iterable[str], most: int = 8) -> str:
    """Return `a, b and c`, or past `most` names, `a, b and 12 more`."""
    words = list(names)
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def tabulated(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Return rows in columns: the first ones flush left, and the numbers after them flush right."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[at]) if at < text_columns else cell.rjust(widths[at])
            for at, cell in enumerate(row)
        )
        for row in rows
    )
