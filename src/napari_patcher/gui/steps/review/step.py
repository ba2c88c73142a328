"""Step 4: approve, reject and adjust the patches."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from qtpy.QtCore import QSignalBlocker, Qt, QTimer
from qtpy.QtWidgets import QComboBox, QInputDialog, QMenu

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Patch
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.patch.running import outdated_notice, update_patches
from napari_patcher.gui.steps.review.details import PatchDetails
from napari_patcher.gui.steps.review.gallery import Gallery
from napari_patcher.gui.steps.review.shortcuts import add_adjustments
from napari_patcher.gui.steps.review.thumbnails import Thumbnails
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.gui.tools import reviewing
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.patchers.entries import Entry, Status
from napari_patcher.wording import counted
from napari_patcher.work import review
from napari_patcher.work.state import State

MOST_AT_ONCE = 20
"""More patches than this are adjusted in the background."""
FOLLOW_MS = 90
PATCHES_AHEAD = 20
"""So many coming patches are searched for the next view, which is then read ahead."""
LEAST_ON_SCREEN = 50
"""The slide is zoomed to a selected patch that would have fewer screen pixels a side."""

ORDERS: dict[str, Callable[[Sequence[Entry]], Sequence[Entry]]] = {
    "Along the band": lambda entries: entries,
    "Doubtful first": lambda entries: sorted(entries, key=lambda entry: -len(entry.doubts)),
    "Least epithelium first": lambda entries: sorted(entries, key=lambda e: e.facts.epithelium),
}


class ReviewStep(Step):
    name, tip = "Review", "Approve, reject and adjust the patches"

    def __init__(self, app: AppState, display: Display, partners: PartnerSlides) -> None:
        super().__init__(app, display)
        self.thumbnails = Thumbnails(app)
        self.gallery = Gallery(app, self.thumbnails, partners.pictures)
        partners.changed.connect(self.gallery.viewport().update)
        app.pointed_at.connect(self._bring_into_view)
        self._partners, self._wants_triplets = partners, True
        # The gallery answers a key first; moving the slide, which redraws it, comes just after.
        self._follow = QTimer(self, singleShot=True, interval=FOLLOW_MS)
        self._follow.timeout.connect(self._bring_into_view)
        self.gallery.doubleClicked.connect(self._on_double_click)
        self.companion = display.dock(
            self.gallery, "Gallery", Qt.DockWidgetArea.BottomDockWidgetArea
        )
        self.note(self._tally)
        self.note(lambda: outdated_notice(app), kind="notice")
        update = self.button("Update the patches", "Redo them there", partial(update_patches, app))
        self.column.addWidget(update)
        self.on_refresh(lambda: update.setVisible(bool(outdated_notice(app))))
        self.details = PatchDetails(app, self.gallery)
        self.column.addWidget(self.details)
        self._add_decisions()
        self._add_adjustments()
        self.column.addStretch()
        self.held_key("H", lambda held: display.mask.fade(0.8 * held))
        app.changed.connect(self._show_patches)
        app.opened.connect(self.thumbnails.clear)
        app.opened.connect(lambda: self.tools.button(0).setChecked(True))

    def available(self) -> bool:
        return bool(self.app.entries)

    def enter(self) -> None:
        self.display.mask.style(editing=False, opacity=0)
        self.gallery.show_matches(self._wants_triplets)
        self._choose_tool()
        self._show_patches()
        if not self.app.selection:
            undecided = (e for e in self.gallery.entries if e.status is Status.UNREVIEWED)
            self.app.select([next(undecided, self.gallery.entries[0]).number])
        current = self.app.current
        if current and not current.patch.box.meets(self.display.canvas.viewport.box):
            self._follow.start()
        self._partners.update()

    def welcomes(self) -> bool:
        app = self.app
        question = (
            f"This slide gets its patches from {app.leader}. Once you decide on a patch here, "
            "this review is exported in place of those matches."
        )
        follows = app.leader and not app.state.review_has_begun
        return not follows or app.ask(question, "Review it on its own")

    def _add_decisions(self) -> None:
        app = self.app

        def deciding(text: str, status: Status, key: str) -> object:
            tip, decide = f"{text} the selected patches, and go on", partial(self._decide, status)
            return self.button(
                f"{text} ({key})", tip, decide, when=self._selected, key=key, main=key == "A"
            )

        self.row(
            deciding("Approve", Status.APPROVED, "A"),
            deciding("Reject", Status.REJECTED, "R"),
            self.button("Skip (S)", "Go on without deciding", partial(self._go, 1), key="S"),
        )
        for key in ("Delete", "Backspace"):
            self.key(key, partial(self._decide, Status.REJECTED), when=self._selected)
        self.key("U", partial(self._decide, Status.UNREVIEWED, move_on=False), when=self._selected)
        self.key("Right", partial(self._go, 1))
        self.key("Left", partial(self._go, -1))
        self.key("Ctrl+A", lambda: app.select([entry.number for entry in self.gallery.entries]))
        self.key("Escape", self._let_go)
        self.row(
            self.button(
                "Approve all",
                "Approve every patch that you have not rejected",
                partial(self._by_rule, Status.APPROVED, None),
                when=lambda: any(entry.status is Status.UNREVIEWED for entry in app.entries),
            ),
            self.menu("By rule ▾", "Decide on many at once", self._fill_rules, when=self.available),
        )
        self.order = QComboBox(toolTip="The order of the gallery, and of going on")
        self.order.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.order.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.order.addItems(list(ORDERS))
        self.order.currentTextChanged.connect(self._on_order)
        self.triplets = self.check(
            "All stains",
            "Show each patch with its matches. Stains that are not matched yet will be, and are "
            "then exported with it",
            self._on_triplets,
        )
        grid = self.button(
            "Grid (W)",
            "See the patches in the whole window, filtered and sorted",
            lambda: app.grid_asked.emit(False),
            key="W",
        )
        self.row(self.order, self.triplets, grid, stretch=0)
        self.on_refresh(self._show_triplets)

    def _show_triplets(self) -> None:
        matched = bool(self.app.state.partners)
        self.triplets.setVisible(matched or bool(self._partners.unmatched))
        self.triplets.setEnabled(matched or self.app.idle)
        with QSignalBlocker(self.triplets):
            self.triplets.setChecked(matched and self._wants_triplets)

    def _on_triplets(self) -> None:
        self._wants_triplets = self.triplets.isChecked()
        self.gallery.show_matches(self._wants_triplets)
        if self._wants_triplets and not self.app.state.partners:
            self._partners.match(self._partners.unmatched)

    def _add_adjustments(self) -> None:
        app, canvas = self.app, self.display.canvas
        self.heading("On the slide, a click will")
        self._tools = [
            kind(app, canvas) for kind in (reviewing.Select, reviewing.Decide, reviewing.Add)
        ]
        self.tools = self.choices(
            [
                (
                    "Select",
                    "Then drag the patch, a corner or its knob; Shift-drag selects many",
                    "V",
                ),
                ("Decide", "One click approves, the next rejects, the next takes that back", "D"),
                ("Add", "Place a new patch on the band", "N"),
            ],
            self._choose_tool,
            when=self.available,
        )
        self.row(*self.tools.buttons())
        add_adjustments(self, self._reshape, self._selected)

    def _fill_rules(self, menu: QMenu) -> None:
        approve, reject = (partial(self._by_rule, s) for s in (Status.APPROVED, Status.REJECTED))
        self.item(menu, "Approve those without a doubt", partial(approve, lambda e: not e.doubts))
        self.item(menu, "Reject those with any doubt", partial(reject, lambda e: e.doubts))
        undecided = (entry for entry in self.app.entries if entry.status is Status.UNREVIEWED)
        for doubt, number in Counter(d for entry in undecided for d in entry.doubts).most_common():
            has = partial(lambda doubt, entry: doubt in entry.doubts, doubt)
            self.item(menu, f"Reject the {number} marked “{doubt}”", partial(reject, has))
        self.item(menu, "Reject those with little epithelium…", self._reject_poor)
        menu.addSeparator()
        undecide = partial(self._decide, Status.UNREVIEWED, move_on=False)
        self.item(
            menu, "Take back the decision on the selected", undecide, enabled=self._selected()
        )

    def _reject_poor(self) -> None:
        question = "Reject undecided patches with less epithelium than this, in per cent:"
        least, given = QInputDialog.getInt(self, "Patcher", question, 25, 1, 100)
        if given:
            self._by_rule(Status.REJECTED, lambda entry: 100 * entry.facts.epithelium < least)

    def _by_rule(self, status: Status, rule: Callable[[Entry], object] | None) -> None:
        app = self.app
        state, count = review.decide_undecided(app.state, status, rule, app.reviewer)
        patches = counted(count, "patch", "patches")
        app.commit(f"{reviewing.VERBS[status]} {patches}", state)
        app.say(f"{patches} {status}.")

    def _selected(self) -> bool:
        return bool(self.app.selection)

    def _decide(self, status: Status, *, move_on: bool = True) -> None:
        app = self.app
        app.commit(
            reviewing.VERBS[status], review.decide(app.state, app.selection, status, app.reviewer)
        )
        if move_on:
            self._go(1)

    def _go(self, by: int) -> None:
        app, entries = self.app, self.gallery.entries
        rows = [self.gallery.rows[number] for number in app.selection]
        row = (max(rows) if by > 0 else min(rows)) + by if rows else 0
        if row == len(entries):
            row = next((i for i, e in enumerate(entries) if e.status is Status.UNREVIEWED), -1)
            app.say("Back to those you skipped." if row >= 0 else "Every patch is decided.")
        if 0 <= row < len(entries):
            app.select([entries[row].number])
            self._follow.start()

    def _reshape(self, change: Callable[[Patch], Patch]) -> None:
        app = self.app
        before, numbers = app.state, app.selection
        reshaped = partial(review.reshape, before, numbers, change, app.slide)
        if len(numbers) <= MOST_AT_ONCE:
            app.commit("Adjust a patch", reshaped())
            return

        def done(state: State) -> None:
            if app.state is not before:
                raise PatcherError("The patches changed while they were being adjusted. Try again.")
            app.commit("Adjust patches", state)

        if app.idle:
            app.tasks.run("Adjusting", lambda _: reshaped(), done)

    def _bring_into_view(self) -> None:
        current, canvas = self.app.current, self.display.canvas
        if current is None or not self.gallery.isVisible() or len(self.app.selection) > 1:
            return
        if self.display.panes.isVisible():
            canvas.look_at(current.patch.box, margin=0.6)
            return
        if view := self._view_for(current.patch):
            canvas.viewport = view
        coming = self.gallery.entries[self.gallery.rows[current.number] + 1 :][:PATCHES_AHEAD]
        if view := next(filter(None, (self._view_for(entry.patch) for entry in coming)), None):
            self.display.layers.expect(view)

    def _view_for(self, patch: Patch) -> Viewport | None:
        """Return the view in which to judge a patch, unless the present one will do."""
        canvas = self.display.canvas
        view = canvas.viewport
        if not LEAST_ON_SCREEN <= patch.side_px * view.zoom <= 0.7 * min(view.width, view.height):
            return view.showing(canvas.framed(patch.box, margin=1.2))
        is_shown = patch.box == patch.box.clipped(view.box)
        return None if is_shown else replace(view, x=patch.x, y=patch.y)

    def _choose_tool(self) -> None:
        self.display.canvas.use(self._tools[self.tools.checkedId()])

    def _let_go(self) -> None:
        if self.details.text.hasFocus():
            self.gallery.setFocus()
        else:
            self.display.canvas.tool.abandon()
            self.app.select([])

    def _on_double_click(self) -> None:
        if self.active:
            self._decide(Status.APPROVED, move_on=False)

    def _on_order(self) -> None:
        self.gallery.order = ORDERS[self.order.currentText()]
        self.gallery.relist()
        self.app.select([entry.number for entry in self.gallery.entries[:1]])
        self._bring_into_view()

    def _show_patches(self) -> None:
        if self.active:
            self.display.patches.show([self.app.state.chosen_key], by_status=True)

    def _tally(self) -> str:
        tally = Counter(entry.status for entry in self.app.entries)
        decided = [f"{tally[status]:,} {status}" for status in (Status.APPROVED, Status.REJECTED)]
        return ", ".join([*decided, f"{tally[Status.UNREVIEWED]:,} to go"])
