"""The listed slides with their states and pictures, kept up to date in the background."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from qtpy.QtCore import QObject, Qt, QTimer, Signal
from qtpy.QtGui import QIcon, QImage, QPainter, QPixmap

from napari_patcher.cohort.survey import Failure
from napari_patcher.cohort.worklist import table
from napari_patcher.cohort.worklist.jobs import Job, PrepareJob, PreviewJob
from napari_patcher.cohort.worklist.preparing import Preparer, jobs_for
from napari_patcher.cohort.worklist.previews import SIDE, Preview, read_preview
from napari_patcher.cohort.worklist.table import Row, View
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.opening import Opener
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.view.drawing import to_image
from napari_patcher.wording import counted
from napari_patcher.work.state import State
from napari_patcher.workspace.locating import WorkLocator
from napari_patcher.workspace.status import SlideStatus, next_to_work_on, slide_status

SETTLE_MS = 1200
"""Long enough for a change to have been saved."""
AT_ONCE = 30

_Loaded = list[tuple[Path, SlideStatus, Preview | None]]


class Worklist(QObject):
    rearranged = Signal()
    """Other rows or columns are shown, or in another order."""
    updated = Signal()
    _job_ended = Signal(object, object, bool)

    def __init__(self, app: AppState, opener: Opener) -> None:
        super().__init__(app)
        self._app, self._opener = app, opener
        self.rows: dict[Path, Row] = {}
        self.shown: list[Row] = []
        self.shaded: set[Path] = set()
        """The slides of every other case."""
        self.view, self.columns = View(), list(table.COLUMNS)
        self.icons: dict[Path, QIcon] = {}
        self.blank = _icon(QImage())
        self.asked: Path | None = None
        """The slide that was asked for last, even if it could not be opened."""
        self.locator = WorkLocator(app.inputs)
        self._cases: list[list[Row]] = []
        self._case_by_path: dict[Path, list[Row]] = {}
        self._stale: dict[Path, None] = {}
        self._previewed: set[Path] = set()
        self._fatal: set[Path] = set()
        self._next: PrepareJob | None = None
        self._shown_early = False
        """Whether the rows were arranged while some of their states were still to be read."""
        self.preparer = Preparer(self._report)
        self._job_ended.connect(self._on_job_ended, Qt.ConnectionType.QueuedConnection)
        self.loader = LatestTask(self)
        self.loader.ready.connect(self._on_loaded)
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS, timeout=self._load)
        opener.wait_for_worker = self.preparer.wait_for
        opener.learner.learnt.connect(partial(self._prepare_next, again=True))
        app.cohort_changed.connect(self._list)
        app.opened.connect(self._on_opened)
        app.changed.connect(self._on_changed)
        app.refreshed.connect(self._prepare_next)
        app.saved_unopened.connect(self._on_saved)
        app.exported.connect(lambda: self.reload(self.rows))

    @property
    def settled(self) -> bool:
        return not (self._stale or self.loader.busy)

    @property
    def name(self) -> str:
        """The folder that was opened, or else that of the first slide."""
        first, recent = self._app.cohort[0].absolute(), map(Path, self._app.preferences.recent[:1])
        return next(filter(first.is_relative_to, recent), first.parent).name

    def tally(self) -> str:
        done = sum(row.status.finished for row in self.rows.values() if row.status)
        some = f"{len(self.shown):,} of " * (len(self.shown) < len(self.rows))
        left = self.preparer.slides_left
        preparing = f", {left:,} to be prepared" * bool(left)
        return f"{some}{counted(len(self.rows), 'slide')}, {done:,} reviewed{preparing}"

    def show(self, view: View | None = None) -> None:
        """Arrange the rows. They keep their places as their states change, until this is called."""
        self.view, self._shown_early = view or self.view, not self.settled
        cases = table.arranged(self._cases, self.view)
        self.shown = [row for case in cases for row in case]
        self.shaded = {row.path for case in cases[1::2] for row in case}
        self.rearranged.emit()

    def show_case_facts(self, facts: dict[Path, dict[str, str]]) -> None:
        for path, row in self.rows.items():
            row.case_facts = facts.get(path, {})
        self.columns = table.columns_with(next(iter(facts.values()), ()))
        self.show(self.view if self.view.order in self.columns else View())

    def open(self, path: Path) -> None:
        question = f"Reading {path.name} crashed a background process, and may close this window."
        if path not in self._fatal or self._app.ask(question, "Open it anyway"):
            self.preparer.hold_back([path])
            self._opener.open([path])
        self.asked = path

    def neighbour(self, by: int) -> Path | None:
        paths = [row.path for row in self.shown]
        at = paths.index(self.asked) if self.asked in paths else -1
        found = next_to_work_on([row.status for row in self.shown], at, by)
        return None if found is None else paths[found]

    def prepare(self, rows: Sequence[Row]) -> None:
        """Make the masks, patches and matches of these slides and of their other stains."""
        app, wanted = self._app, [row.path for row in rows if not row.unreadable]
        kin = dict.fromkeys(p for path in wanted for p in self._case_of(path))
        slides, listed = [path for path in kin if not self.rows[path].unreadable], self.rows
        order, settings = {path: at for at, path in enumerate(kin)}, app.preferences.recipe.patching
        locator = WorkLocator(app.inputs)

        def done(jobs: list[PrepareJob]) -> None:
            if self.rows is listed:
                self.preparer.prepare(sorted(jobs, key=lambda job: order[job.path]))

        plan = partial(jobs_for, slides, locator, settings)
        app.tasks.run("Planning", lambda progress: plan(), done, outlives_slide=True)

    def reload(self, paths: Iterable[Path]) -> None:
        self._stale |= dict.fromkeys(path for path in paths if path in self.rows)
        QTimer.singleShot(0, self._load)

    def _list(self) -> None:
        self.preparer.stop()
        self.loader.forget()
        self.rows = {path: Row(path) for path in self._app.cohort}
        self.locator = WorkLocator(self._app.inputs)
        self._group()
        self.icons, self._stale = {}, {}
        self._previewed, self._fatal, self._next, self.asked = set(), set(), None, None
        self.columns = list(table.COLUMNS)
        self.reload(row.path for row in self._in_order(View()))
        self.show(View())

    def _in_order(self, view: View) -> list[Row]:
        return [row for case in table.arranged(self._cases, view) for row in case]

    def _group(self) -> None:
        self._cases = table.cases_of(list(self.rows.values()))
        self._case_by_path = {row.path: case for case in self._cases for row in case}

    def _case_of(self, path: Path) -> list[Path]:
        return [row.path for row in self._case_by_path.get(path, ())]

    def _on_opened(self) -> None:
        app = self._app
        self.preparer.hold_back([app.slide.path] if app.editor else [])
        if app.editor and app.slide.path in self.rows:
            self.asked = app.slide.path
        elif app.editor and app.cohort:
            app.list_cohort([])
        self._settle.stop()
        self._load()

    def _on_saved(self, paths: Sequence[Path], failed: bool) -> None:
        self.reload(stain for path in paths for stain in self._case_of(path))

    def _on_changed(self, before: State, now: State) -> None:
        stains = {Path(partner.path) for state in (before, now) for partner in state.partners}
        matched = (path for path in self.rows if path.absolute() in stains) if stains else ()
        self._stale |= dict.fromkeys([*self._case_of(self._app.slide.path), *matched])
        if row := self.rows.get(self._app.slide.path):
            row.fault = ""
        self._settle.start()

    def _prepare_next(self, *, again: bool = False) -> None:
        """Begin the next slide's first mask, with all that has been learnt so far."""
        app = self._app
        if not (app.has_mask and app.idle) or self._opener.learner.is_learning:
            return
        path = self.neighbour(1)
        status = self.rows[path].status if path else None
        is_due = path and status and status.stage in ("new", "patched")
        job = PrepareJob(path, app.inputs) if path and is_due else None
        if again or job != self._next:
            self._next = job
            self.preparer.prepare_next(job)

    def _report(self, job: Job, failures: Sequence[Failure], died: bool) -> None:
        with suppress(RuntimeError):  # the window closed meanwhile
            self._job_ended.emit(job, failures, died)

    def _on_job_ended(self, job: Job, failures: Sequence[Failure], died: bool) -> None:
        if job.path not in self.rows:
            return
        causes = {failure.path: failure.cause for failure in failures}
        if died:
            self._fatal.add(job.path)
        if isinstance(job, PreviewJob):
            self.rows[job.path].unreadable = causes.get(job.path, "")
        elif job.settings or died:  # the next slide will tell of its own failure as it opens
            for path in job.path, *job.stains:
                self.rows[path].fault = f"not prepared: {causes[path]}" if path in causes else ""
        self.reload([job.path, *job.stains])

    def _load(self) -> None:
        if self._stale and not self.loader.busy and not self._settle.isActive():
            paths = {path: path in self.icons for path in islice(self._stale, AT_ONCE)}
            for path in paths:
                del self._stale[path]
            self.loader.ask(partial(_read, paths, self.locator))

    def _on_loaded(self, loaded: _Loaded) -> None:
        renamed = False
        for path, status, preview in loaded:
            row = self.rows[path]
            name, row.status = row.name, status.unless_unreadable(row.unreadable)
            renamed |= row.name != name
            if preview:
                self.icons[path], row.file_mpp = _icon(to_image(preview.pixels)), preview.mpp
            elif status.fingerprint and path not in self.icons and path not in self._previewed:
                self._previewed.add(path)
                self.preparer.preview([PreviewJob(path, self._app.inputs)])
        if renamed:
            self._group()
            self.show()
        elif self._shown_early and self.settled:
            self._shown_early = False
            if self.shown != self._in_order(self.view):
                self.show()
        self.updated.emit()
        self._prepare_next()
        self._load()


def _read(has_picture: dict[Path, bool], locator: WorkLocator) -> _Loaded:
    statuses = ((path, slide_status(path, locator)) for path in has_picture)
    work = locator.inputs.work
    return [
        (path, status, None if has_picture[path] else read_preview(work, status.fingerprint))
        for path, status in statuses
    ]


def _icon(picture: QImage) -> QIcon:
    square = QPixmap(SIDE, SIDE)
    square.fill(Qt.GlobalColor.transparent)
    with QPainter(square) as painter:
        painter.drawImage((SIDE - picture.width()) // 2, (SIDE - picture.height()) // 2, picture)
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)
    return icon
