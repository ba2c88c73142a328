"""The dialog in which the user sets a slide's case, section and stain."""

from qtpy.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from napari_patcher.slides.case_names import STAINS, SlideName


class NameDialog(QDialog):
    def __init__(self, parent: QWidget, name: SlideName) -> None:
        super().__init__(parent, windowTitle="This slide's case and stain")
        self.case, self.section = QLineEdit(name.case), QLineEdit(name.section)
        self.section.setPlaceholderText("only if the case has several")
        self.stain = QComboBox(editable=True)
        self.stain.addItems(STAINS)
        self.stain.setCurrentText(name.stain)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("Case", self.case)
        form.addRow("Section", self.section)
        form.addRow("Stain", self.stain)
        form.addRow(buttons)

    @property
    def typed(self) -> tuple[str, str, str]:
        return self.case.text(), self.section.text(), self.stain.currentText()
