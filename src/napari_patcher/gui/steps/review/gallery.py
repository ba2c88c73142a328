"""The patches under review as they will be exported, in a strip that scrolls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qtpy.QtCore import (
    QAbstractListModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPointF,
    QRect,
    QSize,
    Qt,
)
from qtpy.QtGui import QColor, QKeyEvent, QPainter, QResizeEvent
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from napari_patcher.geometry import Patch
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import ORANGE, STATUS_COLOURS, STATUS_SIGNS, YELLOW
from napari_patcher.gui.steps.review.thumbnails import Thumbnails
from napari_patcher.gui.view.drawing import draw_tag, pen
from napari_patcher.patchers.entries import Entry, Status
from napari_patcher.slides.base import Slide

SIDE, BORDER, CAPTION = 112, 7, 16


@dataclass(frozen=True, slots=True)
class Picture:
    """One image of a tile. A tile has several where a patch is matched in other stains."""

    slide: Slide | None
    patch: Patch | None
    status: Status
    doubtful: bool
    caption: str


class Gallery(QListView):
    def __init__(
        self, app: AppState, thumbnails: Thumbnails, matches: Callable[[Entry], list[Picture]]
    ) -> None:
        super().__init__()
        self.app, self.thumbnails = app, thumbnails
        self.entries: Sequence[Entry] = ()
        self.rows: dict[int, int] = {}
        """Each patch's row, by its number."""
        self.order: Callable[[Sequence[Entry]], Sequence[Entry]] = lambda entries: entries
        self._matches, self._stains = matches, 0
        self.shows_matches = True
        self._following = False
        self._model = _Rows(self)
        self.setModel(self._model)
        self.setItemDelegate(_Tiles(self))
        self.setFlow(self.Flow.LeftToRight)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setResizeMode(self.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setMinimumHeight(SIDE + 2 * BORDER + CAPTION + 20)
        self.selectionModel().selectionChanged.connect(self._on_selection)
        thumbnails.loaded.connect(self.viewport().update)
        app.selected.connect(self._follow_selection)
        app.changed.connect(self.relist)
        app.opened.connect(self.relist)

    def sizeHint(self) -> QSize:
        return QSize(600, self.minimumHeight())

    def pictures(self, entry: Entry) -> list[Picture]:
        caption = f"{entry.number} {entry.label}{' ✎' * bool(entry.note)}"
        own = Picture(self.app.slide, entry.patch, entry.status, bool(entry.doubts), caption)
        return [own, *self._matches(entry)] if self.shows_matches else [own]

    def show_matches(self, shown: bool) -> None:
        self.shows_matches = shown
        self.relist()

    def relist(self) -> None:
        entries, stains = (
            self.order(self.app.entries),
            len(self.app.state.partners) * self.shows_matches,
        )
        rows = {entry.number: row for row, entry in enumerate(entries)}
        if (rows, stains) == (self.rows, self._stains):
            self.entries = entries
            self.viewport().update()
            return
        self._following = True
        self._model.beginResetModel()
        self.entries, self.rows, self._stains = entries, rows, stains
        self._model.endResetModel()
        self._following = False
        self._follow_selection()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """One strip where there is room for one row; a sheet once the dock is pulled up."""
        self.setWrapping(self.height() > 1.8 * self.minimumHeight())
        super().resizeEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.text():  # letters are review keys, not a search
            super().keyPressEvent(event)

    def _on_selection(self) -> None:
        if self._following:
            return
        rows = [
            row
            for span in self.selectionModel().selection()
            for row in range(span.top(), span.bottom() + 1)
        ]
        current = self.currentIndex().row()
        rows.sort(key=lambda row: row == current)
        self._following = True
        self.app.select([self.entries[row].number for row in rows])
        self._following = False
        self.app.pointed_at.emit()

    def _follow_selection(self) -> None:
        if self._following:
            return
        rows = [self.rows[number] for number in self.app.selection if number in self.rows]
        selection, chosen = QItemSelection(), set(rows)
        starts = sorted(row for row in chosen if row - 1 not in chosen)
        for first, last in zip(
            starts, sorted(r for r in chosen if r + 1 not in chosen), strict=True
        ):
            selection.select(self._model.index(first), self._model.index(last))
        self._following = True
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        if rows:
            current = self._model.index(rows[-1])
            self.selectionModel().setCurrentIndex(
                current, QItemSelectionModel.SelectionFlag.NoUpdate
            )
            self.scrollTo(current, self.ScrollHint.PositionAtCenter)
        self._following = False


class _Rows(QAbstractListModel):
    def __init__(self, gallery: Gallery) -> None:
        super().__init__(gallery)
        self._gallery = gallery

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._gallery.entries)

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        if role != Qt.ItemDataRole.ToolTipRole:
            return None
        entry = self._gallery.entries[index.row()]
        return ", ".join((f"Patch {entry.number}", entry.status, *entry.doubts))


class _Tiles(QStyledItemDelegate):
    def __init__(self, gallery: Gallery) -> None:
        super().__init__(gallery)
        self._gallery = gallery

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        pictures = len(self._gallery.pictures(self._gallery.entries[index.row()]))
        return QSize(pictures * (SIDE + 4) + 2 * BORDER - 4, SIDE + 2 * BORDER + CAPTION)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        painter.save()
        selected = option.state & QStyle.StateFlag.State_Selected
        if selected:
            painter.fillRect(option.rect.adjusted(1, 1, -1, -1), QColor(YELLOW))
        ink = QColor("black") if selected else option.palette.text().color()
        left, top = option.rect.left() + BORDER, option.rect.top() + BORDER
        for place, picture in enumerate(self._gallery.pictures(self._gallery.entries[index.row()])):
            frame = QRect(left + place * (SIDE + 4), top, SIDE, SIDE)
            draw_picture(painter, frame, picture, self._gallery.thumbnails)
            painter.setPen(ink)
            caption = painter.fontMetrics().elidedText(
                picture.caption, Qt.TextElideMode.ElideRight, SIDE
            )
            below = QRect(frame.left(), frame.bottom() + 3, SIDE, CAPTION + 2)
            painter.drawText(below, Qt.AlignmentFlag.AlignCenter, caption)
        painter.restore()


def draw_picture(painter: QPainter, frame: QRect, picture: Picture, thumbnails: Thumbnails) -> None:
    """Draw a patch with its status as a coloured frame and a sign, and its doubt as a mark."""
    painter.fillRect(frame, QColor(128, 128, 128, 60))
    if picture.slide is None or picture.patch is None:
        return
    side = round(frame.width() * painter.device().devicePixelRatioF())
    if (pixmap := thumbnails.patch(picture.slide, picture.patch, side)) is not None:
        painter.drawPixmap(frame, pixmap)
    colour = STATUS_COLOURS[picture.status]
    if picture.status is Status.REJECTED:
        painter.fillRect(frame, QColor(60, 60, 60, 130))
    if picture.status is not Status.UNREVIEWED:
        painter.setPen(pen(colour, 4))
        painter.drawRect(frame)
        draw_tag(painter, QPointF(frame.topLeft()), STATUS_SIGNS[picture.status], colour)
    if picture.doubtful:
        draw_tag(painter, QPointF(frame.right() - 18, frame.top() + 2), "?", ORANGE)
