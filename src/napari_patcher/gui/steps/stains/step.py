"""An optional step: get the same patches in the case's other stains."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QMenu

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.opening import SLIDE_FILES
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.review.step import ReviewStep
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.gui.steps.stains.views import LandmarkPicker, blend, checkerboard, fit_scenes
from napari_patcher.gui.view.display import Display
from napari_patcher.patchers.entries import Status
from napari_patcher.slides.case_names import parse_name
from napari_patcher.slides.names import slide_name
from napari_patcher.wording import counted
from napari_patcher.work.partners import Partner
from napari_patcher.workspace import matching

VIEWS = {
    "Beside": (None, "The stains side by side, with the same view"),
    "Blend": (blend, "One stain in magenta and the other in green: grey where they agree"),
    "Checkers": (checkerboard, "Alternate squares of each stain: edges should run through"),
}
MOST_PAIRS_LISTED = 4


class StainsStep(Step):
    name, tip = "Stains", "Get the same patches in this case's other stains"

    def __init__(
        self, app: AppState, display: Display, partners: PartnerSlides, reviewing: ReviewStep
    ) -> None:
        super().__init__(app, display)
        self.partners, self._gallery, self.companion = (
            partners,
            reviewing.gallery,
            reviewing.companion,
        )
        self.picker: LandmarkPicker | None = None
        self.note(self._introduction)
        match = self.button(
            "Match the stains",
            "Align them, and carry the mask and the patches over",
            lambda: partners.match(partners.unmatched),
            when=lambda: app.idle and partners.unmatched,
            main=True,
        )
        self.row(
            match,
            self.menu("By hand ▾", "Add or remove a slide", self._fill_menu, when=lambda: app.idle),
        )
        self.views = self.choices(
            [(text, tip, "") for text, (_, tip) in VIEWS.items()], self._show, when=self._judging
        )
        self.row(*self.views.buttons())
        self.stain = QComboBox(toolTip="The stain that the buttons below are about")
        self.stain.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.stain.currentIndexChanged.connect(self.refresh)
        mend = self.button(
            "Mend the fit…",
            "Click the same few points on both slides",
            self._mend,
            when=self._judging,
        )
        self.row(self.stain, mend)
        self.on_refresh(lambda: self.stain.setEnabled(self._judging()))
        self.note(self._fit)
        self.note(self._warning, kind="notice")
        self._add_landmarks()
        self._add_decisions()
        self.column.addStretch()
        self.key("Ctrl+A", self._select_all)
        app.changed.connect(self._show)
        app.selected.connect(display.panes.update)
        partners.changed.connect(self._show)

    def available(self) -> bool:
        return bool(self.app.entries)

    def applies(self) -> bool:
        return bool(self.partners.namesakes or self.app.state.partners)

    def holds(self) -> bool:
        return self.picker is not None

    def enter(self) -> None:
        self.display.mask.style(editing=False, opacity=0)
        self.display.patches.show([self.app.state.chosen_key], by_status=True)
        self.display.canvas.look_at_slide()
        self.partners.update()
        self._show()

    def leave(self) -> None:
        self.picker = None
        self.display.panes.show_scenes([])

    @property
    def partner(self) -> Partner | None:
        partners = self.app.state.partners
        return (
            partners[self.stain.currentIndex()]
            if 0 <= self.stain.currentIndex() < len(partners)
            else None
        )

    def _add_landmarks(self) -> None:
        self.note(self._landmark_help, kind="notice")
        row = self.row(
            self.button("Align", "Align again, through these points", self._align, main=True),
            self.button(
                "Take back",
                "Remove the last point",
                self._take_back,
            ),
            self.button("Cancel", "Keep the alignment as it is", self._stop_picking),
        )
        self.on_refresh(lambda: row.setVisible(self.picker is not None))

    def _add_decisions(self) -> None:
        def decidable() -> bool:
            return self._judging() and bool(self.app.selection)

        self.heading("The selected patch in that stain")
        self.note(self._selected_match)
        self.row(
            self.button(
                "Same place (A)",
                "Export it as a match",
                partial(self._decide, Status.APPROVED),
                when=decidable,
                key="A",
            ),
            self.button(
                "Not the same (R)",
                "Leave it out in this stain",
                partial(self._decide, Status.REJECTED),
                when=decidable,
                key="R",
            ),
        )
        self.row(
            self.button(
                "Next doubtful match (S)",
                "Go to the next flagged match",
                self._next_doubtful,
                when=self._judging,
                key="S",
            )
        )

    def _select_all(self) -> None:
        self.app.select([entry.number for entry in self.app.entries])

    def _judging(self) -> bool:
        return bool(self.app.state.partners) and self.picker is None

    def _introduction(self) -> str:
        if names := [parse_name(slide_name(path)).stain for path in self.partners.unmatched]:
            return f"By the slides' names, this section also has {' and '.join(names)}."
        if self.app.state.partners:
            return "Each approved patch is exported with its matches, under one id."
        return "No other stain of this case was found by name. Add one by hand."

    def _fit(self) -> str:
        if (partner := self.partner) is None or self.picker:
            return ""
        alignment = matching.alignment_of(partner.aligned)
        if not alignment.pairs:
            return ""
        pairs = sorted(enumerate(alignment.pairs, 1), key=lambda item: item[1].fit.score)
        lines = [
            f"Pair {n}: {pair.describe()}"
            for n, pair in sorted(pairs[:MOST_PAIRS_LISTED], key=lambda item: item[0])
        ]
        if len(pairs) > MOST_PAIRS_LISTED:
            lines.append(f"The other {len(pairs) - MOST_PAIRS_LISTED} fit better.")
        if alignment.fixed_alone:
            lines.append(f"Without a partner: {counted(len(alignment.fixed_alone), 'piece')}.")
        matches = [partner.by_source.get(entry.patch) for entry in self.app.entries]
        holding = sum(bool(match and match.holds) for match in matches)
        return "\n".join(
            [*lines, f"{holding:,} of {counted(len(matches), 'patch', 'patches')} matched."]
        )

    def _warning(self) -> str:
        if (partner := self.partner) is None or self.picker:
            return ""
        if partner.fingerprint not in self.partners.slides:
            return f"The slide is no longer at {partner.path}. Add it again by hand."
        if not matching.alignment_of(partner.aligned).pairs:
            return "These sections do not match. If they should, mend the fit."
        if partner.fingerprint in self.partners.self_reviewed:
            return (
                "That slide has a review of its own, which is exported in place of these matches."
            )
        return ""

    def _selected_match(self) -> str:
        partner, entry = self.partner, self.app.current
        match = partner.by_source.get(entry.patch) if partner and entry else None
        if entry is None or match is None:
            return "Click a patch, on the slide or in the gallery."
        if len(self.app.selection) > 1:
            return f"{len(self.app.selection):,} patches are selected."
        fate = "a match" if match.holds else "left out"
        return f"Patch {entry.number}: {', '.join((f'fit {match.fit:.2f}', *match.flags))}; {fate}."

    def _landmark_help(self) -> str:
        if self.picker is None:
            return ""
        pairs = counted(len(self.picker.hints), "pair")
        return (
            "Click a place on the left, then the same on the right. "
            f"Three or four, far apart, are enough. {pairs} so far."
        )

    def _fill_menu(self, menu: QMenu) -> None:
        self.item(menu, "Match another slide…", self._add)
        for partner in self.app.state.partners:
            self.item(menu, f"Remove {partner.stain}", partial(self._remove, partner))

    def _add(self) -> None:
        if path := self.ask_file("Choose this section in another stain", SLIDE_FILES):
            self.partners.match([path])

    def _remove(self, partner: Partner) -> None:
        state = matching.without_partner(self.app.state, partner.fingerprint)
        self.app.commit(f"Remove {partner.stain}", state)

    def _mend(self) -> None:
        partner = self.partner
        if partner and (other := self.partners.slides.get(partner.fingerprint)):
            self.picker = LandmarkPicker(self.app.slide, other, self._show_points)
            for hint in matching.alignment_of(partner.aligned).hints:
                for points, point in zip(self.picker.points, hint, strict=True):
                    points.append(point)
            self.display.panes.show_scenes(self.picker.scenes())
            self.app.refreshed.emit()

    def _show_points(self) -> None:
        self.display.panes.update()
        self.refresh()

    def _take_back(self) -> None:
        if self.picker:
            self.picker.take_back()

    def _align(self) -> None:
        if self.picker:
            self.partners.match([self.picker.other.path], self.picker.hints)
            self._stop_picking()

    def _stop_picking(self) -> None:
        self.picker = None
        self._show()
        self.app.refreshed.emit()

    def _decide(self, status: Status) -> None:
        app, partner, numbers = self.app, self.partner, set(self.app.selection)
        if partner:
            sources = {entry.patch for entry in app.entries if entry.number in numbers}
            state = matching.decide_matches(app.state, partner.fingerprint, sources, status)
            app.commit(f"Decide on a match in {partner.stain}", state)

    def _next_doubtful(self) -> None:
        app = self.app
        doubtful = [
            (row, index)
            for row, entry in enumerate(self._gallery.entries)
            for index, partner in enumerate(app.state.partners)
            if entry.status is not Status.REJECTED
            and (match := partner.by_source.get(entry.patch))
            and (match.patch and match.flags and match.status is Status.UNREVIEWED)
        ]
        if not doubtful:
            app.say("No doubtful match is left to decide on.")
            return
        here = (
            self._gallery.rows[app.selection[-1]] if app.selection else -1,
            self.stain.currentIndex(),
        )
        row, index = next((place for place in doubtful if place > here), doubtful[0])
        self.stain.setCurrentIndex(index)
        app.select([self._gallery.entries[row].number])
        app.pointed_at.emit()

    def _show(self) -> None:
        if not self.active or self.picker or not self.app.editor:
            return
        partners, present = self.app.state.partners, self.partners.present
        if [p.stain for p in partners] != list(map(self.stain.itemText, range(self.stain.count()))):
            self.stain.clear()
            self.stain.addItems([partner.stain for partner in partners])
        mix, _ = list(VIEWS.values())[self.views.checkedId()]
        self.display.panes.show_scenes(fit_scenes(self.app, present, mix) if present else [])
        self.refresh()
