"""The open slide's sections in other stains: finding, opening and aligning them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, QTimer, Signal

from napari_patcher.errors import FileError
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.steps.review.gallery import Picture
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.patchers.entries import Entry, Status
from napari_patcher.progress import Progress, each, part
from napari_patcher.slides.base import Slide
from napari_patcher.stains.alignment import Hint
from napari_patcher.work.format.conversion import summary_of
from napari_patcher.work.partners import Partner
from napari_patcher.work.state import State
from napari_patcher.work.store import Store
from napari_patcher.workspace import matching
from napari_patcher.workspace.locating import key_to_read
from napari_patcher.workspace.stains import find_stains
from napari_patcher.workspace.workspace import Workspace

CATCH_UP_MS = 500


class PartnerSlides(QObject):
    changed = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self._app = app
        self.slides: dict[str, Slide] = {}
        """By fingerprint. A partner whose file is not found has none."""
        self.namesakes: list[Path] = []
        """The slides that, by their names, are this section's other stains."""
        self.self_reviewed: set[str] = set()
        """The partners with a review of their own, which is exported in place of the matches."""
        self._catch_up = QTimer(self, singleShot=True, interval=CATCH_UP_MS, timeout=self.update)
        app.changed.connect(self._on_changed)
        self.finder = LatestTask(self)
        self.finder.ready.connect(self._on_found)
        app.opened.connect(self._on_opened)

    @property
    def present(self) -> list[tuple[Partner, Slide]]:
        """The partners whose slides were found."""
        partners = self._app.state.partners
        return [(p, self.slides[p.fingerprint]) for p in partners if p.fingerprint in self.slides]

    @property
    def unmatched(self) -> list[Path]:
        matched = set(self.paths)
        return [path for path in self.namesakes if path not in matched]

    @property
    def paths(self) -> list[Path]:
        return [slide.path for _, slide in self.present]

    def match(self, paths: Sequence[Path], hints: Sequence[Hint] = ()) -> None:
        """Align these slides to the open one, and carry its mask and patches over."""
        slide, inputs = self._app.slide, self._app.inputs

        def align(path: Path, progress: Progress) -> tuple[Partner, Slide]:
            opened = {other.path: other for other in self.slides.values()}
            other = opened.get(path) or Workspace.of(path, inputs).slide
            key_to_read(inputs, path, other)  # its earlier work must be settled before we save any
            if other.fingerprint == slide.fingerprint:
                raise FileError(path, "is the open slide itself")
            return matching.new_partner(slide, other, hints, progress), other

        self._carry("Match the stains", [partial(align, path) for path in paths], undoable=True)

    def update(self) -> None:
        """Carry over what has changed since the stains were matched."""
        if present := self.present:
            sources = [partial(lambda pair, progress: pair, pair) for pair in present]
            self._carry("Carry the patches over", sources, undoable=False)

    def pictures(self, entry: Entry) -> list[Picture]:
        """Return the patch's place in each other stain, for the gallery."""
        pictures = []
        for partner in self._app.state.partners:
            match, slide = partner.by_source.get(entry.patch), self.slides.get(partner.fingerprint)
            if match is None:
                pictures.append(Picture(None, None, Status.UNREVIEWED, False, partner.stain))
                continue
            status = entry.status if match.holds else match.status
            caption = partner.stain if match.holds or not match.flags else match.flags[0]
            pictures.append(Picture(slide, match.patch, status, bool(match.flags), caption))
        return pictures

    def _carry(
        self,
        title: str,
        sources: Sequence[Callable[[Progress], tuple[Partner, Slide]]],
        *,
        undoable: bool,
    ) -> None:
        app, slide, mask, inputs = self._app, self._app.slide, self._app.mask, self._app.inputs
        patches = [entry.patch for entry in app.entries]

        def step(progress: Progress) -> list[tuple[Partner, Slide]]:
            found = []
            for source, share in each(sources, progress, title):
                partner, other = source(part(share, 0, 0.6))
                carrying = part(share, 0.6, 1)
                partner = matching.brought_up_to_date(
                    partner, slide, mask, patches, Workspace.of(other, inputs), carrying
                )
                found.append((partner, other))
            return found

        def done(found: list[tuple[Partner, Slide]]) -> None:
            state = app.state
            for partner, other in found:
                self.slides[partner.fingerprint] = other
                state = matching.merged(state, partner, new=undoable)
            app.commit(title, state, undoable=undoable)
            self._announce()

        app.tasks.run(title, step, done)

    def _on_opened(self) -> None:
        app = self._app
        for slide in self.slides.values():
            app.tasks.after_all(slide.close)
        self.slides, self.namesakes, self.self_reviewed = {}, [], set()
        self.finder.forget()
        if app.editor and app.slide.has_file:
            near = app.slide.path, list(app.cohort), app.state.partners
            self.finder.ask(partial(find_stains, *near, app.inputs))

    def _on_found(self, found: tuple[list[Path], dict[str, Workspace]]) -> None:
        self.namesakes = found[0]
        self.slides = {key: other.slide for key, other in found[1].items()} | self.slides
        self._announce()

    def _announce(self) -> None:
        with self._app.reporting():
            self.self_reviewed = {
                key
                for key, slide in self.slides.items()
                if summary_of(Store(slide).index()).reviewed
            }
        self.changed.emit()
        self._app.refreshed.emit()

    def _on_changed(self, before: State, now: State) -> None:
        """A patch that was adjusted or added under review gets its matches at once."""
        if now.partners and now.chosen is not before.chosen and self._app.step == "Review":
            known = now.partners[0].by_source
            if any(entry.patch not in known for entry in self._app.entries):
                self._catch_up.start()
