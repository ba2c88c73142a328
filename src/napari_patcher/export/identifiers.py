"""Numbers and names of cases and patients, as people type them and spreadsheets save them."""

import re
import unicodedata
from decimal import Decimal

from napari_patcher.slides.case_names import accession_in

_EXPONENT = re.compile(r"\d(?:[.,]\d+e\+?|e\+)\d{1,2}", re.I)


def identifier(text: str) -> str:
    """Return a name in one spelling: `61` for `Case 061`, `case_61`, `61.0` and `6.1E+01`."""
    text = unicodedata.normalize("NFKC", text).casefold().strip()
    if (number := _in_exponent_form(text)) is not None:
        text = f"{number:f}"
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", text)
    words = [word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text)]
    return " ".join(words[1:] if words[:1] == ["case"] and words[1:] else words)


def without_separators(text: str) -> str:
    """Return only the letters and digits, so that `12-034` and `12,034` are `12034`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold()).lstrip("0")


def rounded_from(cell: str) -> range:
    """Return the numbers that a cell like `1.23E+05` may stand for; none if no digit is lost."""
    number = _in_exponent_form(cell)
    lost = int(number.as_tuple().exponent) if number else 0
    if not number or lost <= 0:
        return range(0)
    half: int = 10**lost // 2
    return range(int(number) - half, int(number) + half)


def looks_like_identifier(cell: str) -> bool:
    """Return whether a cell has a long number, a date or an accession number, or is like `P017`."""
    found = re.search(r"\d{5}|\d+[-./]\d+[-./]\d+|^[^\W\d]{1,4}[- ]?\d{3,}$", cell)
    return bool(found or accession_in(cell))


def _in_exponent_form(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _EXPONENT.fullmatch(text) else None
