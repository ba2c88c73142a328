"""The slide reader and the sample that the plugin adds to napari's File menu."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_patcher.errors import FileError
from napari_patcher.gui.napari_private import LayerData
from napari_patcher.gui.view.placement import Placement
from napari_patcher.slides.base import Slide
from napari_patcher.slides.names import SUFFIXES
from napari_patcher.slides.pyramid import display_levels
from napari_patcher.slides.reading import slide_from_file

SLIDE_PATH = "napari_patcher_slide"
"""The key, in a layer's metadata, by which the Patcher panel finds the layer's file."""
SLIDE_LOOKS = {
    "multiscale": True,
    "rgb": True,
    "contrast_limits": (0, 255),
    "interpolation2d": "linear",
}
_MOST_LABELS = 16


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Return `read_slide`, or None for what is not one slide, which is for other readers."""
    if not (isinstance(path, str) and path.lower().endswith(SUFFIXES)):
        return None
    try:
        with slide_from_file(path) as slide:
            return None if _is_label_image(slide) else read_slide
    except FileError:
        return None


def _is_label_image(slide: Slide) -> bool:
    """Return whether an image holds only small class numbers, which would show as bare glass."""
    is_plain = slide.levels[-1].stored == 0
    return is_plain and all(s.shape[2] == 3 and s.max() < _MOST_LABELS for s in slide.samples())


def read_slide(path: str | Path) -> list[LayerData]:
    """Return a slide as one lazy, multiscale Image layer."""
    from napari_patcher.workspace.preferences import Preferences
    from napari_patcher.workspace.workspace import Workspace

    slide, icc = Workspace(path).slide, Preferences.load().recipe.export.icc
    options = image_options(slide) | {"metadata": {SLIDE_PATH: slide.path}}
    return [(display_levels(slide, lambda: icc), options, "image")]


def read_sample() -> list[LayerData]:
    """Return the generated sample as an Image layer."""
    from napari_patcher.sample.files import demo_slides

    return read_slide(demo_slides()[0])


def image_options(slide: Slide) -> dict[str, Any]:
    """Return the options of a slide's Image layer."""
    name = slide.name.replace("<", "‹").replace(">", "›")  # napari's tooltip would render markup
    return {"name": name, **SLIDE_LOOKS, **Placement.of_slide(slide).layer_options()}
