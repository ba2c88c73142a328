"""The endings of mask files, and the names and colours of the labels in them."""

from collections.abc import Sequence
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.wording import listed

GEOJSON = (".geojson", ".json")
XML = (".xml",)
PNG = (".png",)
TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")
IMAGES = (*PNG, *TIFF, *JPEG)
READABLE = (*GEOJSON, *XML, *IMAGES)
WRITABLE = (*PNG, *TIFF, *GEOJSON)

NAMES = {EPITHELIUM: "Epithelium", STROMA: "Stroma"}
COLOURS = {GLASS: (255, 255, 255), EPITHELIUM: (200, 0, 0), STROMA: (150, 200, 150)}
"""As in QuPath's own label images."""


class AmbiguousClass(FileError):
    """It is not clear which class is the epithelium. Pass one of `choices` as that class."""

    def __init__(self, path: Path | str, choices: Sequence[str], asked: str | None = None) -> None:
        named = listed(f'"{choice}"' for choice in choices)
        doubt = f'has no class "{asked}"' if asked else "does not say which class is the epithelium"
        advice = f"choose among {named}" if len(choices) > 1 else f"choose {named} if that is it"
        super().__init__(path, f"{doubt}; {advice} (in a command, with --mask-class)")
        self.choices = tuple(choices)
        self.args = (path, self.choices, asked)  # lets it cross from a worker process
