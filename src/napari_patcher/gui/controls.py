"""Buttons, labels and keys that keep themselves up to date, and the base of every panel."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QAction, QKeySequence, QShortcut
from qtpy.QtWidgets import (
    QApplication,
    QButtonGroup,
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from napari_patcher.gui.app_state import AppState

Action = Callable[[], object]
Condition = Callable[[], object]


class Panel(QWidget):
    """A column of controls. Its keys work while it is shown, and do what its buttons do."""

    def __init__(self, app: AppState) -> None:
        super().__init__()
        self.app = app
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(6, 4, 6, 4)
        self.column.setSpacing(5)
        self._refreshers: list[Action] = []
        app.refreshed.connect(self.refresh)

    def refresh(self) -> None:
        if self.isVisible():
            for refresher in self._refreshers:
                refresher()

    def showEvent(self, event: QEvent) -> None:
        super().showEvent(event)
        self.refresh()

    def on_refresh(self, refresher: Action) -> None:
        self._refreshers.append(refresher)

    def row(self, *widgets: QWidget, stretch: int | None = None) -> QWidget:
        """Add widgets side by side: equally wide, or with only the one at `stretch` growing."""
        row = QWidget()
        layout = QHBoxLayout(row)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for index, widget in enumerate(widgets):
            layout.addWidget(widget, int(stretch in (None, index)))
        self.column.addWidget(row)
        return row

    def heading(self, text: str) -> None:
        self.column.addWidget(QLabel(text, objectName="heading"))

    def label(self, text: str | Callable[[], str] = "", *, kind: str = "") -> QLabel:
        """Make a label of plain text. Given a function, it follows it, and hides when empty."""
        label = QLabel(text if isinstance(text, str) else "", objectName=kind, wordWrap=True)
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        label.setSizePolicy(_wrapping(label.sizePolicy()))
        if callable(text):

            def follow() -> None:
                label.setText(text())
                label.setVisible(bool(label.text()))

            self.on_refresh(follow)
        return label

    def note(self, text: str | Callable[[], str], *, kind: str = "note") -> QLabel:
        label = self.label(text, kind=kind)
        self.column.addWidget(label)
        return label

    def button(
        self,
        text: str | Callable[[], str],
        tip: str,
        action: Action,
        *,
        when: Condition = lambda: True,
        key: str = "",
        main: bool = False,
    ) -> QPushButton:
        """Make a button that is enabled only `when` it can work."""
        button = QPushButton(text if isinstance(text, str) else "", objectName="main" * main)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setToolTip(with_key(tip, key))
        guarded = self.app.guarded(action)
        button.clicked.connect(lambda: guarded())
        self.on_refresh(lambda: button.setEnabled(bool(when())))
        if callable(text):
            self.on_refresh(lambda: button.setText(text()))
        if key:
            self.key(key, button.click)
        return button

    def menu(
        self,
        text: str | Callable[[], str],
        tip: str,
        fill: Callable[[QMenu], object],
        *,
        when: Condition,
    ) -> QPushButton:
        """Make a button with a menu, which `fill` writes anew each time that it opens."""
        button = self.button(text, tip, lambda: None, when=when)
        menu = QMenu(button, toolTipsVisible=True)
        menu.aboutToShow.connect(menu.clear)
        menu.aboutToShow.connect(lambda: fill(menu))
        button.setMenu(menu)
        return button

    def item(self, menu: QMenu, text: str, action: Action, *, enabled: object = True) -> QAction:
        guarded = self.app.guarded(action)
        item = menu.addAction(text.replace("&", "&&"))
        item.triggered.connect(lambda: guarded())
        item.setEnabled(bool(enabled))
        return item

    def check(
        self, text: str, tip: str, action: Action = lambda: None, *, on: bool = False, key: str = ""
    ) -> QCheckBox:
        box = QCheckBox(text, checked=on, toolTip=with_key(tip, key))
        box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        guarded = self.app.guarded(action)
        box.toggled.connect(lambda: guarded())
        if key:
            self.key(key, box.click)
        return box

    def slider(self, text: str, tip: str, least: int, most: int) -> QSlider:
        """Add a row with a slider. The row is the slider's parent."""
        slider = QSlider(Qt.Orientation.Horizontal, minimum=least, maximum=most, toolTip=tip)
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.row(QLabel(text, minimumWidth=80), slider, stretch=1)
        return slider

    def choices(
        self, options: Sequence[tuple[str, str, str]], chosen: Action, *, when: Condition
    ) -> QButtonGroup:
        """Make buttons, from each option's text, tip and key, of which one is always down."""
        group = QButtonGroup(self)
        for index, (text, tip, key) in enumerate(options):
            button = self.button(text, tip, chosen, when=when, key=key)
            button.setCheckable(True)
            group.addButton(button, index)
        group.button(0).setChecked(True)
        return group

    def key(self, keys: str, action: Action, *, when: Condition = lambda: True) -> QShortcut:
        guarded = self.app.guarded(action)
        shortcut = QShortcut(QKeySequence(keys), self)
        shortcut.activated.connect(lambda: guarded() if when() else None)
        return shortcut

    def held_key(self, keys: str, held: Callable[[bool], object]) -> None:
        """Call `held` with True when a key goes down, and with False when it comes up."""
        release = _Release(self, lambda: held(False))
        shortcut = QShortcut(QKeySequence(keys), self)
        shortcut.setAutoRepeat(False)
        shortcut.activated.connect(lambda: held(True))
        shortcut.activated.connect(release.wait)

    def ask_file(self, title: str, kinds: str, *, save_as: str = "") -> Path | None:
        start = self.app.preferences.folder or str(Path.home())
        if save_as:
            name, kind = QFileDialog.getSaveFileName(self, title, str(Path(start, save_as)), kinds)
            endings = [word.strip("(*)") for word in kind.split() if "*." in word]
            if name and endings and not name.lower().endswith(tuple(endings)):
                name = self._with_ending(name, endings[0], kinds)
        else:
            name, _ = QFileDialog.getOpenFileName(self, title, start, kinds)
        return self._chosen(name, Path(name).parent)

    def ask_folder(self, title: str) -> Path | None:
        start = self.app.preferences.folder or str(Path.home())
        name = QFileDialog.getExistingDirectory(self, title, start)
        return self._chosen(name, Path(name))

    def _with_ending(self, name: str, ending: str, kinds: str) -> str:
        """Add the chosen kind's ending, unless the name has that of another kind on offer."""
        if Path(name).suffix and f"*{Path(name).suffix.lower()}" in kinds:
            return name
        taken = Path(name + ending).exists()
        if taken and not self.app.ask(f"{name}{ending} exists already.", "Replace it"):
            return ""
        return name + ending

    def _chosen(self, name: str, folder: Path) -> Path | None:
        if not name:
            return None
        self.app.remember(folder=str(folder))
        return Path(name)


class _Release(QObject):
    """Waits for a held key to come up, whichever widget has the focus by then."""

    def __init__(self, parent: QObject, released: Action) -> None:
        super().__init__(parent)
        self._released = released

    def wait(self) -> None:
        QApplication.instance().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        up = event.type() == QEvent.Type.KeyRelease and not event.isAutoRepeat()
        if up or event.type() == QEvent.Type.WindowDeactivate:
            QApplication.instance().removeEventFilter(self)
            self._released()
        return False


def _wrapping(policy: QSizePolicy) -> QSizePolicy:
    policy.setHeightForWidth(True)
    return policy


def with_key(tip: str, key: str) -> str:
    native = QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
    return f"{tip} (key: {native})" if key else tip


def plain_tip(*lines: str) -> str:
    """Return a tooltip in which a user's words stay text: Qt would read tags in them."""
    return f"<qt>{'<br>'.join(html.escape(line) for line in lines if line)}</qt>"
