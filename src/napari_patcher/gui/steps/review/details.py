"""The selected patch: a large picture, what it shows, its class and its note."""

from functools import partial

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QPainter, QPaintEvent
from qtpy.QtWidgets import QComboBox, QInputDialog, QLineEdit, QWidget

from napari_patcher.geometry import describe_length
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.steps.review.gallery import Gallery, draw_picture
from napari_patcher.work import review

PICTURE_SIDE = 172
NO_CLASS, EDIT_CLASSES = "No class", "Edit the classes…"


class PatchDetails(Panel):
    def __init__(self, desk: Desk, gallery: Gallery) -> None:
        super().__init__(desk)
        self._noted: tuple[int, ...] = ()
        self.column.setContentsMargins(0, 0, 0, 0)
        picture, facts = _Picture(gallery), self.label(self._facts)
        facts.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.row(picture, facts, stretch=1)
        self.on_refresh(picture.update)
        self.classes = QComboBox(
            toolTip="The class of the selected patches (keys: 1 to 9; 0: none)"
        )
        self.classes.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.classes.setSizeAdjustPolicy(
            self.classes.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.classes.activated.connect(self._on_class)
        self.text = QLineEdit(placeholderText="Note", toolTip="A note on the selected patch")
        self.text.setMaxLength(1000)
        self.text.textEdited.connect(self._on_note)
        self.text.returnPressed.connect(gallery.setFocus)
        self.row(self.classes, self.text)
        for digit in range(10):
            self.key(str(digit), partial(self._classify, digit), when=lambda: desk.selection)
        self.on_refresh(self._show)

    def _facts(self) -> str:
        desk, entry = self.desk, self.desk.current
        if entry is None:
            return "Select a patch, on the slide or in the gallery."
        if len(desk.selection) > 1:
            return f"{len(desk.selection):,} patches selected"
        facts = entry.facts
        lines = [
            f"Patch {entry.number}",
            describe_length(entry.patch.side_px, desk.slide.mpp),
            f"{facts.epithelium:.0%} epithelium",
            f"{facts.stroma:.0%} stroma",
            f"{facts.glass:.0%} glass",
        ]
        return "\n".join([*lines, *(f"? {doubt}" for doubt in entry.doubts)])

    def _show(self) -> None:
        entry, names = self.desk.current, list(self.desk.preferences.classes)
        label = entry.label if entry else ""
        if label and label not in names:
            names.append(label)
        if [NO_CLASS, *names, EDIT_CLASSES] != list(
            map(self.classes.itemText, range(self.classes.count()))
        ):
            self.classes.clear()
            self.classes.addItems([NO_CLASS, *names, EDIT_CLASSES])
        self.classes.setCurrentIndex(names.index(label) + 1 if label else 0)
        if self.text.text() != (note := entry.note if entry else ""):
            self.text.setText(note)
        self.classes.setEnabled(entry is not None)
        self.text.setEnabled(len(self.desk.selection) == 1)

    def _on_class(self, index: int) -> None:
        if index < self.classes.count() - 1:
            self._classify(index)
            return
        text, given = QInputDialog.getMultiLineText(
            self,
            "Patcher",
            "Your classes, one on each line:",
            "\n".join(self.desk.preferences.classes),
        )
        if given:
            names = (name.strip() for name in text.splitlines())
            self.desk.remember(classes=tuple(dict.fromkeys(name for name in names if name)))
        self._show()

    def _classify(self, index: int) -> None:
        desk, names = self.desk, ("", *self.desk.preferences.classes)
        if index < len(names):
            desk.commit("Set the class", review.classify(desk.state, desk.selection, names[index]))

    def _on_note(self, note: str) -> None:
        """Save with each letter; one note is still one undo step."""
        desk = self.desk
        assert desk.work is not None
        going_on = desk.work.history.undoable == "Note" and self._noted == desk.selection
        self._noted = desk.selection
        desk.commit(
            "Note", review.annotate(desk.state, desk.selection, note), undoable=not going_on
        )


class _Picture(QWidget):
    def __init__(self, gallery: Gallery) -> None:
        super().__init__()
        self._gallery = gallery
        self.setFixedSize(PICTURE_SIDE + 4, PICTURE_SIDE + 4)
        self.setToolTip("The selected patch as it will be exported")
        gallery.thumbnails.loaded.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        if entry := self._gallery.desk.current:
            with QPainter(self) as painter:
                frame = QRect(2, 2, PICTURE_SIDE, PICTURE_SIDE)
                draw_picture(
                    painter, frame, self._gallery.pictures(entry)[0], self._gallery.thumbnails
                )
