"""The slide readers. Each module named in `slides.formats.FORMATS` defines a `READER`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from napari_patcher.slides.base import Slide


@dataclass(frozen=True)
class Reader:
    """The functions that read one format. Each takes the path of the slide's file."""

    open: Callable[[Path], Slide]
    """Opens the slide, with its pixels as they are stored."""
    data_files: Callable[[Path], list[Path]] = lambda path: [path]
    """Lists the files that hold the pixels, from which the slide's fingerprint is made."""
    side_files: Callable[[Path], list[Path]] = lambda path: []
    """Lists the other files and folders of the slide, which are not slides of their own."""
    orientation: Callable[[Path], int] = lambda path: 1
    """Reads the EXIF orientation from the header; 1 is upright."""
