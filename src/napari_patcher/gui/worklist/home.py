"""The home screen: every slide of the cohort in a table, or the cohorts that were open lately."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QComboBox, QLineEdit, QMenu, QWidget

from napari_patcher.cohort.worklist import table
from napari_patcher.errors import PatcherError
from napari_patcher.export.options import ExportOptions
from napari_patcher.gui import sharing
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.opening import Opener
from napari_patcher.gui.page import Page
from napari_patcher.gui.steps.export.step import ExportStep
from napari_patcher.gui.steps.open import OpenStep
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.worklist.actions import SlideActions
from napari_patcher.gui.worklist.state import Worklist
from napari_patcher.gui.worklist.views import SlideView
from napari_patcher.gui.worklist.welcome import Welcome

WIDTHS = dict(zip(table.COLUMNS, (215, 75, 115, 145, 235, 105, 130, 65, 190), strict=True))
CASE_COLUMN_WIDTH = 95
TABLES = "Tables (*.csv *.tsv *.txt *.xlsx *.xls *.ods);;All files (*)"


class Home(Page):
    def __init__(
        self,
        app: AppState,
        display: Display,
        worklist: Worklist,
        opener: Opener,
        steps: tuple[OpenStep, ExportStep],
    ) -> None:
        super().__init__(app, display)
        self._worklist, self._opener, (self._opening, self._exporting) = worklist, opener, steps
        self._actions = SlideActions(self, worklist, opener)
        self.is_plugin = True
        """In our own window, there is nothing to go back to without a slide."""
        self._add_header()
        self.welcome = Welcome(app, opener, self._opening)
        self.column.addWidget(self.welcome, 1, Qt.AlignmentFlag.AlignCenter)
        self.on_refresh(lambda: self.welcome.setVisible(not app.cohort))
        of_cohort = [self._add_filters(), self._add_table()]
        self.add_footer()
        of_cohort.append(self._add_actions())
        self.on_refresh(lambda: [part.setVisible(bool(app.cohort)) for part in of_cohort])
        self._case_table = LatestTask(self)
        self._case_table.ready.connect(worklist.show_case_facts)
        worklist.updated.connect(self.refresh)
        worklist.rearranged.connect(self._on_rearranged)
        app.cohort_changed.connect(self._read_case_table)
        app.home_asked.connect(self.enter)
        app.opened.connect(lambda: self.uncover() if app.editor else None)

    def enter(self) -> None:
        app, worklist = self.app, self._worklist
        self.cover()
        worklist.reload([*(row.path for row in worklist.shown), *worklist.rows])
        worklist.show()
        if app.editor:
            self.slides.highlight([app.slide.path])
        (self.slides if app.cohort else self).setFocus()

    def _add_header(self) -> None:
        app = self.app
        back = self.button(
            lambda: "Back to the slide" if app.editor else "Back to napari",
            "Leave this list",
            self.uncover,
            when=lambda: app.editor or self.is_plugin,
            key="Escape",
        )
        self.key("Ctrl+L", back.click)
        self.on_refresh(lambda: back.setVisible(back.isEnabled()))
        title = self.label(self._title, kind="title")
        recent = self.menu(
            "Recent ▾", "Folders that were open lately", self.fill_recent, when=self._has_recent
        )
        opening = [
            self.button("Open slide…", "Choose a slide file", self._opening.choose_slide),
            self.button("Open folder…", "List a folder's slides", self._opening.choose_folder),
            recent,
            self.menu("Colleagues ▾", "Share the work", self._fill_sharing, when=lambda: True),
        ]
        self.on_refresh(lambda: [button.setVisible(bool(app.cohort)) for button in opening])
        self.row(title, *opening, back, stretch=0)

    def _title(self) -> str:
        if not self.app.cohort:
            return " "
        return f"{self._worklist.name}: {self._worklist.tally()}"

    def _fill_sharing(self, menu: QMenu) -> None:
        for text, action in sharing.ACTIONS.items():
            self.item(menu, text, partial(action, self))

    def _has_recent(self) -> bool:
        return bool(self.app.preferences.recent)

    def fill_recent(self, menu: QMenu) -> None:
        for folder in self.app.preferences.recent:
            self.item(menu, folder, partial(self._opener.open, [Path(folder)]))

    def _add_filters(self) -> QWidget:
        self.search = QLineEdit(placeholderText="Search in every column", clearButtonEnabled=True)
        self.search.textChanged.connect(lambda text: self._view(search=text))
        self.state = QComboBox(toolTip="Show only the slides in this state", maxVisibleItems=20)
        self.state.addItems(table.STATES)
        self.state.currentTextChanged.connect(lambda state: self._view(state=state))
        self.key("Ctrl+F", self.search.setFocus)
        need = self.button(
            "Most in need first",
            "Doubtful masks, doubtful patches and failed matches come first",
            lambda: self._view(order=table.NEED, backwards=False),
        )
        tip = "Show a spreadsheet of the cases beside them. The export takes its classes from it"
        cases = self.menu("Case table ▾", tip, self._fill_case_menu, when=lambda: True)
        return self.row(self.search, self.state, need, cases, stretch=0)

    def _add_table(self) -> QWidget:
        self.slides = slides = SlideView(self._worklist, self._actions.fill, narrow=False)
        header = slides.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.setSectionsMovable(True)
        header.sectionClicked.connect(self._sort_by)
        self._columns: list[str] = []
        slides.doubleClicked.connect(self.app.guarded(self._open))
        slides.selectionModel().selectionChanged.connect(self.refresh)
        self.column.addWidget(slides, 1)
        return slides

    def _add_actions(self) -> QWidget:
        app, worklist, actions, slides = self.app, self._worklist, self._actions, self.slides

        def for_selected(text: str, tip: str, ask: Callable[[list[table.Row]], object]) -> QWidget:
            return self.button(
                text, tip, lambda: ask(slides.selected), when=lambda: slides.selected
            )

        opening = self.button(
            "Open", "Open the selected slide", self._open, when=lambda: slides.selected, main=True
        )
        for key in "Return", "Enter":
            self.key(key, opening.click)
        return self.row(
            opening,
            for_selected("Note…", "A note on the selected slides", actions.ask_note),
            for_selected("Diagnosis…", "The selected slides' diagnosis", actions.ask_diagnosis),
            for_selected("Unusable…", "Leave the selected slides out", actions.ask_unusable),
            for_selected("Scale…", "One scale for the selected slides", actions.ask_scale),
            self.button(
                lambda: "Stop preparing" if worklist.preparer.slides_left else "Prepare all",
                "Make the listed slides' masks and patches, and match their stains, while you work",
                self._prepare,
                when=lambda: worklist.shown,
            ),
            self.button(
                "Review in a grid",
                "See the patches of all listed slides together",
                lambda: app.grid_asked.emit(True),
                when=lambda: worklist.shown,
            ),
            self.button(
                lambda: f"Export all {len(app.cohort):,}…",
                "Write every slide's approved patches, with the choices of the Export step",
                self._exporting.export_cohort,
                when=lambda: app.idle,
            ),
        )

    def _open(self) -> None:
        path = self.slides.selected[0].path
        if self.app.is_open(path):
            self.uncover()
        self._worklist.open(path)

    def _prepare(self) -> None:
        worklist = self._worklist
        if worklist.preparer.slides_left:
            worklist.preparer.prepare([])
        else:
            worklist.prepare(worklist.shown)
        self.refresh()

    def _view(self, **choices: str | bool) -> None:
        self._worklist.show(replace(self._worklist.view, **choices))  # type: ignore[arg-type]
        self.slides.scrollToTop()

    def _sort_by(self, column: int) -> None:
        view, order = self._worklist.view, self._worklist.columns[column]
        self._view(order=order, backwards=order == view.order and not view.backwards)

    def _on_rearranged(self) -> None:
        view, shown = self._worklist.view, self._worklist.shown
        with QSignalBlocker(self.search), QSignalBlocker(self.state):
            if self.search.text() != view.search:
                self.search.setText(view.search)
            self.state.setCurrentText(view.state)
        if self._columns != self._worklist.columns:
            self._columns = self._worklist.columns
            for column, title in enumerate(self._columns):
                self.slides.setColumnWidth(column, WIDTHS.get(title, CASE_COLUMN_WIDTH))
        if not self.slides.selected:
            self.slides.highlight([row.path for row in shown[:1]])
        self.refresh()

    def _fill_case_menu(self, menu: QMenu) -> None:
        chosen = self.app.preferences.recipe.export.case_table
        self.item(menu, "Choose a CSV or Excel file…", self._choose_case_table)
        if chosen:
            self.item(menu, f"Read {chosen.name} again", partial(self._use_case_table, chosen))
            self.item(menu, "Use no table", partial(self._use_case_table, None))

    def _choose_case_table(self) -> None:
        if path := self.ask_file("Choose the case table", TABLES):
            self._use_case_table(path)

    def _use_case_table(self, path: Path | None) -> None:
        app, form, rows = self.app, self._exporting.form, list(self._worklist.rows.values())
        options = form.options()
        if path != options.case_table:
            options = replace(
                options, case_table=path, case_column="", class_column="", patient_column=""
            )

        def done(facts: dict[Path, dict[str, str]]) -> None:
            form.show_options(options)
            app.remember(recipe=replace(app.preferences.recipe, export=options))
            self._worklist.show_case_facts(facts)

        step = partial(table.case_facts, rows, options)
        app.tasks.run("Reading the table", lambda progress: step(), done, outlives_slide=True)

    def _read_case_table(self) -> None:
        options = self.app.preferences.recipe.export
        self._case_table.forget()
        if options.case_table and self.app.cohort:
            rows = list(self._worklist.rows.values())
            self._case_table.ask(partial(_facts_if_any, rows, options))


def _facts_if_any(rows: list[table.Row], options: ExportOptions) -> dict[Path, dict[str, str]]:
    with suppress(PatcherError):  # it may be another cohort's; an export will say so
        return table.case_facts(rows, options)
    return {}
