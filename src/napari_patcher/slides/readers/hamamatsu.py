"""The reader of Hamamatsu VMS and VMU slides: a text file that names the images beside it."""

import glob
import re
from pathlib import Path

from napari_patcher.slides.readers import Reader
from napari_patcher.slides.readers.scanner import ScannerSlide


def data_files(path: Path) -> list[Path]:
    """Return the images that hold the slide at full resolution."""
    return _named_files(path, r"ImageFile[^=\n]*")


def side_files(path: Path) -> list[Path]:
    """Return the files that the index names, and the JPEGs that the scanner names after it."""
    beside = path.parent.glob(f"{glob.escape(path.stem)}[_(]*.jpg")
    return [*_named_files(path, r"(?:\w*File|MacroImage)[^=\n]*"), *beside]


READER = Reader(ScannerSlide, data_files, side_files)


def _named_files(path: Path, key: str) -> list[Path]:
    names = re.findall(rf"^{key}=(.+)$", path.read_text("utf-8", "replace"), re.M)
    return [file for name in names if (file := path.parent / name.strip()).is_file()]
