"""Patching one slide again at many choices of sizes, here and in workers."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary, WeakSet

from napari_patcher.cohort.worker_handle import Worker
from napari_patcher.cores import cores
from napari_patcher.errors import SettingError
from napari_patcher.geometry import Patch
from napari_patcher.masks.annotations import Annotation
from napari_patcher.patchers.assessment.measures import Epithelium, measures_and_maps
from napari_patcher.patchers.place import Bands, place_only
from napari_patcher.patchers.result import Measures
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.progress import Progress, part

DOING = "Patching at each size"
_POLL_SECONDS = 0.05

Sizes = tuple[float, ...]
"""With none, the sizes are free."""


@dataclass(frozen=True)
class Trial:
    """What one choice of sizes gave on one slide."""

    sides_px: list[int]
    measures: Measures


@dataclass(frozen=True, eq=False)
class Patchable:
    """All that it takes to patch a slide. Every choice of sizes shares it."""

    bands: Bands
    left_out: Annotation | None
    mpp: float | None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Leave out what is cached, which is large and may be growing in another thread."""
        bands = self.bands
        own = Bands(bands.slide, bands.labels, bands.filled_epithelium, bands.lines)
        return Patchable, (own, self.left_out, self.mpp)

    @cached_property
    def _epithelium(self) -> list[Epithelium]:
        return [Epithelium.of(labels) for labels in self.bands.labels]

    def patches_at(self, sizes: Sizes, progress: Progress) -> list[Patch]:
        return place_only(self.bands, self.left_out, PatchSettings(sizes=sizes), self.mpp, progress)

    def trial_of(self, patches: Sequence[Patch], progress: Progress) -> Trial:
        measures, _ = measures_and_maps(self._epithelium, patches, progress)
        return Trial([patch.side_px for patch in patches], measures)


_Trials = dict[Sizes, Future[Trial | str]]
_Pending = deque[tuple[Sizes, Future[Trial | str]]]


class _Helper:
    """A worker, and the thread that gives it one thing to do after another."""

    def __init__(self) -> None:
        self._worker, self._thread = Worker(threads=1), ThreadPoolExecutor(1)
        self._held = WeakSet[Patchable]()
        self._thread.submit(self._worker.do, f"{__name__}:hold", None)  # it imports this module

    def help_with(self, slide: Patchable, waiting: _Pending) -> None:
        self._thread.submit(self._work_off, slide, waiting)

    def close(self) -> None:
        self._worker.kill()
        self._thread.shutdown(cancel_futures=True)
        self._worker.close()

    def _work_off(self, slide: Patchable, waiting: _Pending) -> None:
        if slide not in self._held:
            self._worker.do(f"{__name__}:hold", slide)
            self._held = WeakSet([slide])
        for sizes, trial in _taken_from(waiting):
            try:
                trial.set_result(self._worker.do(f"{__name__}:try_held", sizes))
            except Exception as error:
                trial.set_exception(error)
                return


class Repatcher:
    """Workers that patch beside this process. It never waits for one to start."""

    def __init__(self) -> None:
        self._helpers: list[_Helper] = []
        self._begun = WeakKeyDictionary[Patchable, tuple[_Trials, _Pending]]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for helper in self._helpers:
            helper.close()

    def start_workers(self, count: int) -> None:
        """Have `count` workers, as far as there are cores for them."""
        while len(self._helpers) < min(count, cores() - 1):
            self._helpers.append(_Helper())

    def begin(self, slide: Patchable, choices: Sequence[Sizes]) -> None:
        """Send the workers a slide, and set them to choices that `trials` will be asked for."""
        trials, waiting = self._begun.setdefault(slide, ({}, deque()))
        for sizes in sorted(set(choices) - set(trials), key=max):  # small ones take longest
            trials[sizes] = Future()
            waiting.append((sizes, trials[sizes]))
        for helper in self._helpers:
            helper.help_with(slide, waiting)

    def trials(
        self, slide: Patchable, choices: Sequence[Sizes], progress: Progress
    ) -> dict[Sizes, Trial | str]:
        """Return the trial of each choice, or why there is none."""
        self.begin(slide, choices)
        trials, waiting = self._begun[slide]
        for sizes, trial in _taken_from(waiting):
            done = sum(future.done() for future in trials.values())
            share = part(progress, done / len(trials), (done + 1) / len(trials))
            trial.set_result(_tried(slide, sizes, share))
        while rest := wait(trials.values(), _POLL_SECONDS).not_done:
            progress(1 - len(rest) / len(trials), DOING)
        del self._begun[slide]
        return {sizes: trials[sizes].result() for sizes in choices}


def _taken_from(waiting: _Pending) -> Iterator[tuple[Sizes, Future[Trial | str]]]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _tried(slide: Patchable, sizes: Sizes, progress: Progress) -> Trial | str:
    try:
        return slide.trial_of(
            slide.patches_at(sizes, part(progress, 0, 0.9)), part(progress, 0.9, 1)
        )
    except SettingError as error:
        return str(error)


_held: Patchable | None = None
"""In a worker, the slide that it was sent last."""


def hold(slide: Patchable | None, progress: Progress, threads: int) -> None:
    global _held
    _held = slide


def try_held(sizes: Sizes, progress: Progress, threads: int) -> Trial | str:
    assert _held
    return _tried(_held, sizes, progress)
