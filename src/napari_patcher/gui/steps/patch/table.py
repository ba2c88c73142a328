"""The table that compares the patchers' results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QHeaderView, QPushButton, QTableWidget, QTableWidgetItem

from napari_patcher.gui.colours import look_of
from napari_patcher.work.state import Result, State

ROW_HEIGHT = 24
BEST = "★ "


@dataclass(frozen=True)
class Column:
    title: str
    tip: str
    text: Callable[[Result, float | None], str]
    merit: Callable[[Result], float]
    """Higher is better."""


def _percent(title: str, tip: str, measure: str, sign: int = 1) -> Column:
    def value(result: Result) -> float:
        return round(float(getattr(result.measures, measure)), 1)

    return Column(title, tip, lambda r, mpp: f"{value(r):.1f} %", lambda r: sign * value(r))


def _sides(result: Result) -> np.ndarray:
    return np.array([entry.patch.side_px for entry in result.entries] or [0])


def _sizes(result: Result, mpp: float | None) -> str:
    least, most = (f"{side * (mpp or 1):,.0f}" for side in np.percentile(_sides(result), (0, 100)))
    return f"{least if least == most else f'{least}–{most}'} {'µm' if mpp else 'px'}"


COLUMNS = (
    Column(
        "Patches",
        "How many patches there are. The star marks the fewest to review.",
        lambda r, mpp: f"{len(r.entries):,}",
        lambda r: -len(r.entries),
    ),
    _percent("Coverage", "How much of the epithelium lies in some patch", "coverage"),
    _percent("Full thickness", "How much of it is shown from surface to base", "full_thickness"),
    _percent("Overlap", "How much of the patched area is patched twice", "overlap", -1),
    _percent("Epithelium", "How much of the patched area is epithelium", "purity"),
    _percent(
        "Score", "The study's score: 0.8 × coverage + 0.2 × the share of epithelium", "study_score"
    ),
    Column(
        "Sizes",
        "The smallest and largest side. The star marks the most even sizes.",
        _sizes,
        lambda r: -round(float(np.log(_sides(r).clip(1)).std()), 3),
    ),
    Column("Time", "How long it took", lambda r, mpp: f"{r.seconds:.2f} s", lambda r: -r.seconds),
)


class ResultsTable(QTableWidget):
    ticked = Signal(int, bool)
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__(0, len(COLUMNS) + 2)
        self.keys: list[int] = []
        self.setHorizontalHeaderLabels(["Show", *(column.title for column in COLUMNS), ""])
        for index, column in enumerate(COLUMNS, start=1):
            self.horizontalHeaderItem(index).setToolTip(column.tip)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setStretchLastSection(True)
        self.setStyleSheet("QHeaderView::section { padding: 3px 1px; }")  # to fit a small screen
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setShowGrid(False)
        self.setMinimumHeight(5 * ROW_HEIGHT + 14)
        self.itemChanged.connect(self._on_item_changed)

    def sizeHint(self) -> QSize:
        return QSize(600, self.minimumHeight())

    def fill(self, state: State, shown: frozenset[int], mpp: float | None) -> None:
        self.blockSignals(True)
        self.keys = [result.key for result in state.results]
        self.setRowCount(len(state.results))
        rivals = [result for result in state.results if result.entries]
        for index, column in enumerate(COLUMNS, start=1):
            best = max(map(column.merit, rivals)) if len(rivals) > 1 else None
            for row, result in enumerate(state.results):
                wins = result in rivals and column.merit(result) == best
                self.setItem(row, index, _figure(column.text(result, mpp), wins))
        for row, result in enumerate(state.results):
            self.setItem(row, 0, _name(state, result, result.key in shown))
            self._button(row).setText("Under review" if result is state.chosen else "Review")
            self._button(row).setEnabled(bool(result.entries))
            self._button(row).setChecked(result is state.chosen)
        self.blockSignals(False)

    def _button(self, row: int) -> QPushButton:
        if not self.cellWidget(row, len(COLUMNS) + 1):
            button = QPushButton(checkable=True, toolTip="Review and export these patches")
            button.setStyleSheet("padding: 1px 6px; margin: 1px")
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(partial(self._on_button, row))
            self.setCellWidget(row, len(COLUMNS) + 1, button)
        return self.cellWidget(row, len(COLUMNS) + 1)

    def _on_button(self, row: int, checked: bool) -> None:
        self._button(row).setChecked(not checked)
        self.chosen.emit(self.keys[row])

    def _on_item_changed(self, item: QTableWidgetItem) -> None:
        self.ticked.emit(self.keys[item.row()], item.checkState() == Qt.CheckState.Checked)


def _name(state: State, result: Result, shown: bool) -> QTableWidgetItem:
    swatch = QPixmap(16, 16)
    swatch.fill(QColor("white"))
    with QPainter(swatch) as painter:
        painter.fillRect(1, 1, 14, 14, QColor(look_of(state, result).colour))
    item = QTableWidgetItem(QIcon(swatch), state.title(result) + " (outdated)" * result.outdated)
    item.setCheckState(Qt.CheckState.Checked if shown else Qt.CheckState.Unchecked)
    settings = result.settings
    sizes = ", ".join(f"{size:g}" for size in settings.sizes) or "automatic"
    item.setToolTip(
        f"Tilt: {settings.tilt}. Sizes: {sizes}. Overlap: {settings.overlap_percent:g} %."
    )
    return item


def _figure(text: str, best: bool) -> QTableWidgetItem:
    item = QTableWidgetItem(BEST * best + text)
    item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    font = item.font()
    font.setBold(best)
    item.setFont(font)
    return item
