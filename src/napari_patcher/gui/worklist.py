"""The list of a folder's slides, with where each stands."""

from pathlib import Path

from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtGui import QIcon, QImage, QPainter, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_patcher.cohort.worklist import Standing, standing, thumbnail
from napari_patcher.errors import FileError
from napari_patcher.gui.controls import Panel, plain_tip
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.opening import Opener
from napari_patcher.gui.tasks import Latest
from napari_patcher.gui.view.drawing import to_image
from napari_patcher.gui.view.stage import Stage
from napari_patcher.slides.names import slide_name
from napari_patcher.stains.names import parse_name
from napari_patcher.wording import counted
from napari_patcher.work.state import State

ICON = 52
WIDTH = 232
SETTLE_MS = 1200
"""Long enough for a change to have been saved."""


class Worklist(Panel):
    def __init__(self, desk: Desk, stage: Stage, opener: Opener) -> None:
        super().__init__(desk)
        self._opener = opener
        self.standings: dict[Path, Standing] = {}
        self._unreadable: dict[Path, Standing] = {}
        self._without_picture: list[Path] = []
        self._stale: dict[Path, None] = {}
        self._asked: Path | None = None
        self.loader = Latest(self)
        self.loader.ready.connect(self._on_loaded)
        self.note(self._tally, kind="title")
        self.slides = QListWidget(iconSize=QSize(ICON, ICON))
        self.slides.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slides.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.slides.itemClicked.connect(lambda item: self._open(self.slides.row(item)))
        self.column.addWidget(self.slides, 1)
        self.row(
            self.button(
                "‹ Back",
                "Open the slide before",
                lambda: self._go(-1),
                key="PgUp",
                when=lambda: self._neighbour(-1) is not None,
            ),
            self.button(
                "Next slide ›",
                "Open the next slide",
                lambda: self._go(1),
                key="PgDown",
                when=lambda: self._neighbour(1) is not None,
            ),
        )
        self.on_refresh(self._prepare_next)
        self.on_refresh(self._highlight_open_slide)
        self.setFixedWidth(WIDTH)
        self.dock = stage.dock(self, "Slides", Qt.DockWidgetArea.LeftDockWidgetArea)
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS, timeout=self._load)
        desk.cohort_changed.connect(self._list)
        desk.opened.connect(self._on_opened)
        desk.changed.connect(self._on_changed)
        desk.exported.connect(self._reload)

    def _list(self) -> None:
        self.loader.forget()
        self.slides.clear()
        self.standings, self._unreadable = {}, {}
        self._without_picture = list(self.desk.cohort)
        self._asked = self.desk.cohort[0] if self.desk.cohort else None
        blank = _icon(QImage())
        for path in self.desk.cohort:
            self.slides.addItem(QListWidgetItem(blank, _caption(path, None)))
        self.dock.setVisible(len(self.desk.cohort) > 1)
        self._reload()

    def _row(self) -> int:
        """The slide that was asked for last, even if it could not be opened."""
        return self.desk.cohort.index(self._asked) if self._asked in self.desk.cohort else -1

    def _go(self, by: int) -> None:
        if (row := self._neighbour(by)) is not None:
            self._open(row)

    def _neighbour(self, by: int) -> int | None:
        """Slides that are matched to another need no work, so they come only if no other does."""
        cohort = self.desk.cohort
        rows = range(self._row() + by, len(cohort) if by > 0 else -1, by)
        waiting = (
            row for row in rows if self.standings.get(cohort[row], Standing()).stage != "matched"
        )
        return next(waiting, rows[0] if rows else None)

    def _open(self, row: int) -> None:
        self._asked = self.desk.cohort[row]
        self._opener.open([self._asked])

    def _on_opened(self) -> None:
        desk = self.desk
        if desk.work and desk.slide.path in desk.cohort:
            self._asked = desk.slide.path
            self._reload()  # the slide that was left may have changed how its stains stand
        elif desk.work and desk.cohort:
            desk.list_cohort([])

    def _highlight_open_slide(self) -> None:
        desk = self.desk
        if desk.idle and desk.work and desk.slide.path in desk.cohort:
            self.slides.setCurrentRow(desk.cohort.index(desk.slide.path))

    def _prepare_next(self) -> None:
        row, desk = self._neighbour(1), self.desk
        if row is not None and desk.has_mask and desk.idle:
            self._opener.background.prefetch(desk.cohort[row])

    def _on_changed(self, before: State, now: State) -> None:
        desk = self.desk
        if desk.slide.path in desk.cohort:
            everyone = len(before.partners) != len(now.partners)
            self._stale |= dict.fromkeys(desk.cohort if everyone else [desk.slide.path])
            self._settle.start()

    def _reload(self) -> None:
        self._stale = dict.fromkeys(self.desk.cohort)
        QTimer.singleShot(0, self._load)

    def _load(self) -> None:
        """Fetch standings, which are quick, and then pictures, one at a time."""
        if self._stale and not self.loader.busy:
            paths, self._stale = list(self._stale), {}
            self.loader.ask(lambda: {path: standing(path) for path in paths})
        elif self._without_picture and not self.loader.busy:
            path = self._without_picture[0]
            self.loader.ask(lambda: (path, _picture(path)))

    def _on_loaded(self, loaded: dict[Path, Standing] | tuple[Path, QImage | Standing]) -> None:
        if isinstance(loaded, tuple):
            path, picture = loaded
            self._without_picture.remove(path)
            if isinstance(picture, Standing):
                self._unreadable[path] = picture
            else:
                self.slides.item(self.desk.cohort.index(path)).setIcon(_icon(picture))
            loaded = {path: self.standings.get(path, Standing())}
        for path, found in loaded.items():
            found = self.standings[path] = self._unreadable.get(path, found)
            item = self.slides.item(self.desk.cohort.index(path))
            item.setText(_caption(path, found))
            item.setToolTip(plain_tip(path.name, found.warning))
        self.refresh()
        if not self._settle.isActive():
            self._load()

    def _tally(self) -> str:
        done = sum(found.finished for found in self.standings.values())
        return f"{counted(len(self.desk.cohort), 'slide')}, {done:,} reviewed"


def _picture(path: Path) -> QImage | Standing:
    try:
        return to_image(thumbnail(path, 2 * ICON))
    except FileError as error:
        return Standing("unreadable", warning=error.cause)


def _icon(picture: QImage) -> QIcon:
    square = QPixmap(2 * ICON, 2 * ICON)
    square.fill(Qt.GlobalColor.transparent)
    with QPainter(square) as painter:
        painter.drawImage(ICON - picture.width() // 2, ICON - picture.height() // 2, picture)
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)
    return icon


def _caption(path: Path, found: Standing | None) -> str:
    name = parse_name(slide_name(path))
    title = slide_name(path)
    if name.stain and name.case.isdigit():
        title = f"Case {name.case}{f'.{name.section}' * bool(name.section)}, {name.stain}"
    stain = f"{name.stain}, " if name.stain and not name.case.isdigit() else ""
    lines = [title, stain + found.stage if found else ""]
    if found and found.patches:
        lines.append(f"{found.approved:,} of {found.patches:,} approved")
    if found and found.warning:
        lines.append(f"⚠ {found.warning}")
    return "\n".join(lines)
