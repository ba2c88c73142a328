"""Writing a mask for other programs, and never over somebody's work."""

import json
from pathlib import Path

import numpy as np
import tifffile

from napari_patcher import checksums
from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.files import write_atomically
from napari_patcher.masks.files.documents import read_json
from napari_patcher.masks.files.formats import GEOJSON, PNG, TIFF
from napari_patcher.masks.files.images import image_size, read_image
from napari_patcher.masks.files.palette import PALETTE
from napari_patcher.masks.files.picture import png_of
from napari_patcher.masks.files.raster import BAND_PIXELS, pack, whole_grid
from napari_patcher.masks.files.tiff import tiff_of
from napari_patcher.masks.files.tracing import geojson_of
from napari_patcher.masks.model import Mask
from napari_patcher.slides.base import Slide

__all__ = ["WRITABLE", "check_overwrite", "checked_ending", "holds_doubtful_mask", "write_mask"]

_CHECKSUMS = {
    **dict.fromkeys(PNG, checksums.IN_PNG),
    **dict.fromkeys(TIFF, checksums.IN_TIFF),
    **dict.fromkeys(GEOJSON, checksums.IN_JSON),
}
WRITABLE = tuple(_CHECKSUMS)
_SOUND, _DOUBTFUL = b"napari-patcher-sha256", b"napari-patcher-doubtful-sha256"
"""The checksum's key, which also says whether the mask had a doubtful piece."""


def checked_ending(path: Path) -> str:
    """Return a path's ending in lower case, which must be one of `WRITABLE`."""
    if (suffix := path.suffix.lower()) not in WRITABLE:
        raise FileError(path, f"a mask's name must end in one of {', '.join(WRITABLE)}")
    return suffix


def check_overwrite(path: Path | str) -> None:
    """Raise unless `path` is new or empty, or is still just as `write_mask` wrote it."""
    path = Path(path)
    if not _is_replaceable(path):
        cause = "exists, and was not written by napari-patcher or has been changed since"
        raise FileError(path, f"{cause}; give the mask another name, or move that file away")


def write_mask(path: Path | str, mask: Mask, slide: Slide, *, overwrite: bool = False) -> None:
    """Write the included pieces as a label PNG or TIFF, or as QuPath's GeoJSON, by the ending.

    Without `overwrite`, a file is replaced only if it passes `check_overwrite`; one that has just
    this mask in our colours or features is left as it is. The slide's own file is never replaced.
    """
    path = Path(path)
    suffix = checked_ending(path)
    with reading(path):
        if path.exists() and slide.path.exists() and path.samefile(slide.path):
            raise FileError(path, "is the slide itself; give the mask another name")
    if suffix in GEOJSON:
        content = geojson_of(mask, slide.origin)
    else:
        content = png_of(path, mask) if suffix in PNG else tiff_of(mask)
    if not (overwrite or _is_replaceable(path)):
        if _holds_only(path, mask, content):  # as version 0.1 wrote it, without a checksum
            return
        check_overwrite(path)
    key = _DOUBTFUL if mask.doubtful else _SOUND
    write_atomically(path, _CHECKSUMS[suffix].added_to(content, key))


def holds_doubtful_mask(path: Path) -> bool:
    """Return whether a file is a doubtful automatic mask, just as `write_mask` wrote it."""
    own = _CHECKSUMS.get(path.suffix.lower())
    with reading(path):
        return own is not None and own.holds_for(path, _DOUBTFUL)


def _is_replaceable(path: Path) -> bool:
    own = _CHECKSUMS[checked_ending(path)]
    with reading(path):
        if not path.exists():
            return True
        is_ours = (own.holds_for(path, key) for key in (_SOUND, _DOUBTFUL))
        return path.is_file() and (path.stat().st_size == 0 or any(is_ours))


def _holds_only(path: Path, mask: Mask, content: bytes) -> bool:
    """Return whether a file has the same features, or labels and palette, as the new `content`."""
    suffix = path.suffix.lower()
    try:
        with reading(path):
            if suffix in GEOJSON:
                return bool(read_json(path) == json.loads(content))
            if suffix in TIFF:
                with tifffile.TiffFile(path) as tiff:
                    if len(tiff.pages) > 1:
                        return False
            return _has_labels_of(path, mask)
    except FileError:
        return False


def _has_labels_of(path: Path, mask: Mask) -> bool:
    grid = whole_grid(mask)
    if image_size(path) != (grid.columns, grid.rows):
        return False
    image = read_image(path)
    if image.palette is None or not np.array_equal(image.palette[: len(PALETTE)], pack(PALETTE)):
        return False
    runs, rows = image.runs, max(1, BAND_PIXELS // grid.columns)
    bands = (
        grid.cropped((slice(top, min(top + rows, grid.rows)), slice(0, grid.columns)))
        for top in range(0, grid.rows, rows)
    )
    return all(np.array_equal(runs.on(band, grid.box), mask.render(band)) for band in bands)
