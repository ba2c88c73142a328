"""A trained model as one file: a ZIP of a description in JSON and a network in ONNX.

Both are data. OpenCV's ONNX reader knows only arithmetic, so loading a model runs nothing.
"""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError

from napari_patcher.errors import FileError
from napari_patcher.files import write_atomically
from napari_patcher.network import Network
from napari_patcher.segmentation.inputs import (
    FEATURE_STRIDE,
    FEATURES,
    SCORE_STRIDE,
    SIDE_MULTIPLE,
)

WEIGHTS = Path(__file__).with_name("weights")
BUILT_IN = WEIGHTS / "epithelium.model"
VERSION = 1
OUTPUTS = "scores", "features", "scale"
MOST_BYTES = 100_000_000
_DESCRIPTION, _NETWORK = "model.json", "network.onnx"


class Description(BaseModel, frozen=True):
    """What a model file says of itself. It names no slide and no case."""

    format: Literal["napari-patcher model"] = "napari-patcher model"
    version: int = VERSION
    started_from: str = ""
    cases: int = 0
    minutes: float = 0
    steps: int = 0


@dataclass(frozen=True, eq=False)
class Model:
    description: Description
    onnx: bytes

    @cached_property
    def identity(self) -> str:
        return hashlib.sha256(self.onnx).hexdigest()[:16]

    @cached_property
    def network(self) -> Network:
        return Network(self.onnx, OUTPUTS)


def read_model(path: Path | str | None = None) -> Model:
    """Return the model in a file, or the built-in one."""
    path = Path(path or BUILT_IN)
    if not path.is_file():
        raise FileError(path, "there is no such model file")
    return _read(path.absolute(), path.stat().st_mtime_ns)


def write_model(path: Path, model: Model) -> None:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_DESCRIPTION, model.description.model_dump_json(indent=1))
        archive.writestr(_NETWORK, model.onnx)
    write_atomically(path, content.getvalue())


@lru_cache(maxsize=3)
def _read(path: Path, modified: int) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise FileError(path, f"is over {MOST_BYTES // 10**6} MB, too large for a model")
            description = Description.model_validate_json(archive.read(_DESCRIPTION))
            if description.version > VERSION:
                raise FileError(path, "was made by a newer napari-patcher; update to use it")
            model = Model(description, archive.read(_NETWORK))
        if _gives_usable_outputs(model):
            return model
    except (zipfile.BadZipFile, zlib.error, KeyError, ValidationError, cv2.error) as error:
        raise _not_a_model(path) from error
    raise _not_a_model(path)


def _gives_usable_outputs(model: Model) -> bool:
    side = 2 * SIDE_MULTIPLE
    outputs = model.network(np.zeros((3, side, side), np.float32))
    layout = (3, SCORE_STRIDE), (FEATURES, FEATURE_STRIDE), (1, SIDE_MULTIPLE)
    shapes = [(channels, side // stride, side // stride) for channels, stride in layout]
    return [o.shape for o in outputs] == shapes and all(np.isfinite(o).all() for o in outputs)


def _not_a_model(path: Path) -> FileError:
    return FileError(path, "is not a model from `napari-patcher train`, or it is damaged")
