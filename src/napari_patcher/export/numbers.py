"""Numbers as spreadsheets save them: with a decimal point or comma, and thousands set apart."""

import math
import re
from collections.abc import Iterable

_OTHER = {".": ",", ",": "."}
_SPELLINGS = {
    mark: re.compile(
        rf"[-+−]?(?:[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}


def decimal_marks(cells: Iterable[str]) -> list[str]:
    """Return the marks under which most cells are numbers: both, if all are like `1,200` or `7`."""
    texts = set(cells)
    fits = {mark: sum(map(bool, map(form.fullmatch, texts))) for mark, form in _SPELLINGS.items()}
    return [mark for mark, count in fits.items() if count == max(fits.values())]


def number_in(cell: str, mark: str) -> float:
    """Return the number, or NaN. `mark` is the decimal one wherever the cell leaves that open."""
    for decimal in (mark, _OTHER[mark]):
        if _SPELLINGS[decimal].fullmatch(cell):
            plain = re.sub(rf"[{_OTHER[decimal]}'’\s]", "", cell)
            try:
                return float(plain.replace(decimal, ".").replace("−", "-"))
            except ValueError:  # a sign or a mark, without a digit
                break
    return math.nan
