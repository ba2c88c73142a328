"""The long steps that change the whole mask, each as one undo step."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.opening import ask_class
from napari_patcher.gui.tasks import Latest
from napari_patcher.gui.view.mask_picture import Highlight
from napari_patcher.masks.automatic import guess_labels
from napari_patcher.masks.files.reading import read_mask
from napari_patcher.masks.files.writing import write_mask
from napari_patcher.masks.learning import Learner
from napari_patcher.masks.model import Mask, Piece
from napari_patcher.progress import Cancelled, Progress, each
from napari_patcher.work.following import rechecked
from napari_patcher.work.format import SavedMask
from napari_patcher.work.lessons import has_lesson, keep_lesson, lesson_for
from napari_patcher.work.state import Result, State

UNSURE = 128


class MaskActions:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._learner: Learner | None = None
        self.preparing = Latest(desk)
        desk.opened.connect(self._forget)
        desk.changed.connect(self._on_changed)
        desk.rescaled.connect(self._forget)

    @property
    def learner(self) -> Learner:
        self._learner = self._learner or Learner(self._desk.slide)
        return self._learner

    def prepare(self) -> None:
        """Look at the tissue while the user does, so that the first Learn is quick."""
        learner, mask = self.learner, self._desk.mask

        def unless_left(fraction: float, doing: str) -> None:
            if learner is not self._learner:
                raise Cancelled

        self.preparing.ask(lambda: learner.prepare(mask, unless_left))

    def learn(self, *, from_others: bool = False) -> None:
        desk, slide, learner = self._desk, self._desk.slide, self.learner
        if not from_others and not any(piece.strokes.any() for piece in desk.mask.included):
            raise PatcherError("Scribble on a few wrong places first, with the right label.")

        def learn(mask: Mask, progress: Progress) -> dict[int, Pixels]:
            labels = learner.learn(mask, lesson_for(slide) if from_others else None, progress)
            keep_lesson(slide, learner.lesson(mask))
            return labels

        self.relabel("Learn from other slides" if from_others else "Learn from my strokes", learn)

    def guess_again(self) -> None:
        self.redo_pieces("Guess again", partial(guess_labels, self._desk.slide))

    def redo_pieces(self, title: str, relabel: Callable[[Piece], Pixels]) -> None:
        self.relabel(
            title,
            lambda mask, progress: {
                piece.number: relabel(piece) for piece, _ in each(mask.included, progress, title)
            },
        )

    def relabel(self, title: str, compute: Callable[[Mask, Progress], dict[int, Pixels]]) -> None:
        """Compute new labels in the background. Paint added meanwhile stays as it is."""
        desk = self._desk

        def step(progress: Progress) -> tuple[Mask, dict[int, Pixels]]:
            mask = desk.mask  # as it is when its turn comes, with the strokes made while waiting
            return mask, compute(mask, progress)

        def done(outcome: tuple[Mask, dict[int, Pixels]]) -> None:
            desk.about_to_change.emit()
            grids = {piece.number: piece.grid for piece in outcome[0].pieces}
            same = [
                piece.number for piece in desk.mask.pieces if grids.get(piece.number) == piece.grid
            ]
            mask = desk.mask.with_labels({n: outcome[1][n] for n in same if n in outcome[1]})
            if mask.same_as(desk.mask):
                desk.say(f"{title}: nothing needed to change.")
            else:
                desk.set_mask(title, mask)

        desk.tasks.run(title, step, done)

    def find_doubt(self, done: Callable[[Highlight, list[tuple[Box, str]]], object]) -> None:
        desk, learner, mask = self._desk, self.learner, self._desk.mask

        def step(progress: Progress) -> tuple[Mask, list[Box]]:
            pieces = [
                replace(piece, labels=(learner.doubt(piece) >= UNSURE).view(np.uint8))
                for piece, _ in each(mask.included, progress, "Finding unsure places")
            ]
            return replace(mask, pieces=pieces), learner.unsure_places(mask)

        def show(outcome: tuple[Mask, list[Box]]) -> None:
            unsure, places = outcome

            def hatched(grid: Grid, labels: Pixels) -> np.ndarray:
                """Stripes, so that the tissue and its label show between them."""
                rows, columns = np.ogrid[: grid.rows, : grid.columns]
                first = round((grid.x + grid.y) / grid.step)
                return unsure.render(grid).view(bool) & ((rows + columns + first) % 8 < 2)

            text = "the mask is unsure under the yellow stripes. Paint there, then Learn."
            done(hatched, [(box, text) for box in places])

        desk.tasks.run("Finding unsure places", step, show)

    def load(self, path: Path, epithelium_class: str | None = None) -> None:
        desk, slide = self._desk, self._desk.slide
        at_stake = desk.state.mask_source == "user" or desk.state.review_has_begun
        question = "The file's mask will replace yours, with what you painted. Undo brings it back."
        if at_stake and not epithelium_class and not desk.ask(question, "Replace the mask"):
            return
        desk.tasks.run(
            f"Reading {path.name}",
            lambda p: read_mask(path, slide, epithelium_class=epithelium_class, progress=p),
            partial(self._replace, f"Load {path.name}"),
            failed=lambda error: ask_class(desk, error, partial(self.load, path)),
        )

    def _replace(self, title: str, mask: Mask) -> None:
        """Take another mask whole. Patches under which it is as it once was are good again."""
        desk = self._desk
        desk.set_mask(title, mask)
        desk.say("The mask was replaced.")
        state = desk.state

        def done(results: tuple[Result, ...]) -> None:
            if desk.state is state:
                desk.commit(title, replace(state, results=results), undoable=False)

        if state.results:
            desk.tasks.run(title, lambda _: tuple(rechecked(r, mask) for r in state.results), done)

    def save(self, path: Path) -> None:
        desk, slide, mask = self._desk, self._desk.slide, self._desk.mask
        desk.tasks.run(
            f"Writing {path.name}",
            lambda progress: write_mask(path, mask, slide),
            lambda _: desk.say(f"The mask is in {path}"),
            outlives_slide=True,
        )

    def earlier_masks(self) -> Iterator[tuple[str, Callable[[], None]]]:
        """Yield a title and a way to restore each earlier saved mask, the latest first."""
        desk = self._desk
        assert desk.work is not None
        store = desk.work.store
        index = store.index()

        def restore(saved: SavedMask) -> None:
            title = "Restore an earlier mask"
            desk.tasks.run(title, lambda _: store.load_mask(saved), partial(self._replace, title))

        for saved in reversed(index.earlier_masks if index else []):
            when = f"{saved.saved_at.astimezone():%d %b, %H:%M:%S}"
            yield f"{when}    {saved.made_by}", partial(restore, saved)

    def _on_changed(self, before: State, now: State) -> None:
        """Strokes that are undone must not go on teaching other slides."""
        desk, mask = self._desk, now.mask
        undone = desk.work and desk.work.history.redoable
        if undone and mask and mask is not before.mask and has_lesson(desk.slide):
            slide, learner = desk.slide, self.learner
            self.preparing.ask(lambda: keep_lesson(slide, learner.lesson(mask)))

    def _forget(self) -> None:
        self._learner = None
        self.preparing.forget()
