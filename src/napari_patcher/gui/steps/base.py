"""What the panels of all steps have in common."""

from qtpy.QtWidgets import QWidget

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.view.display import Display


class Step(Panel):
    name = ""
    tip = ""

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app)
        self.display = display
        self.active = False
        self.companion: QWidget | None = None
        """A dock that is shown with this step."""

    def available(self) -> bool:
        """Whether the step has what it needs."""
        return True

    def applies(self) -> bool:
        """Whether the Next button leads here."""
        return True

    def welcomes(self) -> bool:
        """Whether to enter now; a step may first ask the user."""
        return True

    def holds(self) -> bool:
        """Whether something is half done, so that the user must accept or cancel it first."""
        return False

    def enter(self) -> None:
        """Show what this step needs on the slide."""

    def leave(self) -> None:
        """Clear away what only this step shows."""
