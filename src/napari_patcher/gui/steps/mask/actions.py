"""The long steps that change the whole mask, each as one undo step."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_patcher.geometry import Box, Pixels
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.opening import ask_class
from napari_patcher.masks.changes import Change
from napari_patcher.masks.files.formats import GEOJSON
from napari_patcher.masks.files.writing import write_mask
from napari_patcher.masks.model import Mask, Origin, Piece
from napari_patcher.progress import Progress, each
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.work.format.records import SavedMask
from napari_patcher.work.outdating import rechecked, replaced
from napari_patcher.work.state import Result

Finder = Callable[[Segmenter, Mask, Progress], list[Change]]


class MaskActions:
    def __init__(self, app: AppState) -> None:
        self._app = app

    def find_changes(
        self, title: str, find: Finder, done: Callable[[list[Change]], object]
    ) -> None:
        """Look for changes to propose. They are dropped if the mask has changed meanwhile."""
        app, segmenter = self._app, self._app.workspace.segmenter

        def step(progress: Progress) -> tuple[Mask, list[Change]]:
            mask = app.mask  # as it is when its turn comes, with what was mended while waiting
            return mask, find(segmenter(), mask, progress)

        def found(outcome: tuple[Mask, list[Change]]) -> None:
            app.about_to_change.emit()
            if outcome[0] is not app.mask:
                app.say(f"{title}: the mask has changed meanwhile. Ask again.")
            elif outcome[1]:
                done(outcome[1])
            else:
                app.say(f"{title}: there is nothing to propose.")

        app.tasks.run(title, step, found)

    def guess_again(self) -> None:
        workspace = self._app.workspace
        self._remake(
            "Guess again",
            lambda piece, share: workspace.segmenter().segment(piece, share),
            workspace.automatic_origin,
        )

    def relabel(self, title: str, labels_of: Callable[[Piece], Pixels]) -> None:
        self._remake(title, lambda piece, _: replace(piece, labels=labels_of(piece)))

    def _remake(
        self,
        title: str,
        remake: Callable[[Piece, Progress], Piece],
        origin: Callable[[], Origin] | None = None,
    ) -> None:
        """Remake the unchecked pieces in the background. Paint added meanwhile stays as it is."""
        app = self._app

        def step(progress: Progress) -> list[Piece]:
            return [remake(p, share) for p, share in each(app.mask.unchecked, progress, title)]

        def done(pieces: list[Piece]) -> None:
            app.about_to_change.emit()
            mask = app.mask.with_automatic(pieces)
            if not pieces:
                app.say(f"{title}: checked pieces stay as they are. Untick one to change it.")
            elif mask.same_as(app.mask):
                app.say(f"{title}: nothing needed to change.")
            else:
                app.set_mask(title, replace(mask, origin=origin()) if origin else mask)

        app.tasks.run(title, step, done)

    def find_doubt(self, done: Callable[[Mask, list[tuple[Box, str]]], object]) -> None:
        """Give `done` a mask with 1 where the model is unsure, and the places to look at."""
        app, segmenter, mask = self._app, self._app.workspace.segmenter, self._app.mask

        def show(outcome: tuple[Mask, list[Box]]) -> None:
            unsure, places = outcome
            text = "the model is unsure under the stripes. Mend it, or press K if it is right."
            done(unsure, [(box, text) for box in places])

        app.tasks.run("Finding unsure places", lambda p: segmenter().unsure_places(mask, p), show)

    def load(self, path: Path) -> None:
        self.take(path.name, partial(self._app.workspace.read_mask, path))

    def take(self, name: str, read: Callable[[str | None, Progress], Mask]) -> None:
        """Replace the mask with what `read` gives for the epithelium's class, if that is needed."""
        app = self._app
        question = f"{name} will replace your mask, with what you painted. Undo brings it back."
        if app.state.summary.mask_must_stay and not app.ask(question, "Replace the mask"):
            return

        def attempt(epithelium_class: str | None) -> None:
            app.tasks.run(
                f"Reading {name}",
                partial(read, epithelium_class),
                partial(self._replace, f"Load {name}"),
                failed=lambda error: ask_class(app, error, attempt),
            )

        attempt(None)

    def _replace(self, title: str, mask: Mask) -> None:
        """Take another mask whole. Patches under which it is as it once was are good again."""
        app = self._app
        app.commit(title, replaced(app.state, mask))
        app.say("The mask was replaced.")
        state = app.state

        def done(results: tuple[Result, ...]) -> None:
            if app.state is state:
                app.commit(title, replace(state, results=results), undoable=False)

        if state.results:
            app.tasks.run(title, lambda _: tuple(rechecked(r, mask) for r in state.results), done)

    def save(self, path: Path) -> None:
        app, slide, mask = self._app, self._app.slide, self._app.mask
        lacks = mask.annotations and path.suffix.lower() not in GEOJSON
        lacking = (
            ". An image holds no left-out areas or classes; QuPath's GeoJSON does." if lacks else ""
        )
        app.tasks.run(
            f"Writing {path.name}",
            lambda progress: write_mask(path, mask, slide, overwrite=True),
            lambda _: app.say(f"The mask is in {path}{lacking}"),
            outlives_slide=True,
        )

    def earlier_masks(self) -> Iterator[tuple[str, Callable[[], None]]]:
        """Yield a title and a way to restore each earlier saved mask, the latest first."""
        app = self._app
        assert app.editor is not None
        store = app.editor.store
        index = store.index()

        def restore(saved: SavedMask) -> None:
            title = "Restore an earlier mask"
            app.tasks.run(title, lambda _: store.load_mask(saved), partial(self._replace, title))

        for saved in reversed(index.earlier_masks if index else []):
            when = f"{saved.saved_at.astimezone():%d %b, %H:%M:%S}"
            yield f"{when}    {saved.made_by}", partial(restore, saved)
