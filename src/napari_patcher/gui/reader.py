"""What the plugin gives napari's own File menu: a lazy slide reader, and the sample."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_patcher.gui.view.placement import Placement
from napari_patcher.slides.base import Slide
from napari_patcher.slides.opening import SUFFIXES
from napari_patcher.slides.pyramid import display_levels

LayerData = tuple[Any, dict[str, Any], str]

SLIDE_PATH = "napari_patcher_slide"
"""The key, in a layer's metadata, by which the Patcher panel finds the layer's file."""


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    known = isinstance(path, str) and path.lower().endswith(tuple(SUFFIXES))
    return read_slide if known else None


def read_slide(path: str | Path) -> list[LayerData]:
    from napari_patcher.api import open_slide

    slide = open_slide(path)
    options = image_options(slide) | {"metadata": {SLIDE_PATH: slide.path}}
    return [(display_levels(slide), options, "image")]


def read_sample() -> list[LayerData]:
    from napari_patcher.sample.files import demo_slides

    return read_slide(demo_slides()[0])


def image_options(slide: Slide) -> dict[str, Any]:
    looks = {"rgb": True, "contrast_limits": (0, 255), "interpolation2d": "linear"}
    return {
        "name": slide.name,
        "multiscale": True,
        **looks,
        **Placement.of_slide(slide).layer_options(),
    }
