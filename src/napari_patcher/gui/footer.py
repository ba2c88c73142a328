"""The foot of the panel: the last message, and the progress of a long step."""

import re

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QProgressBar

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel, plain_tip

MOST_LETTERS = 340
"""A longer message would push the step's buttons out of view; its tooltip has all of it."""


class Footer(Panel):
    def __init__(self, app: AppState, *, delay_ms: int = 0) -> None:
        """Progress shows only once a step has taken `delay_ms`."""
        super().__init__(app)
        self._delay = QTimer(self, singleShot=True, interval=delay_ms, timeout=self.refresh)
        if delay_ms:
            app.tasks.busy_changed.connect(self._restart_delay)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.message, self.problem = self.note(""), self.note("", kind="problem")
        self.problem.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._doing, self._bar = self.note(""), QProgressBar(maximum=1000, textVisible=False)
        self._working = self.row(
            self._bar, self.button("Cancel", "Stop this step", app.cancel), stretch=0
        )
        self.on_refresh(self._show_whether_busy)
        app.said.connect(self._show_message)
        app.tasks.progressed.connect(self._show_progress)
        self._show_message("", False)

    def _restart_delay(self) -> None:
        self._delay.start()
        self.refresh()

    def _show_whether_busy(self) -> None:
        for widget in (self._doing, self._working):
            widget.setVisible(self.app.tasks.busy and not self._delay.isActive())

    def _show_progress(self, fraction: float, doing: str) -> None:
        self._bar.setUpdatesEnabled(False)  # or it would have the whole window drawn at once
        self._bar.setValue(int(fraction * self._bar.maximum()))
        self._bar.setUpdatesEnabled(True)
        self._doing.setText(f"{doing}…")

    def _show_message(self, text: str, is_problem: bool) -> None:
        shown = text[:MOST_LETTERS] + "… (point here for the rest)" * (len(text) > MOST_LETTERS)
        # A label breaks lines only at spaces, and a file's path may have none.
        shown = re.sub(r"[/\\_]", "\\g<0>\N{ZERO WIDTH SPACE}", shown)
        for label, wanted in ((self.message, not is_problem), (self.problem, is_problem)):
            label.setText(shown * wanted)
            label.setToolTip(plain_tip(*text.splitlines()))
            label.setVisible(bool(text) and wanted)
