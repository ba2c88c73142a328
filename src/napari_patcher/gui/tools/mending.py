"""The tool whose stroke mends the whole mistake that it lies in."""

from napari_patcher.geometry import Box
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.tools.base import Pointer
from napari_patcher.gui.tools.painting import Brush, Paint
from napari_patcher.gui.view.display import Display
from napari_patcher.masks.changes import Change, is_painted, stroke_over, with_changes
from napari_patcher.masks.model import Mask
from napari_patcher.masks.painting import Area
from napari_patcher.segmentation.mending import find_mistake

THINNER = 3
"""A stroke only points at a mistake, and a thin one is easier to keep inside it."""


class Mend(Brush):
    title, icon = "Mend", "mend"

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self._before: Mask | None = None
        self._areas: list[tuple[Box, Area]] = []

    @property
    def diameter(self) -> int:
        return max(3, self.settings.diameter // THINNER)

    def press(self, pointer: Pointer) -> bool:
        self._before, self._areas = self.app.state.mask, []
        return super().press(pointer)

    def release(self, pointer: Pointer) -> None:
        super().release(pointer)
        app, before, self._before = self.app, self._before, None
        if before is None or before is app.mask:
            return
        stroke, segmenter = stroke_over(app.mask, self._areas, self.label), app.workspace.segmenter

        after = app.mask

        def done(mistake: Change) -> None:
            app.about_to_change.emit()
            if is_painted(app.mask, stroke):  # or it has been undone meanwhile
                app.set_mask(
                    self.title, with_changes(app.mask, [mistake]), undoable=app.mask is not after
                )

        if any(piece.checked and piece.owns(pointer.x, pointer.y) for piece in before.pieces):
            app.say("This piece is checked, so only the stroke itself was painted.")
        app.tasks.run("Mending", lambda _: find_mistake(segmenter(), before, stroke), done)

    def _area(self, pointer: Pointer) -> tuple[Box, Area]:
        self._areas.append(super()._area(pointer))
        return self._areas[-1]
