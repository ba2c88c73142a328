"""A short form of `Workspace`, for scripts that take one step at a time."""

import numpy as np

from napari_patcher.masks.files.classes import ClassNames
from napari_patcher.masks.model import Mask
from napari_patcher.progress import Progress, silent
from napari_patcher.slides.base import Slide
from napari_patcher.workspace.inputs import PathLike
from napari_patcher.workspace.workspace import Workspace


def mask_for(
    slide: Slide,
    mask_path: PathLike | np.ndarray | None = None,
    *,
    epithelium_class: ClassNames = None,
    model: PathLike | None = None,
    work: PathLike | None = None,
    progress: Progress = silent,
) -> Mask:
    """Return the mask given, else the corrected one, one beside the slide, or an automatic one."""
    workspace = Workspace(
        slide, mask=mask_path, epithelium_class=epithelium_class, model=model, work=work
    )
    return workspace.mask(progress)
