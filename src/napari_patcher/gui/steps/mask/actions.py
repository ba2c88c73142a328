"""The long steps that change the whole mask, each as one undo step."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_patcher.geometry import Box, Pixels
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.opening import ask_class
from napari_patcher.gui.view.mask_picture import Highlight, hatching
from napari_patcher.masks.changes import Change
from napari_patcher.masks.files.reading import read_mask
from napari_patcher.masks.files.writing import write_mask
from napari_patcher.masks.model import Mask, Piece
from napari_patcher.progress import Progress, each
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.work.following import rechecked
from napari_patcher.work.format import SavedMask
from napari_patcher.work.state import Result

Finder = Callable[[Segmenter, Mask, Progress], list[Change]]


class MaskActions:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def find_changes(
        self, title: str, find: Finder, done: Callable[[list[Change]], object]
    ) -> None:
        """Look for changes to propose. They are dropped if the mask has changed meanwhile."""
        desk, segmenter = self._desk, self._desk.segmenter()

        def step(progress: Progress) -> tuple[Mask, list[Change]]:
            mask = desk.mask  # as it is when its turn comes, with what was mended while waiting
            return mask, find(segmenter(), mask, progress)

        def found(outcome: tuple[Mask, list[Change]]) -> None:
            desk.about_to_change.emit()
            if outcome[0] is not desk.mask:
                desk.say(f"{title}: the mask has changed meanwhile. Ask again.")
            elif outcome[1]:
                done(outcome[1])
            else:
                desk.say(f"{title}: there is nothing to propose.")

        desk.tasks.run(title, step, found)

    def guess_again(self) -> None:
        segmenter = self._desk.segmenter()
        self._redo("Guess again", lambda piece, share: segmenter().segment(piece, share))

    def relabel(self, title: str, labels_of: Callable[[Piece], Pixels]) -> None:
        self._redo(title, lambda piece, _: replace(piece, labels=labels_of(piece)))

    def _redo(self, title: str, redo: Callable[[Piece, Progress], Piece]) -> None:
        """Redo the unchecked pieces in the background. Paint added meanwhile stays as it is."""
        desk = self._desk

        def step(progress: Progress) -> list[Piece]:
            return [redo(p, share) for p, share in each(desk.mask.unchecked, progress, title)]

        def done(pieces: list[Piece]) -> None:
            desk.about_to_change.emit()
            mask = desk.mask.with_automatic(pieces)
            if not pieces:
                desk.say(f"{title}: checked pieces stay as they are. Untick one to change it.")
            elif mask.same_as(desk.mask):
                desk.say(f"{title}: nothing needed to change.")
            else:
                desk.set_mask(title, mask)

        desk.tasks.run(title, step, done)

    def find_doubt(self, done: Callable[[Highlight, list[tuple[Box, str]]], object]) -> None:
        desk, segmenter, mask = self._desk, self._desk.segmenter(), self._desk.mask

        def show(outcome: tuple[Mask, list[Box]]) -> None:
            unsure, places = outcome
            text = "the model is unsure under the yellow stripes. Mend it if it is wrong."
            done(
                lambda grid, _: unsure.render(grid).view(bool) & hatching(grid),
                [(box, text) for box in places],
            )

        desk.tasks.run("Finding unsure places", lambda p: segmenter().unsure_places(mask, p), show)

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
