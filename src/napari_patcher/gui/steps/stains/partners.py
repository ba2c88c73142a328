"""The open slide's sections in other stains: finding, opening and aligning them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, QTimer, Signal

from napari_patcher.errors import FileError, PatcherError
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.steps.review.gallery import Picture
from napari_patcher.gui.tasks import Latest
from napari_patcher.masks.files.finding import find_mask
from napari_patcher.progress import Progress, each, part
from napari_patcher.slides.base import Slide
from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.slides.names import SUFFIXES, slide_name
from napari_patcher.stains.alignment import Hint
from napari_patcher.stains.names import group_slides, parse_name
from napari_patcher.work import matching
from napari_patcher.work.entries import Entry, Status
from napari_patcher.work.job import open_scaled, review_has_begun
from napari_patcher.work.partners import Partner
from napari_patcher.work.state import State

CATCH_UP_MS = 500


class PartnerSlides(QObject):
    changed = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._desk = desk
        self.slides: dict[str, Slide] = {}
        """By fingerprint. A partner whose file is not found has none."""
        self.namesakes: list[Path] = []
        """The slides that, by their names, are this section's other stains."""
        self.self_reviewed: set[str] = set()
        """The partners with a review of their own, which is exported in place of the matches."""
        self._catch_up = QTimer(self, singleShot=True, interval=CATCH_UP_MS, timeout=self.update)
        desk.changed.connect(self._on_changed)
        self.finder = Latest(self)
        self.finder.ready.connect(self._on_found)
        desk.opened.connect(self._on_opened)

    @property
    def present(self) -> list[tuple[Partner, Slide]]:
        """The partners whose slides were found."""
        partners = self._desk.state.partners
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
        slide = self._desk.slide

        def align(path: Path, progress: Progress) -> tuple[Partner, Slide]:
            opened = {other.path: other for other in self.slides.values()}
            other = opened.get(path) or open_scaled(path)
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
        for partner in self._desk.state.partners:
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
        desk, slide, mask = self._desk, self._desk.slide, self._desk.mask
        patches = [entry.patch for entry in desk.entries]

        def step(progress: Progress) -> list[tuple[Partner, Slide]]:
            found = []
            for source, share in each(sources, progress, title):
                partner, other = source(part(share, 0, 0.6))
                carrying = part(share, 0.6, 1)
                partner = matching.brought_up_to_date(
                    partner, slide, mask, patches, other, carrying, desk.model_file
                )
                found.append((partner, other))
            return found

        def done(found: list[tuple[Partner, Slide]]) -> None:
            state = desk.state
            for partner, other in found:
                self.slides[partner.fingerprint] = other
                state = _merged(state, partner, new=undoable)
            desk.commit(title, state, undoable=undoable)
            self._announce()

        desk.tasks.run(title, step, done)

    def _on_opened(self) -> None:
        desk = self._desk
        for slide in self.slides.values():
            desk.tasks.after_all(slide.close)
        self.slides, self.namesakes, self.self_reviewed = {}, [], set()
        self.finder.forget()
        if desk.work:
            self.finder.ask(partial(_find, desk.slide.path, list(desk.cohort), desk.state.partners))

    def _on_found(self, found: tuple[list[Path], dict[str, Slide]]) -> None:
        self.namesakes, self.slides = found[0], found[1] | self.slides
        self._announce()

    def _announce(self) -> None:
        with self._desk.reporting():
            self.self_reviewed = {
                key for key, slide in self.slides.items() if review_has_begun(slide)
            }
        self.changed.emit()
        self._desk.refreshed.emit()

    def _on_changed(self, before: State, now: State) -> None:
        """A patch that was adjusted or added under review gets its matches at once."""
        if now.partners and now.chosen is not before.chosen and self._desk.step == "Review":
            known = now.partners[0].by_source
            if any(entry.patch not in known for entry in self._desk.entries):
                self._catch_up.start()


def _merged(state: State, partner: Partner, *, new: bool) -> State:
    """Put a partner into the state as it is now, with whatever was decided in the meantime."""
    earlier = next((p for p in state.partners if p.fingerprint == partner.fingerprint), None)
    if earlier is None:
        return matching.with_partner(state, partner) if new else state
    if earlier is partner or not (new or earlier.aligned is partner.aligned):
        return state
    return matching.with_partner(state, matching.keeping_decisions(partner, earlier))


def _find(
    path: Path, cohort: list[Path], partners: Sequence[Partner]
) -> tuple[list[Path], dict[str, Slide]]:
    beside = [p for p in path.parent.iterdir() if p.suffix.lower() in SUFFIXES]
    nearby = cohort if path in cohort else beside
    ours = parse_name(slide_name(path))
    kin = [other for other in nearby if parse_name(slide_name(other)).case == ours.case]
    masks = {find_mask(other) for other in kin}
    group = next(g for g in group_slides({*kin, path} - (masks - {path})) if path in g.paths)
    named = [other for other, stain in zip(group.paths, group.stains, strict=True) if stain]
    slides = {}
    for partner in partners:
        for candidate in (Path(partner.path), *named, *nearby):
            with suppress(PatcherError, OSError):
                if file_fingerprint(candidate) == partner.fingerprint:
                    slides[partner.fingerprint] = open_scaled(candidate)
                    break
    return [other for other in named if other != path], slides
