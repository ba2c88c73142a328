"""An optional step: get the same patches in the case's other stains."""

from functools import partial

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QComboBox, QMenu

from napari_patcher.geometry import Patch
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.opening import SLIDE_FILES
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.review.step import ReviewStep
from napari_patcher.gui.steps.stains.adjusting import MatchHandles
from napari_patcher.gui.steps.stains.judging import MatchPanel
from napari_patcher.gui.steps.stains.naming import NameDialog
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.gui.steps.stains.views import LandmarkPicker, blend, checkerboard, fit_scenes
from napari_patcher.gui.view.display import Display
from napari_patcher.patchers.entries import Status
from napari_patcher.stains.alignment import Pair, Verdict
from napari_patcher.wording import counted
from napari_patcher.work.partners import Partner
from napari_patcher.workspace import match_review, matching
from napari_patcher.workspace.naming import set_name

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
        self.partners, self.companion = partners, reviewing.companion
        self._gallery = reviewing.gallery
        self._handles: dict[str, MatchHandles] = {}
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
            self.menu(
                "By hand ▾",
                "Add or remove a slide, or name this one",
                self._fill_menu,
                when=lambda: app.idle,
            ),
        )
        self.views = self.choices(
            [(text, tip, "") for text, (_, tip) in VIEWS.items()],
            self._show,
            when=lambda: partners.viewable and not self.picker,
        )
        self.row(*self.views.buttons())
        self.stain = QComboBox(toolTip="The stain that the buttons below are about")
        self.stain.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.stain.currentIndexChanged.connect(self.refresh)
        mend = self.button(
            "Mend the fit…",
            "Click the two ends of a stretch of epithelium on both slides",
            self._mend,
            when=self._judging,
        )
        self.row(self.stain, mend)
        self.on_refresh(lambda: self.stain.setEnabled(self._judging()))
        self.note(self._tally, kind="title")
        self.note(self._fit)
        self.note(self._warning, kind="notice")
        self._add_landmarks()
        self._add_choices()
        self.matches = MatchPanel(
            app, partners, reviewing.gallery, lambda: self.partner, self._choose
        )
        self.column.addWidget(self.matches)
        self.on_refresh(lambda: self.matches.setVisible(self._judging() and bool(app.entries)))
        self.column.addStretch()
        app.changed.connect(self._show)
        app.selected.connect(display.panes.update)
        partners.changed.connect(self._show)

    def available(self) -> bool:
        return self.app.has_mask

    def applies(self) -> bool:
        return bool(self.partners.namesakes or self.app.state.partners)

    def holds(self) -> bool:
        return self.picker is not None

    def enter(self) -> None:
        self.display.mask.style(editing=False, opacity=0)
        self.display.patches.show([self.app.state.chosen_key], by_status=True)
        self.display.canvas.look_at_slide()
        self._gallery.show_matches(True)
        self.partners.update()
        self._show()

    def leave(self) -> None:
        self.picker = None
        self._attach([])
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

    def _add_choices(self) -> None:
        confirm = self.button(
            "It is the same tissue",
            "Take the matches whose only doubt is whether the two pieces belong together",
            self._confirm,
        )
        self.same_size = self.check(
            "One size in all stains",
            "Give each match its patch's size in µm, even where that cuts a thicker band",
            self._set_same_size,
        )
        self.column.addWidget(confirm)
        self.column.addWidget(self.same_size)

        def follow() -> None:
            confirm.setVisible(self._judging() and bool(self._waiting()))
            self.same_size.setVisible(self._judging())
            with QSignalBlocker(self.same_size):
                self.same_size.setChecked(any(p.same_size for p in self.app.state.partners))

        self.on_refresh(follow)

    def _judging(self) -> bool:
        return bool(self.app.state.partners) and self.picker is None

    def _choose(self, partner: Partner) -> None:
        keys = [other.fingerprint for other in self.app.state.partners]
        if partner.fingerprint in keys:
            self.stain.setCurrentIndex(keys.index(partner.fingerprint))

    def _sources(self) -> list[Patch]:
        return [entry.patch for entry in self.app.entries if entry.status is not Status.REJECTED]

    def _waiting(self) -> set[Patch]:
        partner = self.partner
        return match_review.waiting_for_their_pair(partner, self._sources()) if partner else set()

    def _introduction(self) -> str:
        if names := [self.partners.namesakes[path] for path in self.partners.unmatched]:
            return f"By the slides' names, this section also has {' and '.join(names)}."
        if not self.app.state.partners:
            return "No other stain of this case was found by name. Add one by hand."
        return "" if self.app.entries else "Once there are patches, each gets its matches here."

    def _tally(self) -> str:
        partner, sources = self.partner, self._sources()
        return str(partner.tally(sources)) if partner and sources and not self.picker else ""

    def _fit(self) -> str:
        if (partner := self.partner) is None or self.picker:
            return ""
        alignment = matching.alignment_of(partner.aligned)
        if not alignment.pairs:
            return ""
        pairs = sorted(
            enumerate(alignment.pairs, 1), key=lambda item: _doubt(item[1]), reverse=True
        )
        lines = [
            f"Pair {n} is {pair.describe()}."
            for n, pair in sorted(pairs[:MOST_PAIRS_LISTED], key=lambda item: item[0])
        ]
        if len(pairs) > MOST_PAIRS_LISTED:
            lines.append(f"The other {len(pairs) - MOST_PAIRS_LISTED} are at least as sure.")
        if alignment.fixed_alone:
            lines.append(f"Without a partner: {counted(len(alignment.fixed_alone), 'piece')}.")
        if (tally := partner.tally(self._sources())).left_out:
            lines.append(f"Left out: {tally.reasons}.")
        slides = self.app.slide, self.partners.slides.get(partner.fingerprint)
        lines += [
            f"The scale of {slide.title}, {slide.mpp:g} µm/px, is derived."
            for slide in slides
            if slide and slide.mpp_from
        ]
        return "\n".join(lines)

    def _warning(self) -> str:
        if (partner := self.partner) is None or self.picker:
            return ""
        if partner.fingerprint not in self.partners.slides:
            return f"The slide is no longer at {partner.path}. Add it again by hand."
        if not matching.alignment_of(partner.aligned).pairs:
            return "These sections do not match. If they should, mend the fit: two clicks on each."
        if partner.fingerprint in self.partners.self_reviewed:
            return (
                "That slide has a review of its own, which is exported in place of these matches."
            )
        return ""

    def _landmark_help(self) -> str:
        if self.picker is None:
            return ""
        pairs = counted(len(self.picker.hints), "pair")
        return (
            "Click the two ends of a stretch of epithelium, and the same two on the other slide. "
            f"Further stretches or landmarks may follow. {pairs} so far."
        )

    def _fill_menu(self, menu: QMenu) -> None:
        self.item(menu, "Match another slide…", self._add)
        self.item(menu, "Set this slide's case and stain…", self._rename)
        for partner in self.app.state.partners:
            self.item(menu, f"Remove {partner.stain}", partial(self._remove, partner))

    def _add(self) -> None:
        if path := self.ask_file("Choose this section in another stain", SLIDE_FILES):
            self.partners.match([path])

    def _remove(self, partner: Partner) -> None:
        state = match_review.without_partner(self.app.state, partner.fingerprint)
        self.app.commit(f"Remove {partner.stain}", state)

    def _mend(self) -> None:
        partner = self.partner
        if partner and (other := self.partners.slides.get(partner.fingerprint)):
            self.picker = LandmarkPicker(self.app.slide, other, self._show_points)
            for hint in matching.alignment_of(partner.aligned).hints:
                for points, point in zip(self.picker.points, hint, strict=True):
                    points.append(point)
            self._attach([])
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

    def _confirm(self) -> None:
        if partner := self.partner:
            app, key = self.app, partner.fingerprint
            state = match_review.decide_matches(app.state, key, self._waiting(), Status.APPROVED)
            app.commit(f"Confirm the match with {partner.stain}", state)

    def _set_same_size(self) -> None:
        state = match_review.with_same_size(self.app.state, self.same_size.isChecked())
        self.app.commit("Choose the matches' size", state)

    def _rename(self) -> None:
        app = self.app
        dialog = NameDialog(self, app.slide.name_parts)
        if dialog.exec():
            app.commit("Set the case and stain", set_name(app.state, app.slide.name, *dialog.typed))

    def _show(self) -> None:
        if not self.active or self.picker or not self.app.editor:
            return
        partners, present = self.app.state.partners, self.partners.present
        if [p.stain for p in partners] != list(map(self.stain.itemText, range(self.stain.count()))):
            self.stain.clear()
            self.stain.addItems([partner.stain for partner in partners])
        mix, _ = list(VIEWS.values())[self.views.checkedId()]
        # Stains that are aligned but not yet matched can be looked at, too.
        stains = present + [one for one in self.partners.viewable if one not in present]
        for partner, _ in present:
            if partner.fingerprint not in self._handles:
                self._handles[partner.fingerprint] = MatchHandles(
                    self.app, self.display.canvas, partner.fingerprint, self.matches.adjust
                )
        painters = {key: handles.paint for key, handles in self._handles.items()}
        scenes = fit_scenes(self.app, stains, mix, painters, self._choose) if stains else []
        self.display.panes.show_scenes(scenes)
        self._attach([] if mix else [partner for partner, _ in present])
        self.refresh()

    def _attach(self, partners: list[Partner]) -> None:
        """Give each of these its pane's mouse. The first pane is the open slide's."""
        keys = (partner.fingerprint for partner in partners)
        panes = dict(zip(keys, self.display.panes.panes[1:], strict=False))
        for key, handles in self._handles.items():
            handles.attach(panes.get(key))


def _doubt(pair: Pair) -> tuple[int, bool]:
    return list(Verdict).index(pair.verdict), pair.unsure
