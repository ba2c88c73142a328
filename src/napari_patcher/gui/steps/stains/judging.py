"""The controls for the selected patch's match in one stain."""

from collections.abc import Callable
from functools import partial

from napari_patcher.geometry import Patch
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.steps.review.gallery import Gallery
from napari_patcher.gui.steps.review.shortcuts import add_adjustments, add_class_keys
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.patchers.entries import Status
from napari_patcher.stains.confidence import Confidence
from napari_patcher.work.partners import Partner
from napari_patcher.workspace import match_review


class MatchPanel(Panel):
    def __init__(
        self,
        app: AppState,
        partners: PartnerSlides,
        gallery: Gallery,
        partner: Callable[[], Partner | None],
        choose: Callable[[Partner], object],
    ) -> None:
        """`partner` gives the stain that the controls are about, and `choose` sets it."""
        super().__init__(app)
        self._partners, self._gallery = partners, gallery
        self._partner, self._choose = partner, choose
        self.column.setContentsMargins(0, 0, 0, 0)
        self.heading("The selected patch in that stain")
        self.note(self._describe)

        def deciding(text: str, tip: str, status: Status, key: str) -> object:
            decide = partial(self._decide, status)
            return self.button(f"{text} ({key})", tip, decide, when=self._selected, key=key)

        self.row(
            deciding("Same place", "Export it as a match", Status.APPROVED, "A"),
            deciding("Not the same", "Leave it out in this stain", Status.REJECTED, "R"),
        )
        add_adjustments(self, lambda change: self.adjust(partner(), change), self._selected)
        self.row(
            deciding("Reset", "Take back your decision and adjustment", Status.UNREVIEWED, "U"),
            self.button(
                "Next doubtful (S)", "Go to the next flagged match", self._next_doubtful, key="S"
            ),
        )
        add_class_keys(self)
        self.key("Right", partial(self._go, 1))
        self.key("Left", partial(self._go, -1))
        self.key("Ctrl+A", lambda: app.select([entry.number for entry in app.entries]))

    def adjust(self, partner: Partner | None, change: Callable[[Patch], Patch]) -> None:
        if partner and (slide := self._partners.slides.get(partner.fingerprint)):
            self._choose(partner)
            state = match_review.adjust_matches(
                self.app.state, partner.fingerprint, self._sources(), change, slide.box
            )
            self.app.commit(f"Adjust a match in {partner.stain}", state)

    def _selected(self) -> bool:
        return bool(self.app.selection)

    def _sources(self) -> set[Patch]:
        numbers = set(self.app.selection)
        return {entry.patch for entry in self.app.entries if entry.number in numbers}

    def _describe(self) -> str:
        partner, entry = self._partner(), self.app.current
        match = partner.by_source.get(entry.patch) if partner and entry else None
        if entry is None or match is None:
            return "Click a patch, on the slide or in the gallery."
        if len(self.app.selection) > 1:
            return f"{len(self.app.selection):,} patches are selected."
        name = f"Patch {entry.number}{f' ({entry.label})' * bool(entry.label)}"
        if match.holds:
            return f"{name}: {match.confidence}; {match.confidence.reason}."
        undecided = match.patch and match.status is Status.UNREVIEWED
        advice = f"; {Confidence.UNSURE.reason}" if undecided else ""
        return f"{name} is left out: {match.why_left_out}{advice}."

    def _decide(self, status: Status) -> None:
        if partner := self._partner():
            app, key = self.app, partner.fingerprint
            state = match_review.decide_matches(app.state, key, self._sources(), status)
            app.commit(f"Decide on a match in {partner.stain}", state)

    def _go(self, by: int) -> None:
        app, gallery = self.app, self._gallery
        row = gallery.rows[app.selection[-1]] + by if app.selection else 0
        if 0 <= row < len(gallery.entries):
            app.select([gallery.entries[row].number])
            app.pointed_at.emit()

    def _next_doubtful(self) -> None:
        app, partners, current = self.app, self.app.state.partners, self._partner()
        doubtful = [
            (row, index)
            for row, entry in enumerate(self._gallery.entries)
            for index, partner in enumerate(partners)
            if entry.status is not Status.REJECTED
            and (match := partner.by_source.get(entry.patch))
            and (match.patch and match.flags and match.status is Status.UNREVIEWED)
        ]
        if not (doubtful and current):
            app.say("No doubtful match is left to decide on.")
            return
        row = self._gallery.rows[app.selection[-1]] if app.selection else -1
        here = row, partners.index(current)
        row, index = next((place for place in doubtful if place > here), doubtful[0])
        self._choose(partners[index])
        app.select([self._gallery.entries[row].number])
        app.pointed_at.emit()
