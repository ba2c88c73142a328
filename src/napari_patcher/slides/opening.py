"""`open_slide`, by which scripts open a slide as the app and the commands see it.

It belongs to the API's layer, as it needs the saved work. The core itself uses `slide_from_file`.
"""

import numpy as np

from napari_patcher.slides.base import Slide
from napari_patcher.workspace.inputs import PathLike
from napari_patcher.workspace.workspace import Workspace


def open_slide(
    path: PathLike | np.ndarray, mpp: float | None = None, *, work: PathLike | None = None
) -> Slide:
    """Return a file or an RGB array as a slide, at the scale given here, in the app, or in it."""
    return Workspace(path, mpp=mpp, work=work).slide
