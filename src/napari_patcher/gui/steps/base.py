"""What the panels of all steps have in common."""

from qtpy.QtWidgets import QWidget

from napari_patcher.gui.controls import Panel
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.view.stage import Stage


class Step(Panel):
    name = ""
    tip = ""

    def __init__(self, desk: Desk, stage: Stage) -> None:
        super().__init__(desk)
        self.stage = stage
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
        """Set the stage for this step."""

    def leave(self) -> None:
        """Clear away what only this step shows."""
