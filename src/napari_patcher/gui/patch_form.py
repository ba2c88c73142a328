"""A magicgui form for one patcher's parameters."""

import re
from typing import Any

from magicgui.widgets import ComboBox, Container, FloatSpinBox, LineEdit

from napari_patcher.errors import SettingError
from napari_patcher.patchers.settings import (
    MOST_MARGIN_PERCENT,
    MOST_OVERLAP_PERCENT,
    PARAMETERS,
    Algorithm,
    PatchSettings,
)

TILTS = [
    ("the patcher's own", "default"),
    ("along the edge", "edge"),
    ("by regression", "regression"),
    ("none", "none"),
]
AUTOMATIC = -1


class PatchForm(Container):
    def __init__(self, algorithm: Algorithm) -> None:
        widgets = _widgets()
        super().__init__(widgets=[widgets[name] for name in PARAMETERS[algorithm]])
        self.native.setObjectName("form")
        self.margins = 0, 0, 0, 0
        self.native.layout().setSpacing(3)
        self._algorithm = algorithm
        self._fields = widgets
        self.show_settings(PatchSettings(algorithm))

    def settings(self) -> PatchSettings:
        values = self.asdict()
        if "sizes" in values:
            values["sizes"] = _parse_sizes(values["sizes"])
        if values.get("least_size") == 0:
            values["least_size"] = None
        if values.get("margin_percent") == AUTOMATIC:
            values["margin_percent"] = None
        return PatchSettings(self._algorithm, **values)

    def show_settings(self, settings: PatchSettings) -> None:
        margin = settings.margin_percent
        values = {
            "tilt": settings.tilt,
            "sizes": ", ".join(f"{size:g}" for size in settings.sizes),
            "least_size": settings.least_size or 0,
            "margin_percent": AUTOMATIC if margin is None else round(margin),
            "overlap_percent": round(settings.overlap_percent),
        }
        for name, value in values.items():
            self._fields[name].value = value

    def show_unit(self, mpp: float | None) -> None:
        unit = "µm" if mpp else "px"
        self._fields["sizes"].label = f"Sizes ({unit})"
        self._fields["least_size"].native.setSuffix(f" {unit}")


def _widgets() -> dict[str, Any]:
    percent = {"margin_percent": MOST_MARGIN_PERCENT, "overlap_percent": MOST_OVERLAP_PERCENT}
    widgets = {
        "tilt": ComboBox(
            label="Tilt", choices=TILTS, tooltip="How each patch is turned surface up"
        ),
        "sizes": LineEdit(label="Sizes (µm)", tooltip="The sides allowed, such as 64, 128, 256"),
        "least_size": FloatSpinBox(
            label="Least size", max=100_000, step=1, tooltip="No patch is smaller than this"
        ),
        "margin_percent": FloatSpinBox(
            label="Margin",
            min=AUTOMATIC,
            tooltip="Glass and stroma to show on each side, as a share of the band's thickness",
        ),
        "overlap_percent": FloatSpinBox(
            label="Most overlap", tooltip="How much patches may overlap"
        ),
    }
    for name, widget in widgets.items():
        widget.name = name
    for name, most in percent.items():
        widgets[name].max, widgets[name].step = most, 1
        widgets[name].native.setSuffix(" %")
        widgets[name].native.setDecimals(0)
    for name in ("least_size", "margin_percent"):
        widgets[name].native.setSpecialValueText("automatic")
    widgets["sizes"].native.setPlaceholderText("automatic")
    return widgets


def _parse_sizes(text: str) -> tuple[float, ...]:
    words = [word for word in re.split(r"[,;\s]+", text) if word]
    ambiguous = re.search(r"\d,(\d|0\d\d)(?!\d)", text)
    try:
        if not ambiguous:
            return tuple(map(float, words))
    except ValueError:
        pass
    raise SettingError(f"Sizes must be plain numbers, such as 64, 112.5, 256; not “{text}”.")
