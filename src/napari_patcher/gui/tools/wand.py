"""The brush that paints only what looks like the place where its stroke began."""

from qtpy.QtGui import QPainter

from napari_patcher.geometry import Box
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.tools.base import Pointer
from napari_patcher.gui.tools.painting import Brush, Paint
from napari_patcher.gui.tools.preview import Preview
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks.changes import Change, changes_where
from napari_patcher.masks.painting import Area, region_area
from napari_patcher.masks.wand import Wand


class WandBrush(Brush):
    title, icon, has_tolerance = "Wand", "wand", True

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self.preview = Preview(app, display.canvas)
        self._wand: Wand | None = None
        self._hovering: Pointer | None = None

    @property
    def diameter(self) -> int:
        return min(4 * self.settings.diameter, 240)

    def hover(self, pointer: Pointer) -> None:
        self._hovering, slide, label = pointer, self.app.slide, self.label
        radius, tolerance = self.diameter / 2 / pointer.zoom, self.settings.tolerance

        def find() -> list[Change]:
            grid, region = Wand.at(slide, pointer.point, radius, label).region(
                pointer.point, tolerance
            )
            return changes_where(grid, {label: region})

        self.preview.ask(pointer, find)

    def follow_settings(self) -> None:
        view = self.display.canvas.viewport
        x, y = self._hovering.point if self._hovering else (view.x, view.y)
        self.hover(Pointer(x, y, view.zoom))

    def press(self, pointer: Pointer) -> bool:
        self.preview.clear()
        radius = self.diameter / 2 / pointer.zoom
        self._wand = Wand.at(self.app.slide, pointer.point, radius, self.label)
        return super().press(pointer)

    def leave(self) -> None:
        """The preview stays, so that it can follow the sliders."""

    def abandon(self) -> None:
        super().abandon()
        self._hovering = None
        self.preview.clear()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        self.preview.paint(painter, viewport)

    def _area(self, pointer: Pointer) -> tuple[Box, Area]:
        assert self._wand is not None
        return region_area(*self._wand.region(pointer.point, self.settings.tolerance))
