"""Reading tables as people save them, and writing tables in which text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from napari_patcher.errors import FileError

MOST_TABLE_BYTES = 256 * 2**20
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = ",;\t|"
MOST_ROWS = 1_000_000
_MOST_TITLE_ROWS = 50
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "median"}
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


@dataclass(frozen=True)
class Table:
    """The headings and the rows below them, all as text."""

    titles: list[str]
    """The headings as the file spells them."""
    cells: list[tuple[int, list[str]]]
    """Each row that isn't empty, with its number as a spreadsheet shows it."""

    @cached_property
    def headings(self) -> list[str]:
        return [heading(title) for title in self.titles]

    @cached_property
    def rows(self) -> list[tuple[int, dict[str, str]]]:
        return [(number, dict(zip(self.headings, row, strict=True))) for number, row in self.cells]


def heading(text: str) -> str:
    """Return a heading in lower case and without punctuation: `case id` for `Case_ID:`."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).casefold()))


def read_table(path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> Table:
    """Return the rows below the first one that `is_header`, from a CSV file or a workbook."""
    try:
        if path.stat().st_size > MOST_TABLE_BYTES:
            raise FileError(path, f"is over the limit of {MOST_TABLE_BYTES >> 20} MB for a table")
        # Short rows stay within the limit on bytes in numbers that would take minutes to parse.
        if path.read_bytes().count(b"\n") > MOST_ROWS:
            raise FileError(path, f"has more rows than the limit of {MOST_ROWS:,}")
        for rows in _sheets(path) if path.suffix.lower() in _WORKBOOKS else _readings(path):
            numbered = enumerate(rows, 1)
            if titles := _find_titles(numbered, is_header):
                body = list(_body(path, list(map(heading, titles)), numbered))
                return Table(titles, _less_totals(body))
    except OSError as error:
        raise FileError(path, f"cannot be read ({error.strerror or error})") from error
    except csv.Error as error:
        raise FileError(path, f"is not a table that can be read ({error})") from error
    raise FileError(path, f"has no row of headings with {wanted}")


def write_table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    return write_cells([columns, *([row.get(column) for column in columns] for row in rows)])


def write_cells(rows: Iterable[Sequence[Any]]) -> bytes:
    """Return a CSV file. Text that a spreadsheet would take for a formula gets a leading `'`.

    Excel reads UTF-8 only after a byte-order mark, so a table that is not all ASCII has one.
    """
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    content = text.getvalue()
    return content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace")


def inert_path(path: str) -> str:
    """Return a relative path that still leads to its file after `write_table`."""
    return f"./{path}" if _FORMULA.match(path) else path


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell.strip()


def _find_titles(
    rows: Iterator[tuple[int, list[str]]], is_header: Callable[[list[str]], bool]
) -> list[str]:
    with suppress(csv.Error):  # the quotes make sense only with the right separator
        for _, cells in islice(rows, _MOST_TITLE_ROWS):
            if is_header([heading(cell) for cell in cells]):
                return [_from_text(cell) for cell in cells]
    return []


def _body(
    path: Path, headings: list[str], rows: Iterable[tuple[int, list[str]]]
) -> Iterator[tuple[int, list[str]]]:
    for number, cells in rows:
        if any(cell.strip() for cell in cells[len(headings) :]):
            raise FileError(path, f"row {number} has more cells than there are headings")
        if any(cell.strip() for cell in cells) and list(map(heading, cells[:2])) != headings[:2]:
            padded = [*map(_from_text, cells), *[""] * len(headings)]
            yield number, padded[: len(headings)]


def _less_totals(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Return the rows without those of totals that a spreadsheet's user has put below them."""
    while len(rows) > 1 and heading(next(filter(None, rows[-1][1]), "")) in _TOTALS:
        rows.pop()
    return rows


def _readings(path: Path) -> Iterator[Iterator[list[str]]]:
    """Yield the file's rows by each separator: only the right one will give the headings."""
    from charset_normalizer import from_path

    text = from_path(path, cp_isolation=["utf_8", "utf_16"], threshold=1).best()
    if text is None:
        cause = "its encoding is not UTF-8, and a Windows or Mac code page could be misread"
        raise FileError(path, f"{cause}; save it as “CSV UTF-8” or as .xlsx")
    for separator in _SEPARATORS:
        lines = io.StringIO(str(text), newline=None)
        yield csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _sheets(path: Path) -> Iterator[Iterator[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
            rows = sheet.to_python(skip_empty_area=False)
            # A cell that is merged down over several rows, such as a patient's, holds for each.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            yield ([_cell_text(cell) for cell in row] for row in rows)
    except CalamineError as error:
        raise FileError(path, f"is not a workbook that can be read ({error})") from error


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
