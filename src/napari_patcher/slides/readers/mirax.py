"""The reader of MIRAX slides: `a.mrxs` is only a preview, and the pixels are in the folder `a`."""

from pathlib import Path

from napari_patcher.slides.readers import Reader
from napari_patcher.slides.readers.scanner import ScannerSlide


def data_files(path: Path) -> list[Path]:
    """Return the numbered data files, without the index and the metadata that describe them."""
    return list(path.with_suffix("").glob("[Dd]ata*.dat"))


READER = Reader(ScannerSlide, data_files, side_files=lambda path: [path.with_suffix("")])
