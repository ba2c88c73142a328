"""Numbers as people type and spreadsheets save them: with a decimal point or comma."""

import math
import re
from collections.abc import Iterable

from napari_patcher.errors import SettingError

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


def parse_number(text: str, name: str) -> float:
    """Return a typed number. `name` is what the user knows it as."""
    word = text.strip()
    marks = decimal_marks([word])
    number = number_in(word, marks[0])
    if not math.isfinite(number):
        raise SettingError(f"{name} must be a plain number, such as 0.5; not “{text}”")
    if len(marks) > 1 and "," in word:
        cause = "could have a decimal comma or set thousands apart; write it without a comma"
        raise SettingError(f"{name}: “{text}” {cause}")
    return number


def parse_numbers(text: str, name: str, count: int | None = None) -> tuple[float, ...]:
    """Return typed numbers: `64,128`, `64, 112.5` or `64; 112,5`. `112,5` is one number.

    Commas that give the `count` that is wanted always set numbers apart.
    """
    groups = [group.strip(",") for group in re.split(r"[;/%\s]+", text) if group.strip(",")]
    words = [word for group in groups for word in group.split(",")]
    if len(words) != count:
        # Between semicolons a comma is decimal. Beside spaces, it could be either.
        words = (
            groups
            if ";" in text
            else [w for g in groups for w in _split_at_commas(g, len(groups), name)]
        )
    if count and len(words) != count:
        raise SettingError(f"{name} must be {count} numbers; not “{text}”")
    return tuple(parse_number(word, name) for word in words)


def _split_at_commas(group: str, groups: int, name: str) -> list[str]:
    words = group.split(",")
    # Nobody lists a number with a leading 0, or one of a single digit after a larger one.
    like_decimals = any(re.fullmatch(r"\d|0\d+", word) for word in words[1:]) or words[0] == "0"
    if len(words) == 2 and like_decimals:
        return [group]
    if like_decimals or (groups > 1 and len(words) == 2 and len(words[1]) < 3):
        raise SettingError(f"{name}: “{group}” is unclear; set the numbers apart with semicolons")
    return words
