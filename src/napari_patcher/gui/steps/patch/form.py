"""A magicgui form for one patcher's parameters."""

from dataclasses import replace

from magicgui.widgets import ComboBox, Container, LineEdit

from napari_patcher.numbers import parse_number, parse_numbers
from napari_patcher.patchers.settings import PARAMETERS, Algorithm, PatchSettings

TILTS = [
    ("the patcher's own", "default"),
    ("along the edge", "edge"),
    ("by regression", "regression"),
    ("none", "none"),
]
FIELDS = {
    "sizes": ("Sizes ({unit})", "The sides allowed, such as 64, 128, 256"),
    "least_size": ("Smallest ({unit})", "No patch is smaller than this"),
    "largest_size": ("Largest ({unit})", "No patch is larger; a thicker band is tiled in rows"),
    "margin_percent": (
        "Margin (%)",
        "Glass and stroma to show on each side, as a share of the band's thickness",
    ),
    "overlap_percent": ("Overlap (%)", "How much patches may overlap"),
}


class PatchForm(Container):
    def __init__(self, algorithm: Algorithm, unit: str) -> None:
        tip = "How each patch is turned surface up"
        fields = {"tilt": ComboBox(name="tilt", label="Tilt", choices=TILTS, tooltip=tip)}
        for name, (label, tip) in FIELDS.items():
            fields[name] = LineEdit(name=name, label=label.format(unit=unit), tooltip=tip)
            fields[name].native.setPlaceholderText("automatic")
        super().__init__(widgets=[fields[name] for name in PARAMETERS[algorithm]])
        self.native.setObjectName("form")
        self.native.layout().setSpacing(3)
        self.margins = 0, 0, 0, 0
        self._defaults, self._fields, self._unit = PatchSettings(algorithm), fields, unit
        self.show_settings(self._defaults)

    def settings(self) -> PatchSettings:
        values = self.asdict()
        tilt, sizes = values.pop("tilt"), parse_numbers(values.pop("sizes", ""), "Sizes")
        typed = {name: text for name, text in values.items() if text.strip()}
        given = {name: parse_number(text, self[name].label) for name, text in typed.items()}
        return replace(self._defaults, tilt=tilt, sizes=sizes, **given)  # type: ignore[arg-type]

    def show_settings(self, settings: PatchSettings) -> None:
        self._fields["tilt"].value = settings.tilt
        for name in FIELDS:
            value = getattr(settings, name)
            numbers = value if name == "sizes" else [] if value is None else [value]
            self._fields[name].value = ", ".join(f"{number:g}" for number in numbers)

    def show_unit(self, unit: str) -> None:
        """Lengths typed in one unit mean nothing in the other, so they are cleared."""
        if unit != self._unit:
            self._unit = unit
            for name in ("sizes", "least_size", "largest_size"):
                self._fields[name].value = ""
                self._fields[name].label = FIELDS[name][0].format(unit=unit)
