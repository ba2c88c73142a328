"""The sample as slide files."""

import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import tifffile

from napari_patcher.files import write_atomically
from napari_patcher.home import home
from napari_patcher.sample.drawing import DEFAULT_GRADE, STAINS, Sample, draw_sample

DEMO_FOLDER = "sample-1"
"""Its number rises when the drawing changes, so that no older sample is taken from the cache."""
_NAME_ENDINGS = {"H&E": "h&e", "Melan-A": "melan", "Sox-10": "sox10"}
_TILE = 256
_UM_PER_CM = 10_000


def write_sample(
    folder: Path | str,
    *,
    seed: int = 0,
    mpp: float = 0.5,
    case: int = 1,
    stains: Sequence[str] = STAINS,
    grade: float = DEFAULT_GRADE,
) -> list[Path]:
    """Write a case's sections as tiled pyramids, and return their paths with H&E first."""
    paths = []
    for stain in sorted(stains, key=lambda stain: stain != "H&E"):
        sample = draw_sample(stain, seed=seed, mpp=mpp, grade=grade)
        paths.append(_path(Path(folder), case, stain))
        write_atomically(paths[-1], _pyramid(sample))
    return paths


def demo_slides() -> list[Path]:
    """Return the demo's slides, H&E first. They are drawn once and then kept."""
    folder = home() / DEMO_FOLDER
    paths = {stain: _path(folder, 1, stain) for stain in STAINS}
    write_sample(folder, stains=[stain for stain, path in paths.items() if not path.exists()])
    return list(paths.values())


def _path(folder: Path, case: int, stain: str) -> Path:
    return folder / f"case_{case}_match_1_{_NAME_ENDINGS[stain]}.tif"


def _pyramid(sample: Sample) -> bytes:
    levels = [sample.pixels]
    while max(levels[-1].shape) > 4 * _TILE:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    content = io.BytesIO()
    with tifffile.TiffWriter(content) as tiff:
        for index, level in enumerate(levels):
            per_cm = _UM_PER_CM / sample.mpp / 2**index
            tiff.write(
                level,
                tile=(_TILE, _TILE),
                photometric="rgb",
                compression="jpeg",
                compressionargs={"level": 92},
                resolution=(per_cm, per_cm),
                resolutionunit="CENTIMETER",
                subfiletype=1 if index else 0,
                metadata=None,
            )
    return content.getvalue()
