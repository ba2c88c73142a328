"""Work that nobody waits for: learning from checked slides, and the next slide's first mask."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject, Qt, QTimer, Signal

from napari_patcher.gui.desk import Desk
from napari_patcher.gui.tasks import explain
from napari_patcher.masks.model import Mask, Piece
from napari_patcher.progress import Cancelled, Progress
from napari_patcher.segmentation.model_file import read_model
from napari_patcher.slides.base import Slide
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.job import open_scaled, with_mask
from napari_patcher.work.learning import learn_from, relearn, sample_files
from napari_patcher.work.state import State
from napari_patcher.work.store import Store

POLL_SECONDS = 0.05
SETTLE_MS = 3000
"""Learning waits this long for more edits of a checked piece."""


@dataclass(eq=False)
class _Job:
    """A step on the background thread. Its `progress` cancels it once it is not `wanted`."""

    future: Future[Any] = field(default_factory=Future)
    wanted: bool = True
    latest: tuple[float, str] = 0.0, ""

    def progress(self, fraction: float, doing: str) -> None:
        if not self.wanted:
            raise Cancelled
        self.latest = fraction, doing

    def wait(self, progress: Progress) -> None:
        while wait([self.future], POLL_SECONDS).not_done:
            progress(*self.latest)


class BackgroundWork(QObject):
    """Jobs run one after another, so a first mask gains from all that was checked before it."""

    _failed = Signal(str)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._desk = desk
        self._executor = ThreadPoolExecutor(1, "background")
        self._next: tuple[Path, _Job] | None = None
        self._learning: _Job | None = None
        self._relearning: _Job | None = None
        self._unlearnt: tuple[Path, float | None, Mask] | None = None
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS, timeout=self._learn)
        self._failed.connect(desk.complain, Qt.ConnectionType.QueuedConnection)
        desk.cohort_changed.connect(self._drop_next)
        desk.opened.connect(self._on_opened)
        desk.changed.connect(self._on_changed)

    @property
    def busy(self) -> bool:
        jobs = self._next and self._next[1], self._learning, self._relearning
        return bool(self._unlearnt) or any(job and not job.future.done() for job in jobs)

    def prefetch(self, path: Path) -> None:
        """Begin the first mask of the slide that is likely to be opened next."""
        if self._next is None or self._next[0] != path:
            self._drop_next()
            model = self._desk.model_file
            self._next = path, self._submit(lambda p: _first_state(path, model, p))

    def prefetched(self, slide: Slide, progress: Progress) -> State | None:
        """Wait for what is being learnt, and return the slide's first state if it was begun."""
        if learning := self._learning:
            learning.wait(progress)
        if (following := self._next) is None or following[0] != slide.path:
            return None
        job = following[1]
        job.wait(progress)
        # After a failure the step is done again in the open, where the user is told the cause.
        made = None if job.future.exception() else job.future.result()
        return made[1] if made and made[0] == _inputs(slide, self._desk.model_file) else None

    def relearn(self) -> None:
        """Catch up on what slides of the open one's stain taught another model or version."""
        desk = self._desk
        if self._relearning:
            self._relearning.wanted = False
        if desk.work:
            slide, model, others = desk.slide, desk.model_file, list(desk.cohort)

            def step(progress: Progress) -> None:
                for taught in relearn(slide, read_model(model), others, progress):
                    taught.save()

            self._relearning = self._submit(step)

    def _on_opened(self) -> None:
        self._learn()
        self.relearn()

    def _on_changed(self, before: State, now: State) -> None:
        if before.mask and now.mask and _checked(before.mask) != _checked(now.mask):
            self._unlearnt = self._desk.slide.path, self._desk.slide.mpp, now.mask
            self._settle.start()

    def _learn(self) -> None:
        if self._unlearnt is None:
            return
        (path, mpp, mask), model, self._unlearnt = self._unlearnt, self._desk.model_file, None

        def step(progress: Progress) -> None:
            try:
                with open_slide(path, mpp) as slide:  # the window may close its own meanwhile
                    learn_from(slide, mask, read_model(model), progress)
            except Exception as error:
                with suppress(RuntimeError):  # the window has closed
                    self._failed.emit(explain(error, "Learning from the checked slide"))

        self._drop_next()
        if self._relearning:
            self._relearning.wanted = False
        self._learning = self._submit(step)
        self._desk.refreshed.emit()

    def _drop_next(self) -> None:
        if self._next:
            self._next[1].wanted = False
        self._next = None

    def _submit(self, step: Callable[[Progress], object]) -> _Job:
        job = _Job()
        job.future = self._executor.submit(step, job.progress)
        return job


def _checked(mask: Mask) -> list[Piece]:
    return [piece for piece in mask.included if piece.checked]


def _inputs(slide: Slide, model: Path | None) -> object:
    """Return all that a slide's first mask depends on."""
    return slide.fingerprint, slide.mpp, model, sample_files(slide, read_model(model))


def _first_state(path: Path, model: Path | None, progress: Progress) -> tuple[object, State] | None:
    with open_scaled(path) as slide:
        if Store(slide).index() is not None:
            return None
        return _inputs(slide, model), with_mask(slide, State(), None, progress, model)
