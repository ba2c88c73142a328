"""The table of mask-file formats. A new format is a module with its reader, and a row here."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.geometry import Points
from napari_patcher.masks.files import asap, geojson, imagescope, ndpa, picture, tiff
from napari_patcher.masks.files.areas import Area
from napari_patcher.masks.files.raster import Raster
from napari_patcher.slides.base import Slide


@dataclass(frozen=True)
class OutlineFormat:
    name: str
    endings: tuple[str, ...]
    read: Callable[[Path], list[Area] | None]
    """Returns the areas in the file's own coordinates, or None for another program's file."""
    to_slide: Callable[[Path, Slide], Callable[[Points], Points]] | None = None
    """Returns the conversion to slide coordinates, where the format has others."""


@dataclass(frozen=True)
class ImageFormat:
    name: str
    endings: tuple[str, ...]
    open: Callable[[Path], AbstractContextManager[Raster]]


GEOJSON = (".geojson", ".json")
PACKED_GEOJSON = (".geojson.gz", ".json.gz", ".geojson.zip", ".json.zip", ".gz", ".zip")
XML = (".xml",)
PNG = (".png",)
TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")

FORMATS = (
    OutlineFormat("QuPath GeoJSON", GEOJSON + PACKED_GEOJSON, geojson.read, geojson.to_slide),
    OutlineFormat("ASAP XML", XML, asap.read),
    OutlineFormat("ImageScope XML", XML, imagescope.read),
    OutlineFormat("Hamamatsu NDPA", (".ndpa",), ndpa.read, ndpa.to_slide),
    ImageFormat("PNG", PNG, picture.open_png),
    ImageFormat("TIFF", TIFF, tiff.open_tiff),
    ImageFormat("JPEG", JPEG, picture.open_jpeg),
)
"""Of several masks beside a slide, the one whose row comes first is taken."""

ENDINGS = tuple(dict.fromkeys(ending for row in FORMATS for ending in row.endings))
"""Every ending that can be read, in lower case."""


def ending_of(path: Path | str) -> str:
    """Return the longest of `ENDINGS` that a file's name has, or an empty string."""
    name = Path(path).name.lower()
    return max((ending for ending in ENDINGS if name.endswith(ending)), key=len, default="")


def is_outline_file(path: Path | str) -> bool:
    """Return whether a file's ending is that of outlines. The file is not opened."""
    return bool(_outline_formats(path))


def image_format(path: Path) -> ImageFormat | None:
    """Return the image format that a file's ending stands for, if any."""
    rows = (row for row in FORMATS if isinstance(row, ImageFormat))
    return next((row for row in rows if ending_of(path) in row.endings), None)


class NotOutlines(FileError):
    """A sound file with the ending of outlines holds something else, such as a scanner's notes."""


def read_areas(path: Path) -> tuple[OutlineFormat, list[Area]]:
    """Return an outline file's format, and its areas in the file's own coordinates."""
    rows = _outline_formats(path)
    names = " or ".join(row.name for row in rows)
    with reading(path, names):
        for row in rows:
            if (areas := row.read(path)) is not None:
                return row, areas
    raise NotOutlines(path, f"holds no {names}")


def _outline_formats(path: Path | str) -> list[OutlineFormat]:
    ending = ending_of(path)
    return [row for row in FORMATS if isinstance(row, OutlineFormat) and ending in row.endings]
