"""Olympus VSI, which is listed only so that the user hears why it does not open."""

from pathlib import Path
from typing import NoReturn

from napari_patcher.errors import FileError
from napari_patcher.slides.readers import Reader


def _refuse(path: Path) -> NoReturn:
    cause = "Olympus VSI is not supported; export it as OME-TIFF, for instance from QuPath"
    raise FileError(path, cause)


READER = Reader(_refuse, side_files=lambda path: [path.with_name(f"_{path.stem}_")])
