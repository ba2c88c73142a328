"""The bar on the slide that magnifies, turns and brightens the view."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QDial, QLabel, QMenu, QWidget, QWidgetAction

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import VERMILION
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.style import follow_theme
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.contrast import ContrastPanel
from napari_patcher.gui.view.drawing import draw_scale_bar, pen, polygon
from napari_patcher.gui.view.layers import Layers
from napari_patcher.gui.view.magnification import OBJECTIVES, describe_zoom, magnification, zoom_at
from napari_patcher.gui.view.overview import MARGIN, Overview
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.workspace.route import surface_angle

OBJECTIVE_KEYS = {2: "F2", 10: "F3", 40: "F4"}
TURN_DEG = 15
FULL_WIDTH = 580
"""A narrower view has no room for every magnification's button."""


class _Compass(QDial):
    """Its needle points to the top of the slide; 180 is straight up."""

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(self.width() / 2, self.height() / 2)
            painter.rotate(self.value() - 180)
            painter.setPen(pen(self.palette().windowText().color().name(), 1))
            painter.drawEllipse(QPointF(), 11, 11)
            painter.setBrush(QColor(VERMILION))
            painter.drawPolygon(polygon(np.array([(0, -9), (5, 7), (0, 4), (-5, 7)])))


class ViewBar(Panel):
    def __init__(self, canvas: Canvas, layers: Layers, app: AppState) -> None:
        super().__init__(app)
        self._canvas = canvas
        self.overview = Overview(canvas, app)
        self.contrast = ContrastPanel(app, layers)
        self.setParent(canvas.widget)
        self.setObjectName("bar")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.column.setContentsMargins(4, 2, 4, 2)
        self.power = QLabel(objectName="title", minimumWidth=42, toolTip="The magnification")
        self._objectives = [
            self.button(
                partial(self._name_of, objective),
                "Look at this magnification. Z and Shift+Z go up and down",
                partial(self._magnify, objective),
                key=OBJECTIVE_KEYS.get(objective, ""),
            )
            for objective in OBJECTIVES
        ]
        self.key("Z", partial(self._next_objective, 1))
        self.key("Shift+Z", partial(self._next_objective, -1))
        self.row(self.power, *self._objectives, *self._turning(), *self._looks(), stretch=0)
        follow_theme(self, canvas.viewer)
        self.move(MARGIN, MARGIN)
        self.hide()
        self.on_refresh(self._follow_view)
        app.refreshed.connect(self._arrange)
        canvas.resized.connect(self._arrange)
        canvas.moved.connect(self._follow_view)
        canvas.painters.append(self._paint_scale)

    def _turning(self) -> list[QWidget]:
        self.dial = _Compass(
            minimum=0, maximum=360, wrapping=True, toolTip="Turn the view (keys: , and .)"
        )
        self.dial.setFixedSize(28, 28)
        self.dial.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.dial.actionTriggered.connect(lambda: self._turn_to(180 - self.dial.sliderPosition()))
        self.key(",", lambda: self._turn_to(self._canvas.viewport.angle_deg + TURN_DEG))
        self.key(".", lambda: self._turn_to(self._canvas.viewport.angle_deg - TURN_DEG))
        self.surface_up = self.button(
            "Surface up",
            "Turn the view so that the surface is up, here and along the walk; or turn it back",
            self._on_surface_up,
            when=lambda: self.app.has_mask,
            key="Y",
        )
        self.surface_up.setCheckable(True)
        self.app.opened.connect(lambda: self.surface_up.setChecked(False))
        return [self.dial, self.surface_up]

    def _looks(self) -> list[QWidget]:
        contrast = self.button(
            "Contrast ▾", "For the view only; exports keep the slide's colours", lambda: None
        )
        menu = QMenu(contrast)
        sliders = QWidgetAction(menu)
        sliders.setDefaultWidget(self.contrast)
        menu.addAction(sliders)
        contrast.setMenu(menu)
        self._map = self.button("Map", "Show or hide the overview map", self._on_map)
        self._map.setCheckable(True)
        self._map.setChecked(True)
        return [contrast, self._map]

    def _arrange(self) -> None:
        self.setVisible(self._canvas.usable)
        for button, objective in zip(self._objectives, OBJECTIVES, strict=True):
            button.setVisible(objective == 10 or self._canvas.widget.width() >= FULL_WIDTH)
        self.column.activate()
        self.adjustSize()

    def _follow_view(self) -> None:
        if self.app.editor:
            viewport = self._canvas.viewport
            self.power.setText(describe_zoom(viewport.zoom, self.app.slide.mpp))
            self.dial.setValue(round(180 - viewport.angle_deg) % 360)

    def _paint_scale(self, painter: QPainter, viewport: Viewport) -> None:
        if not self._canvas.viewer.canvas.overlays.scale_bar.visible:
            draw_scale_bar(painter, viewport, self.app.slide.mpp)

    def _name_of(self, objective: float) -> str:
        mpp = self.app.slide.mpp if self.app.editor else None
        return describe_zoom(zoom_at(objective, mpp), mpp)

    def _magnify(self, objective: float) -> None:
        zoom = zoom_at(objective, self.app.slide.mpp)
        self._canvas.viewport = replace(self._canvas.viewport, zoom=zoom)

    def _next_objective(self, by: int) -> None:
        now = magnification(self._canvas.viewport.zoom, self.app.slide.mpp)
        beyond = [one for one in OBJECTIVES[::by] if by * math.log(one / now) > 0.05]
        if beyond:
            self._magnify(beyond[0])
        elif by < 0:
            self._canvas.look_at_slide()

    def _turn_to(self, angle_deg: float) -> None:
        self.surface_up.setChecked(False)
        self._canvas.viewport = replace(self._canvas.viewport, angle_deg=angle_deg)

    def _on_surface_up(self) -> None:
        app, viewport = self.app, self._canvas.viewport
        wanted = self.surface_up.isChecked()
        angle = surface_angle(app.mask, viewport.box, app.slide.mpp) if wanted else 0
        if angle is None:
            app.say("No epithelium is in view. The walk along the band will keep the surface up.")
        else:
            self._canvas.viewport = replace(viewport, angle_deg=angle)

    def _on_map(self) -> None:
        self.overview.wanted = self._map.isChecked()
        self.overview.arrange()
