"""The window that the `napari-patcher` command opens: napari with only what a pathologist needs."""

import ctypes
import gc
import platform
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import ErrorNotification, notification_manager
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, QUrl
from qtpy.QtGui import QDesktopServices, QGuiApplication, QKeySequence
from qtpy.QtWidgets import QDockWidget, QMainWindow, QMenu, QMessageBox, QWidget

from napari_patcher.gui import sharing
from napari_patcher.gui.colours import BACKDROP
from napari_patcher.gui.graphics import find_graphics
from napari_patcher.gui.keys import key_table
from napari_patcher.gui.napari_private import (
    hide_qt5_notice,
    keep_window_settings_unsaved,
    stop_watching_all_events,
)
from napari_patcher.gui.problem_report import show_report
from napari_patcher.gui.widget import WIDTH, PatcherWidget
from napari_patcher.home import home
from napari_patcher.workspace.preferences import Preferences
from napari_patcher.workspace.problem_log import log_failure, log_libraries_and_crashes

NAPARI_DOCKS = "layer controls", "layer list"
SWITCH_SECONDS = 0.001
M_ARENA_MAX = -8


def launch(paths: Sequence[Path], *, demo: bool = False) -> None:
    # Qt 5 would round 150%, the usual scaling on Windows laptops, up to 200%.
    QGuiApplication.setHighDpiScaleFactorRoundingPolicy(
        Qt.HighDpiScaleFactorRoundingPolicy.PassThrough
    )
    share_freed_memory()
    log_libraries_and_crashes()
    notification_manager.notification_ready.connect(_log_uncaught)
    _quieten()
    _refuse_old_graphics()
    widget = build_window()
    tune_process(widget)
    opening = partial(widget.opener.open, paths) if paths else widget.opener.resume
    QTimer.singleShot(0, widget.opener.open_sample if demo else opening)
    napari.run()


def build_window() -> PatcherWidget:
    _quieten()
    viewer = napari.Viewer(title="Patcher", show=False, show_welcome_screen=False)
    viewer.theme = Preferences.load().theme or viewer.theme
    stop_watching_all_events(viewer)
    widget = PatcherWidget(viewer)
    widget.home.is_plugin = False
    # Not as a plugin: there a layer could be added while pint's registry is half loaded.
    widget.display.layers.warm_up()
    window = widget.display.canvas.window
    dock = widget.display.dock(widget, "Steps", Qt.DockWidgetArea.RightDockWidgetArea)
    dock.show()
    _replace_menus(window, widget, viewer)
    widget.display.canvas.invitation = "Drop a slide or a folder of slides here"
    viewer.canvas.background_color_override = BACKDROP
    keys = _NoNapariKeys(window)
    for target in (window, widget.display.canvas.widget):
        target.installEventFilter(keys)
    viewer.show()
    _show_napari(widget, False)
    window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.BottomDockWidgetArea)
    window.showMaximized()
    window.resizeDocks([dock], [WIDTH], Qt.Orientation.Horizontal)
    keep_window_settings_unsaved(window)
    return widget


def share_freed_memory() -> None:
    """On Linux each thread would keep what it has freed: 200 MB more on a large slide.

    This must come before the window starts its threads.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def tune_process(widget: PatcherWidget) -> None:
    """Make the process answer quickly. As a plugin we leave napari's process as it is."""
    # The Qt thread waits this long for each turn while a step runs in Python beside it.
    sys.setswitchinterval(SWITCH_SECONDS)
    # napari collects garbage for each layer that it removes; this leaves it little to go through.
    gc.freeze()
    widget.app.tasks.after_all(gc.freeze)  # with the libraries that load in the background


class _NoNapariKeys(QObject):
    """A stray key would otherwise hide a layer, transpose the slide or turn on 3D."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return event.type() in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease)


def _quieten() -> None:
    """Keep notices that are meant for programmers out of the pathologist's window."""
    for category in (DeprecationWarning, FutureWarning):
        warnings.filterwarnings("ignore", category=category)
    warnings.filterwarnings("ignore", "System theme detection")
    hide_qt5_notice()


def _log_uncaught(notification: object) -> None:
    if isinstance(notification, ErrorNotification):
        log_failure(notification.exception)


def _refuse_old_graphics() -> None:
    graphics = find_graphics()
    if not graphics.usable:
        QMessageBox.critical(None, "Patcher", str(graphics))
        sys.exit(f"napari-patcher: {graphics}")


def _show_napari(widget: PatcherWidget, shown: bool) -> None:
    window = widget.display.canvas.window
    widget.layers_button.setVisible(shown)
    for dock in window.findChildren(QDockWidget):
        if dock.objectName() in NAPARI_DOCKS:
            dock.setVisible(shown)
    window.statusBar().setVisible(shown)


def _replace_menus(window: QMainWindow, widget: PatcherWidget, viewer: Any) -> None:
    bar = window.menuBar()
    for action in bar.actions():
        bar.removeAction(action)
    opening = widget.open_step
    canvas = widget.display.canvas
    menus: dict[str, list[tuple[str, Any, str]]] = {
        "&File": [
            ("Open slide…", opening.choose_slide, "Ctrl+O"),
            ("Open folder…", opening.choose_folder, "Ctrl+Shift+O"),
            ("Open the sample", widget.opener.open_sample, ""),
            *((text, partial(action, widget), "") for text, action in sharing.ACTIONS.items()),
            ("Show the folder of saved work", _show_saved_work, ""),
            ("Quit", window.close, "Ctrl+Q"),
        ],
        "&View": [
            ("All slides\tCtrl+L", widget.app.home_asked.emit, ""),
            ("Whole slide\tHome", canvas.look_at_slide, ""),
            ("Light or dark", lambda: _switch_theme(viewer, widget), ""),
            ("Layer list", lambda: _show_napari(widget, window.statusBar().isHidden()), ""),
        ],
        "&Help": [
            ("Keys", lambda: _show_keys(window), "F1"),
            ("Report a problem…", lambda: show_report(widget), ""),
        ],
    }
    for title, items in menus.items():
        menu = bar.addMenu(title)
        for text, call, key in items:
            widget.item(menu, text, call).setShortcut(QKeySequence(key))
    files = bar.actions()[0].menu()
    recent = QMenu("Recent folders", files)
    files.insertMenu(files.actions()[2], recent)
    files.aboutToShow.connect(partial(_list_recent, recent, widget))


def _list_recent(menu: QMenu, widget: PatcherWidget) -> None:
    menu.clear()
    widget.home.fill_recent(menu)
    menu.setEnabled(not menu.isEmpty())


def _show_saved_work() -> None:
    home().mkdir(parents=True, exist_ok=True)
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(home())))


def _switch_theme(viewer: Any, widget: PatcherWidget) -> None:
    viewer.theme = "dark" if viewer.theme == "light" else "light"
    widget.app.remember(theme=viewer.theme)


def _show_keys(parent: QWidget) -> None:
    QMessageBox(QMessageBox.Icon.NoIcon, "Keys", key_table(), parent=parent).exec()
