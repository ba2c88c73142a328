"""Work that nobody waits for: learning from checked slides, and the next slide's first mask."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject, QTimer

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.tasks import background_failures, message_for
from napari_patcher.masks.model import Mask, Piece
from napari_patcher.progress import Cancelled, Progress
from napari_patcher.slides.base import Slide
from napari_patcher.work.state import State
from napari_patcher.workspace.inputs import Inputs
from napari_patcher.workspace.learning import learn_from, relearn, sample_files
from napari_patcher.workspace.workspace import Workspace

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

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self._app = app
        self._executor = ThreadPoolExecutor(1, "background")
        self._next: tuple[Path, _Job] | None = None
        self._learning: _Job | None = None
        self._relearning: _Job | None = None
        self._unlearnt: tuple[Slide, Mask] | None = None
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS, timeout=self._learn)
        app.cohort_changed.connect(self._drop_next)
        app.opened.connect(self._on_opened)
        app.changed.connect(self._on_changed)

    def prefetch(self, path: Path) -> None:
        """Begin the first mask of the slide that is likely to be opened next."""
        if self._next is None or self._next[0] != path:
            self._drop_next()
            inputs = self._app.inputs
            self._next = path, self._submit(lambda p: _first_state(path, inputs, p))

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
        return made[1] if made and made[0] == _basis(slide, self._app.inputs) else None

    def relearn(self) -> None:
        """Catch up on what slides of the open one's stain taught another model or version."""
        app = self._app
        if self._relearning:
            self._relearning.wanted = False
        if app.editor:
            slide, inputs, others = app.slide, app.inputs, list(app.cohort)

            def step(progress: Progress) -> None:
                for samples in relearn(slide, inputs, others, progress):
                    samples.save()

            self._relearning = self._submit(_reported(step))

    def _on_opened(self) -> None:
        self._learn()
        self.relearn()

    def _on_changed(self, before: State, now: State) -> None:
        if before.mask and now.mask and _checked(before.mask) != _checked(now.mask):
            self._unlearnt = self._app.slide, now.mask
            self._settle.start()

    def _learn(self) -> None:
        if self._unlearnt is None:
            return
        (shown, mask), inputs, self._unlearnt = self._unlearnt, self._app.inputs, None

        def step(progress: Progress) -> None:
            # The window may close its own meanwhile.
            source = shown.path if shown.has_file else shown
            with Workspace.of(source, replace(inputs, mpp=shown.mpp)) as workspace:
                learn_from(workspace.slide, mask, inputs, progress)

        self._drop_next()
        if self._relearning:
            self._relearning.wanted = False
        self._learning = self._submit(_reported(step))
        self._app.refreshed.emit()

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


def _reported(step: Callable[[Progress], None]) -> Callable[[Progress], None]:
    def learn(progress: Progress) -> None:
        try:
            step(progress)
        except Cancelled:
            pass
        except Exception as error:
            background_failures().failed.emit(message_for(error, "Learning from checked slides"))

    return learn


def _basis(slide: Slide, inputs: Inputs) -> object:
    """Return all that a slide's first mask depends on."""
    return slide.fingerprint, slide.mpp, inputs, sample_files(slide, inputs)


def _first_state(path: Path, inputs: Inputs, progress: Progress) -> tuple[object, State] | None:
    with Workspace.of(path, inputs) as workspace:
        if workspace.store.index() is not None:
            return None
        return _basis(workspace.slide, inputs), workspace.with_mask(State(), progress)
