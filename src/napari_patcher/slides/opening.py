"""Opening any slide: choosing its reader by its content, and refusing what cannot be patched."""

from contextlib import ExitStack
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.slides.background import is_dark_field
from napari_patcher.slides.base import Slide
from napari_patcher.slides.names import SUFFIXES, slide_name
from napari_patcher.slides.scale import checked_mpp

__all__ = ["SUFFIXES", "open_slide", "slide_name"]

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURE = (b"\x89PNG", b"\xff\xd8\xff")
_SCANNERS_OWN = (".ndpi", ".mrxs", ".scn", ".bif", ".dcm", ".avs")
"""These start like a TIFF or a JPEG, but only OpenSlide knows how their parts fit together."""


def open_slide(path: Path | str, mpp: float | None = None) -> Slide:
    """Open a slide for reading. `mpp`, in micrometres a pixel, overrides the file's own scale."""
    path, mpp = Path(path), checked_mpp(mpp)
    with reading(path), ExitStack() as on_failure:
        slide = on_failure.enter_context(_open(path))
        if is_dark_field(slide.samples()):
            cause = "its background is dark, as in fluorescence; only brightfield is supported"
            raise FileError(path, cause)
        on_failure.pop_all()
    slide.mpp = mpp or slide.mpp
    return slide


def _open(path: Path) -> Slide:
    """Each reader is imported only when needed, to keep commands quick to start."""
    if path.is_dir():
        next(path.iterdir(), None)  # where a folder cannot be listed, that is the cause to give
        raise FileError(path, "is a folder, not a slide")
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise FileError(path, "is empty")
    if path.suffix.lower() == ".vsi":
        cause = "Olympus VSI is not supported; export it as OME-TIFF, for instance from QuPath"
        raise FileError(path, cause)
    if path.suffix.lower() not in _SCANNERS_OWN:
        if start.startswith(_PICTURE):
            from napari_patcher.slides.picture import PictureSlide

            return PictureSlide(path)
        if start in _TIFF:
            from napari_patcher.slides.tiff import open_tiff

            if slide := open_tiff(path):
                return slide
    from napari_patcher.slides.scanner import ScannerSlide

    return ScannerSlide(path)
