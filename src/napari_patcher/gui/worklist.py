"""The list of a folder's slides, with where each stands."""

from pathlib import Path

from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtGui import QIcon, QImage, QPainter, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_patcher.errors import FileError
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel, plain_tip
from napari_patcher.gui.opening import Opener
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.drawing import to_image
from napari_patcher.slides.case_names import parse_name
from napari_patcher.slides.names import slide_name
from napari_patcher.wording import counted
from napari_patcher.work.state import State
from napari_patcher.workspace.status import SlideStatus, next_to_work_on, slide_status, thumbnail

ICON = 52
WIDTH = 232
SETTLE_MS = 1200
"""Long enough for a change to have been saved."""


class Worklist(Panel):
    def __init__(self, app: AppState, display: Display, opener: Opener) -> None:
        super().__init__(app)
        self._opener = opener
        self.statuses: dict[Path, SlideStatus] = {}
        self._unreadable: dict[Path, SlideStatus] = {}
        self._without_picture: list[Path] = []
        self._stale: dict[Path, None] = {}
        self._asked: Path | None = None
        self.loader = LatestTask(self)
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
        self.dock = display.dock(self, "Slides", Qt.DockWidgetArea.LeftDockWidgetArea)
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS, timeout=self._load)
        app.cohort_changed.connect(self._list)
        app.opened.connect(self._on_opened)
        app.changed.connect(self._on_changed)
        app.exported.connect(self._reload)

    def _list(self) -> None:
        self.loader.forget()
        self.slides.clear()
        self.statuses, self._unreadable = {}, {}
        self._without_picture = list(self.app.cohort)
        self._asked = self.app.cohort[0] if self.app.cohort else None
        blank = _icon(QImage())
        for path in self.app.cohort:
            self.slides.addItem(QListWidgetItem(blank, _caption(path, None)))
        self.dock.setVisible(len(self.app.cohort) > 1)
        self._reload()

    def _row(self) -> int:
        """The slide that was asked for last, even if it could not be opened."""
        return self.app.cohort.index(self._asked) if self._asked in self.app.cohort else -1

    def _go(self, by: int) -> None:
        if (row := self._neighbour(by)) is not None:
            self._open(row)

    def _neighbour(self, by: int) -> int | None:
        return next_to_work_on(list(map(self.statuses.get, self.app.cohort)), self._row(), by)

    def _open(self, row: int) -> None:
        self._asked = self.app.cohort[row]
        self._opener.open([self._asked])

    def _on_opened(self) -> None:
        app = self.app
        if app.editor and app.slide.path in app.cohort:
            self._asked = app.slide.path
            self._reload()  # the slide that was left may have changed how its stains stand
        elif app.editor and app.cohort:
            app.list_cohort([])

    def _highlight_open_slide(self) -> None:
        app = self.app
        if app.idle and app.editor and app.slide.path in app.cohort:
            self.slides.setCurrentRow(app.cohort.index(app.slide.path))

    def _prepare_next(self) -> None:
        row, app = self._neighbour(1), self.app
        if row is not None and app.has_mask and app.idle:
            self._opener.background.prefetch(app.cohort[row])

    def _on_changed(self, before: State, now: State) -> None:
        app = self.app
        if app.slide.path in app.cohort:
            everyone = len(before.partners) != len(now.partners)
            stains = {Path(partner.path) for partner in now.partners}
            ours = [app.slide.path, *(path for path in app.cohort if path.absolute() in stains)]
            self._stale |= dict.fromkeys(app.cohort if everyone else ours)
            self._settle.start()

    def _reload(self) -> None:
        self._stale = dict.fromkeys(self.app.cohort)
        QTimer.singleShot(0, self._load)

    def _load(self) -> None:
        """Fetch statuses, which are quick, and then pictures, one at a time."""
        if self._stale and not self.loader.busy:
            paths, work, self._stale = list(self._stale), self.app.inputs.work, {}
            self.loader.ask(lambda: {path: slide_status(path, work) for path in paths})
        elif self._without_picture and not self.loader.busy:
            path = self._without_picture[0]
            self.loader.ask(lambda: (path, _picture(path)))

    def _on_loaded(
        self, loaded: dict[Path, SlideStatus] | tuple[Path, QImage | SlideStatus]
    ) -> None:
        if isinstance(loaded, tuple):
            path, picture = loaded
            self._without_picture.remove(path)
            if isinstance(picture, SlideStatus):
                self._unreadable[path] = picture
            else:
                self.slides.item(self.app.cohort.index(path)).setIcon(_icon(picture))
            loaded = {path: self.statuses.get(path, SlideStatus())}
        for path, found in loaded.items():
            found = self.statuses[path] = self._unreadable.get(path, found)
            item = self.slides.item(self.app.cohort.index(path))
            item.setText(_caption(path, found))
            item.setToolTip(plain_tip(path.name, found.warning))
        self.refresh()
        if not self._settle.isActive():
            self._load()

    def _tally(self) -> str:
        done = sum(found.finished for found in self.statuses.values())
        return f"{counted(len(self.app.cohort), 'slide')}, {done:,} reviewed"


def _picture(path: Path) -> QImage | SlideStatus:
    try:
        return to_image(thumbnail(path, 2 * ICON))
    except FileError as error:
        return SlideStatus("unreadable", warning=error.cause)


def _icon(picture: QImage) -> QIcon:
    square = QPixmap(2 * ICON, 2 * ICON)
    square.fill(Qt.GlobalColor.transparent)
    with QPainter(square) as painter:
        painter.drawImage(ICON - picture.width() // 2, ICON - picture.height() // 2, picture)
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)
    return icon


def _caption(path: Path, found: SlideStatus | None) -> str:
    name = (found and found.name) or parse_name(slide_name(path))
    title = slide_name(path)
    if name.stain and name.case.isdigit():
        title = f"Case {name.case}{f', section {name.section}' * bool(name.section)}"
    stain = f"{name.stain}, " if name.stain else ""
    lines = [title, stain + found.stage if found else ""]
    if found and found.patches:
        lines.append(f"{found.approved:,} of {found.patches:,} approved")
    if found and found.matches:
        lines.append("⚠ " * bool(found.warning) + found.matches)  # the tooltip has the reasons
    elif found and found.warning:
        lines.append(f"⚠ {found.warning}")
    return "\n".join(lines)
