"""The open slide's sections in other stains: finding, opening and aligning them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, QTimer, Signal

from napari_patcher.errors import PatcherError
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.steps.review.tiles import Picture
from napari_patcher.gui.steps.stains.background import Aligned, BackgroundAligner, aligned_to
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.patchers.entries import Entry, Status
from napari_patcher.progress import Progress, each, part
from napari_patcher.slides.base import Slide
from napari_patcher.stains.alignment import Hint
from napari_patcher.stains.confidence import Confidence
from napari_patcher.work.format.conversion import summary_of
from napari_patcher.work.partners import Partner
from napari_patcher.work.state import State
from napari_patcher.work.store import Store
from napari_patcher.workspace import matching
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
        self.namesakes: dict[Path, str] = {}
        """The slides that, by their names, are this section's other stains; each with its stain."""
        self.self_reviewed: set[str] = set()
        """The partners with a review of their own, which is exported in place of the matches."""
        self.background = BackgroundAligner(app)
        self.background.changed.connect(self._announce)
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
    def viewable(self) -> list[tuple[Partner, Slide]]:
        """The other stains that can be laid on the open slide, whether matched yet or not."""
        waiting = filter(None, map(self.background.aligned.get, self.unmatched))
        stains = [*self.present, *((one.partner, one.slide) for one in waiting)]
        return [(p, slide) for p, slide in stains if matching.alignment_of(p.aligned).pairs]

    @property
    def unmatched(self) -> list[Path]:
        matched = set(self.paths)
        return [path for path in self.namesakes if path not in matched]

    @property
    def paths(self) -> list[Path]:
        return [slide.path for _, slide in self.present]

    @property
    def settled(self) -> bool:
        return not (self.finder.busy or self.background.busy or self._catch_up.isActive())

    def match(self, paths: Sequence[Path], hints: Sequence[Hint] | None = None) -> None:
        """Align these slides to the open one, and carry its mask and patches over."""
        app, ready = self._app, self.background.aligned
        slide, mask, inputs = app.slide, app.mask, app.inputs
        opened = {other.path: other for other in self.slides.values()}
        same_size = any(partner.same_size for partner in app.state.partners)

        def align(path: Path, progress: Progress) -> Aligned:
            found = ready.get(path) if hints is None else None
            if found is None or found.mask is not mask or found.name != slide.name_parts:
                other = opened.get(path) or (found and found.slide) or path
                found = aligned_to(slide, mask, other, inputs, hints or (), progress)
            return replace(found, partner=replace(found.partner, same_size=same_size))

        self.background.stop()
        self._carry("Match the stains", [partial(align, path) for path in paths], new=True)

    def update(self) -> None:
        """Carry over what has changed since the stains were matched."""
        self._catch_up.stop()
        if self._app.has_mask and (present := self.present):
            sources = [partial(lambda pair, progress: Aligned(*pair), pair) for pair in present]
            self._carry("Carry the patches over", sources, new=False)

    def pictures(self, entry: Entry) -> list[Picture]:
        """Return the patch's place in each other stain, for the gallery."""
        pictures = []
        for partner in self._app.state.partners:
            match, slide = partner.by_source.get(entry.patch), self.slides.get(partner.fingerprint)
            if match is None:
                pictures.append(Picture(None, None, Status.UNREVIEWED, False, partner.stain))
                continue
            status = entry.status if match.holds else match.status
            doubtful = match.confidence is Confidence.UNSURE
            caption = (
                match.why_left_out or f"{partner.stain}, {match.confidence.removeprefix('set ')}"
            )
            pictures.append(Picture(slide, match.patch, status, doubtful, caption))
        return pictures

    def _carry(
        self, title: str, sources: Sequence[Callable[[Progress], Aligned]], *, new: bool
    ) -> None:
        app, slide, mask, inputs = self._app, self._app.slide, self._app.mask, self._app.inputs
        patches = [entry.patch for entry in app.entries]

        def step(progress: Progress) -> list[tuple[Aligned, Partner]]:
            found = []
            for source, share in each(sources, progress, title):
                start = source(part(share, 0, 0.6))
                other, carrying = Workspace.of(start.slide, inputs), part(share, 0.6, 1)
                partner = matching.brought_up_to_date(
                    start.partner, slide, mask, patches, other, carrying, start.own_mask
                )
                found.append((start, partner))
            return found

        def done(found: list[tuple[Aligned, Partner]]) -> None:
            state = app.state
            for start, partner in found:
                self.slides[partner.fingerprint] = start.slide
                earlier = None if new else start.partner
                state = matching.with_match(state, slide, partner, start.slide, earlier)
            app.commit(title, state, undoable=new)
            self._announce()

        app.tasks.run(title, step, done)

    def _on_opened(self) -> None:
        waiting = (one.slide for one in self.background.aligned.values() if one)
        for slide in {*self.slides.values(), *waiting}:
            self._app.tasks.after_all(slide.close)
        self.background.clear()
        self.slides, self.namesakes, self.self_reviewed = {}, {}, set()
        self._find()

    def _find(self) -> None:
        app = self._app
        self.finder.forget()
        if app.editor and app.slide.has_file:
            partners, inputs = app.state.partners, app.inputs
            near = app.slide.path, app.slide.name_parts, list(app.cohort)

            def find() -> tuple[dict[Path, str], dict[str, Workspace]]:
                for partner in partners:  # unpacked here, or the Qt thread would wait for it
                    with suppress(PatcherError):
                        matching.alignment_of(partner.aligned)
                return find_stains(*near, partners, inputs)

            self.finder.ask(find)

    def _on_found(self, found: tuple[dict[Path, str], dict[str, Workspace]]) -> None:
        self.namesakes = found[0]
        self.slides = {key: other.slide for key, other in found[1].items()} | self.slides
        self.background.align(self.unmatched)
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
        if now.name != before.name:
            self._find()
        elif now.mask is not before.mask or len(now.partners) < len(before.partners):
            self.background.align(self.unmatched)
        # A patch that was adjusted or added under review gets its matches at once.
        if now.partners and now.chosen is not before.chosen and self._app.step == "Review":
            known = now.partners[0].by_source
            if any(entry.patch not in known for entry in self._app.entries):
                self._catch_up.start()
        elif self._app.step == "Stains" and _settings(now) != _settings(before):
            self._catch_up.start()


def _settings(state: State) -> object:
    """Return what the user can change in the Stains step that other matches depend on."""
    return state.name, [(p.same_size, p.adjustments) for p in state.partners]
