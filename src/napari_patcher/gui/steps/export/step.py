"""The last step: write the approved patches, of this slide or of the whole list."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QMenu

from napari_patcher.cohort.approved import export_approved
from napari_patcher.errors import SettingError
from napari_patcher.export.folder import next_free_folder
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.export.form import ExportForm
from napari_patcher.gui.steps.patch.step import PatchStep
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.gui.view.display import Display
from napari_patcher.progress import Progress
from napari_patcher.wording import counted
from napari_patcher.workspace.exporting import export_notices, what_is_exported
from napari_patcher.workspace.recipe import Recipe, read_recipe, write_recipe

SETTINGS_FILES = "Settings (*.json)"


class ExportStep(Step):
    name, tip = "Export", "Write the approved patches for training"

    def __init__(
        self, app: AppState, display: Display, patching: PatchStep, partners: PartnerSlides
    ) -> None:
        super().__init__(app, display)
        self._patching, self._partners = patching, partners
        self.folder: Path | None = None
        """Where the last export went."""
        self.note(lambda: what_is_exported(app.state, partners.self_reviewed), kind="title")
        self.note(self._notices, kind="notice")
        self.form = ExportForm(app.preferences.recipe.export, app.icc)
        self.column.addWidget(self.form.native)
        self.this_slide = self.button(
            "Export this slide…",
            "Choose where a new folder with the approved patches goes",
            lambda: self._export([app.slide.path, *partners.paths], app.slide.name),
            when=lambda: app.idle and self._approved(),
            main=True,
        )
        self.all_slides = self.button(
            lambda: f"Export all {counted(len(app.cohort), 'slide')}…",
            "Write the approved patches of every slide in the list, as one training set",
            self.export_cohort,
            when=lambda: app.idle,
        )
        self.row(self.this_slide, self.all_slides)
        self.on_refresh(lambda: self.all_slides.setVisible(len(app.cohort) > 1))
        self.row(
            self.button(
                "Show the folder", "Open the last export", self._show, when=lambda: self.folder
            ),
            self.menu(
                "Settings ▾", "Save or load these choices", self._fill_menu, when=lambda: True
            ),
        )
        self.column.addStretch()

    def available(self) -> bool:
        return bool(self.app.entries) or (self.app.has_mask and len(self.app.cohort) > 1)

    def enter(self) -> None:
        self.display.mask.style(editing=False, opacity=0)
        self.display.canvas.window.layout().activate()  # the canvas takes the gallery's room
        self.display.canvas.look_at_slide()
        self._partners.update()
        self.display.patches.show([self.app.state.chosen_key], by_status=True)

    def export_cohort(self) -> None:
        self._export(self.app.cohort, self.app.cohort[0].parent.name)

    def _approved(self) -> int:
        return len(chosen.approved) if (chosen := self.app.state.chosen) else 0

    def _notices(self) -> str:
        partners = self._partners
        return " ".join(export_notices(self.app.state, partners.self_reviewed, partners.slides))

    def _export(self, paths: Sequence[Path], name: str) -> None:
        app, editor, inputs, paths = self.app, self.app.editor, self.app.inputs, list(paths)
        # Only reviewed patches are exported, so the Patch step's form has no say here.
        recipe = replace(app.preferences.recipe, export=self.form.options())
        if recipe.export.target_mpp and editor and not app.slide.mpp:
            raise SettingError("A fixed scale needs this slide's own. Give it in the Open step.")
        parent = self.ask_folder("Choose where the new folder of patches goes")
        if parent is None:
            return
        app.remember(recipe=recipe)
        shown = editor.slide if editor and paths != app.cohort else None
        folder = next_free_folder(
            parent / ("patches" if recipe.export.codes else f"{name}_patches")
        )

        def write(progress: Progress) -> tuple[str, bool]:
            if editor:
                editor.save()
            return export_approved(shown, paths, folder, recipe, inputs, progress)

        def done(outcome: tuple[str, bool]) -> None:
            self.folder = folder
            app.said.emit(*outcome)
            app.exported.emit()

        app.tasks.run("Exporting", write, done, outlives_slide=True)

    def _show(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.folder)))

    def _fill_menu(self, menu: QMenu) -> None:
        self.item(menu, "Save the patcher's and the export's settings…", self._save_settings)
        self.item(menu, "Load settings…", self._load_settings)

    def _save_settings(self) -> None:
        patching = self._patching.forms[self._patching.algorithm].settings()
        recipe = Recipe(patching=patching, export=self.form.options())
        if path := self.ask_file("Save the settings", SETTINGS_FILES, save_as="patcher-settings"):
            write_recipe(path, recipe)
            self.app.say(f"Saved. Use them with: napari-patcher run … --settings {path.name}")

    def _load_settings(self) -> None:
        if path := self.ask_file("Load settings", SETTINGS_FILES):
            recipe = read_recipe(path)
            self._patching.show_settings(recipe.patching)
            self.form.show_options(recipe.export)
            self.app.remember(recipe=recipe, unit=self._patching.unit)
