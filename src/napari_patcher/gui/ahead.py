"""Making the next slide's first mask while the user works on this one."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from napari_patcher.progress import Cancelled, Progress
from napari_patcher.slides.base import Slide
from napari_patcher.work.job import open_scaled, with_mask
from napari_patcher.work.state import State
from napari_patcher.work.store import Store

POLL_SECONDS = 0.05


@dataclass(eq=False)
class _Job:
    path: Path
    fraction: float = 0.0
    wanted: bool = True
    made_for: tuple[str, float | None] | None = None
    """The slide's fingerprint and scale."""

    def run(self) -> State | None:
        with open_scaled(self.path) as slide:
            if Store(slide).index() is not None:
                return None
            self.made_for = slide.fingerprint, slide.mpp
            return with_mask(slide, State(), None, self._progress)

    def _progress(self, fraction: float, doing: str) -> None:
        if not self.wanted:
            raise Cancelled
        self.fraction = fraction


class WorkingAhead:
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "ahead")
        self._running: tuple[_Job, Future[State | None]] | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None and not self._running[1].done()

    def begin(self, path: Path) -> None:
        if self._running is None or self._running[0].path != path:
            self.stop()
            job = _Job(path)
            self._running = job, self._executor.submit(job.run)

    def stop(self) -> None:
        if self._running:
            self._running[0].wanted = False
        self._running = None

    def take(self, slide: Slide, progress: Progress) -> State | None:
        """Return the slide's first state, waiting for it if it is under way."""
        if (running := self._running) is None or running[0].path != slide.path:
            return None
        job, future = running
        while wait([future], POLL_SECONDS).not_done:
            progress(job.fraction, "Finding the epithelium")
        # After a failure the step is done again in the open, where the user is told the cause.
        fits = job.made_for == (slide.fingerprint, slide.mpp) and not future.exception()
        return future.result() if fits else None
