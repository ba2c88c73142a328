"""Aligning a case's other stains as soon as it opens, so that they can be looked at.

Nothing is saved: a stain is exported with the open slide only once the user has matched it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from qtpy.QtCore import QObject, Signal

from napari_patcher.errors import FileError, PatcherError
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.masks.model import Mask
from napari_patcher.progress import Cancelled, Progress, part
from napari_patcher.slides.base import Slide
from napari_patcher.slides.case_names import SlideName
from napari_patcher.stains.alignment import Hint
from napari_patcher.work.partners import Partner
from napari_patcher.workspace import matching
from napari_patcher.workspace.inputs import Inputs
from napari_patcher.workspace.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Aligned:
    """Another stain with its alignment and, if that is new, what it was made from."""

    partner: Partner
    slide: Slide
    own_mask: Mask | None = None
    mask: Mask | None = None
    name: SlideName | None = None
    """The open slide's mask and name at the time."""


def aligned_to(
    slide: Slide,
    mask: Mask,
    source: Slide | Path,
    inputs: Inputs,
    hints: Sequence[Hint],
    progress: Progress,
) -> Aligned:
    other, name = Workspace.of(source, inputs), slide.name_parts
    try:
        if other.slide.fingerprint == slide.fingerprint:
            raise FileError(other.slide.path, "is the open slide itself")
        own = matching.own_mask(other, other.saved, part(progress, 0, 0.5))
        aligning = part(progress, 0.5, 1)
        partner = matching.new_partner(slide, other.slide, hints, aligning, (mask, own))
    except BaseException:
        other.close()
        raise
    return Aligned(partner, other.slide, own, mask, name)


class BackgroundAligner(QObject):
    changed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self._app = app
        self.aligned: dict[Path, Aligned | None] = {}
        """None for a slide that failed. Matching it will tell the user why."""
        self._wanted: list[Path] = []
        self._stopped = Event()
        self._task = LatestTask(self)
        self._task.ready.connect(self._on_aligned)

    @property
    def busy(self) -> bool:
        return self._task.busy

    def align(self, paths: Sequence[Path]) -> None:
        """Align each of these once, as soon as the open slide has a mask."""
        self._wanted = list(paths)
        if self._stopped.is_set() or not self.busy:
            self._next()

    def stop(self) -> None:
        self._wanted = []
        self._stopped.set()
        self._task.forget()

    def clear(self) -> None:
        self.stop()
        self.aligned = {}

    def _next(self) -> None:
        app = self._app
        path = next((path for path in self._wanted if path not in self.aligned), None)
        if path and app.has_mask:
            self._stopped = Event()
            self._task.ask(partial(_quietly, app.slide, app.mask, path, app.inputs, self._stopped))

    def _on_aligned(self, found: tuple[Path, Aligned | None]) -> None:
        self.aligned[found[0]] = found[1]
        self._next()
        self.changed.emit()


def _quietly(
    slide: Slide, mask: Mask, path: Path, inputs: Inputs, stopped: Event
) -> tuple[Path, Aligned | None]:
    def progress(fraction: float, doing: str) -> None:
        if stopped.is_set():
            raise Cancelled

    try:
        return path, aligned_to(slide, mask, path, inputs, (), progress)
    except (PatcherError, OSError):
        return path, None
