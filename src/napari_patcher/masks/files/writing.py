"""Writing a mask for other programs."""

from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.files import write_atomically
from napari_patcher.masks.files import formats
from napari_patcher.masks.files.formats import WRITABLE
from napari_patcher.masks.files.geojson import geojson_of
from napari_patcher.masks.files.images import png_of, tiff_of
from napari_patcher.masks.model import Mask
from napari_patcher.slides.base import Slide

__all__ = ["WRITABLE", "checked_ending", "write_mask"]


def checked_ending(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in WRITABLE:
        raise FileError(path, f"a mask's name must end in one of {', '.join(WRITABLE)}")
    return suffix


def write_mask(path: Path | str, mask: Mask, slide: Slide) -> None:
    """Write the included pieces as a label PNG or TIFF, or as QuPath's GeoJSON, by the ending."""
    path = Path(path)
    suffix = checked_ending(path)
    if path.exists() and slide.path.exists() and path.samefile(slide.path):
        raise FileError(path, "is the slide itself; give the mask another name")
    if suffix in formats.GEOJSON:
        content = geojson_of(mask, slide.origin)
    else:
        content = png_of(path, mask) if suffix in formats.PNG else tiff_of(mask)
    write_atomically(path, content)
