"""Bringing a slide and its saved work onto the desk."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QInputDialog, QWidget

from napari_patcher.errors import FileError, PatcherError
from napari_patcher.gui.background import BackgroundWork
from napari_patcher.gui.desk import Desk
from napari_patcher.masks.files.finding import find_slides
from napari_patcher.masks.files.formats import GEOJSON, XML
from napari_patcher.masks.files.reading import AmbiguousClass
from napari_patcher.progress import Progress
from napari_patcher.sample.files import demo_slides
from napari_patcher.slides.base import Slide
from napari_patcher.slides.opening import SUFFIXES, open_slide
from napari_patcher.slides.pyramid import warm_up
from napari_patcher.work.job import with_mask
from napari_patcher.work.session import Work
from napari_patcher.work.state import State
from napari_patcher.work.store import DamagedWork, Store

SLIDE_FILES = (
    f"Slides (*{' *'.join(sorted({*SUFFIXES, *map(str.upper, SUFFIXES)}))});;All files (*)"
)


class Opener(QObject):
    def __init__(self, desk: Desk, drop_targets: Sequence[QWidget]) -> None:
        super().__init__(desk)
        self._desk = desk
        self.load_mask: Callable[[Path], object] = lambda path: None
        self.background = BackgroundWork(desk)
        self._targets = drop_targets
        desk.open_asked.connect(self.open)
        for target in drop_targets:
            target.setAcceptDrops(True)
            target.installEventFilter(self)

    def open(self, paths: Sequence[Path]) -> None:
        """Open a slide, or list the slides of folders or several files and open the first."""
        desk = self._desk
        desk.say("")
        if len(paths) == 1 and paths[0].suffix.lower() in (*GEOJSON, *XML) and desk.work:
            self.load_mask(paths[0])
        elif len(paths) == 1 and not paths[0].is_dir():
            self.open_slide(paths[0])
        else:
            self._open_many("Looking for slides", lambda: _slides_in(paths))

    def open_sample(self) -> None:
        self._open_many("Drawing the sample", demo_slides)

    def open_slide(self, path: Path) -> None:
        desk = self._desk
        if desk.work and desk.slide.path.resolve() == path.resolve():
            return

        def read(progress: Progress) -> Slide:
            slide = open_slide(path)
            try:
                warm_up(slide, progress)
            except BaseException:
                slide.close()
                raise
            return slide

        desk.cancel(everything=False)
        desk.tasks.run(f"Opening {path.name}", read, self._take)

    def find_mask(self, epithelium_class: str | None = None) -> None:
        """Give the open slide its first mask, unless it has one that should stay."""
        desk, slide, before = self._desk, self._desk.slide, self._desk.state

        def done(state: State) -> None:
            if epithelium_class:  # so that the question is not asked again
                state = replace(state, mask_source="user")
            if state is not before and desk.state.mask is before.mask:
                replaced = before.mask and state.mask and not before.mask.same_as(state.mask)
                desk.commit("First mask", state, undoable=bool(replaced))
                if state.mask_source == "beside":
                    desk.say("The mask was read from the file beside the slide.")
            if not desk.mask.pieces:
                desk.complain("No tissue was found. If there is some, mark it with Add piece.")
            elif desk.step == "Open" and (slide.mpp or before.mask):
                desk.step_asked.emit("Review" if desk.state.review_has_begun else "Mask")

        def step(progress: Progress) -> State:
            if before.mask is None and (prepared := self.background.prefetched(slide, progress)):
                return prepared
            return with_mask(slide, before, epithelium_class, progress, desk.model_file)

        desk.tasks.run(
            "Finding the epithelium",
            step,
            done,
            failed=lambda error: ask_class(desk, error, self.find_mask),
        )

    def close(self) -> None:
        for target in self._targets:
            target.removeEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Take dropped files before napari, whose own reader would load a slide whole."""
        if event.type() not in (QEvent.Type.DragEnter, QEvent.Type.DragMove, QEvent.Type.Drop):
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            if event.type() == QEvent.Type.Drop:
                QTimer.singleShot(0, lambda: self.open(paths))
        return bool(paths)

    def _open_many(self, title: str, find: Callable[[], list[Path]]) -> None:
        def done(paths: list[Path]) -> None:
            self._desk.list_cohort(paths)
            self.open_slide(paths[0])

        self._desk.tasks.run(title, lambda progress: find(), done)

    def _take(self, slide: Slide) -> None:
        desk = self._desk
        if desk.work and desk.slide.fingerprint == slide.fingerprint:
            desk.put(None)  # a copy of the open slide shares its work
        try:
            work = Work(slide)
        except DamagedWork as error:
            question = f"{error}\n\nSet it aside, whole, and start this slide again?"
            if not desk.ask(question, "Set it aside"):
                raise
            Store(slide).set_aside()
            work = Work(slide)
        try:
            desk.put(work)
        except PatcherError:
            work.close(discard=True)
            raise
        self.find_mask()


def ask_class(desk: Desk, error: BaseException, retry: Callable[[str], object]) -> bool:
    """Where a mask file has several classes, ask which is the epithelium, and try again."""
    if not isinstance(error, AmbiguousClass):
        return False
    question = "Which of the mask file's classes is the epithelium?"
    choice, chosen = QInputDialog.getItem(
        desk.window, "Patcher", question, list(error.choices), editable=False
    )
    if chosen:
        retry(choice)
    return bool(chosen)


def _slides_in(paths: Sequence[Path]) -> list[Path]:
    if slides := find_slides(paths):
        return slides
    raise FileError(paths[0], "there is no slide here")
