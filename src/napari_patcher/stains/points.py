"""Tables of points, with `x` and `y` among their columns."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from napari_patcher.errors import FileError
from napari_patcher.geometry import Points
from napari_patcher.numbers import decimal_marks, number_in
from napari_patcher.slides.base import Slide
from napari_patcher.tables import Table, read_table, write_cells

OVERHANG = 0.1
"""A point may lie this share of the slide's size beyond its edge; further, it is of another."""
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


@dataclass(frozen=True, eq=False)
class PointTable:
    table: Table
    points: Points

    def moved_to(self, points: Points) -> bytes:
        """Return the table as CSV with other points. Those that are not a number are left empty."""
        x, y = (self.table.headings.index(axis) for axis in "xy")
        rows = [[_kept(cell) for cell in cells] for _, cells in self.table.cells]
        for row, point in zip(rows, points.round(3).tolist(), strict=True):
            row[x], row[y] = ("" if math.isnan(value) else value for value in point)
        return write_cells([self.table.titles, *rows])


def read_points(path: Path, slide: Slide) -> PointTable:
    """Read points that lie on `slide`, in its full-resolution pixels."""
    table = read_table(path, lambda headings: {"x", "y"} <= set(headings), "the columns x and y")
    for name in "xy":
        if table.headings.count(name) > 1:
            raise FileError(path, f"has two columns called {name}")
    marks = decimal_marks(row[axis] for _, row in table.rows for axis in "xy")
    points = [_point(path, number, row, slide, marks) for number, row in table.rows]
    return PointTable(table, np.array(points, float).reshape(-1, 2))


def _point(
    path: Path, number: int, row: dict[str, str], slide: Slide, marks: list[str]
) -> tuple[float, float]:
    x, y = (number_in(row[axis], marks[0]) for axis in "xy")
    if math.isnan(x) or math.isnan(y):
        raise FileError(path, f"row {number} needs a number for both x and y")
    if len(marks) > 1 and (unclear := [row[axis] for axis in "xy" if "," in row[axis]]):
        cause = "could have a decimal comma or set thousands apart; write it without a comma"
        raise FileError(path, f"row {number}: {unclear[0]} {cause}")
    box = slide.box.grown(OVERHANG * max(slide.width, slide.height))
    if not (box.left <= x <= box.right and box.top <= y <= box.bottom):
        size = f"{slide.width:,} × {slide.height:,} px"
        raise FileError(path, f"row {number}: {x:g}, {y:g} lies outside {slide.name} ({size})")
    return x, y


def _kept(cell: str) -> str | Decimal:
    """As text, a negative number would be written with the mark that disarms a formula."""
    return Decimal(cell) if _NEGATIVE.fullmatch(cell) else cell
