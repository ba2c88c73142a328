"""The last step: write the approved patches, of this slide or of the whole list."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QMenu

from napari_patcher.cohort.running import CohortSummary, run_cohort
from napari_patcher.errors import SettingError
from napari_patcher.export.folder import next_free_folder
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.export.form import ExportForm
from napari_patcher.gui.steps.patch.step import PatchStep
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.gui.view.stage import Stage
from napari_patcher.patchers.result import MASK_DOUBTFUL
from napari_patcher.progress import Progress
from napari_patcher.wording import counted, listed
from napari_patcher.work.entries import Status
from napari_patcher.work.exported import decisions_now, note_exported
from napari_patcher.work.recipe import Recipe, read_recipe, write_recipe

SETTINGS_FILES = "Settings (*.json)"


class ExportStep(Step):
    name, tip = "Export", "Write the approved patches for training"

    def __init__(
        self, desk: Desk, stage: Stage, patching: PatchStep, partners: PartnerSlides
    ) -> None:
        super().__init__(desk, stage)
        self._patching, self._partners = patching, partners
        self.folder: Path | None = None
        """Where the last export went."""
        self.note(self._what, kind="title")
        self.note(self._what_not, kind="notice")
        self.form = ExportForm(desk.preferences.recipe.export)
        self.column.addWidget(self.form.native)
        self.this_slide = self.button(
            "Export this slide…",
            "Choose where a new folder with the approved patches goes",
            lambda: self._export([desk.slide.path, *partners.paths], desk.slide.name),
            when=lambda: desk.idle and self._approved(),
            main=True,
        )
        self.all_slides = self.button(
            lambda: f"Export all {counted(len(desk.cohort), 'slide')}…",
            "Write the approved patches of every slide in the list, as one training set",
            lambda: self._export(desk.cohort, desk.cohort[0].parent.name),
            when=lambda: desk.idle,
        )
        self.row(self.this_slide, self.all_slides)
        self.on_refresh(lambda: self.all_slides.setVisible(len(desk.cohort) > 1))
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
        return bool(self.desk.entries) or (self.desk.has_mask and len(self.desk.cohort) > 1)

    def enter(self) -> None:
        self.stage.mask.style(editing=False, opacity=0)
        self.stage.canvas.look_at_slide()
        self._partners.update()
        self.stage.patches.show([self.desk.state.chosen_key], by_status=True)

    def _approved(self) -> int:
        return len(chosen.approved) if (chosen := self.desk.state.chosen) else 0

    def _what(self) -> str:
        if not self._approved():
            return "No patch of this slide is approved yet."
        own = self._partners.self_reviewed
        stains = listed(p.stain for p in self.desk.state.partners if p.fingerprint not in own)
        matches = f", with their matches in {stains}" if stains else ""
        return f"{counted(self._approved(), 'approved patch', 'approved patches')}{matches}"

    def _what_not(self) -> str:
        state, entries = self.desk.state, self.desk.entries
        lines = [
            f"The {len(result.approved):,} approved under {state.title(result)} are left out, as "
            "it is not under review."
            for result in state.results
            if result is not state.chosen and result.approved
        ]
        for partner in state.partners:
            if partner.fingerprint in self._partners.self_reviewed:
                lines.append(f"{partner.stain} gives its own review in place of the matches.")
            elif partner.fingerprint not in self._partners.slides:
                lines.append(f"The {partner.stain} slide was not found, and is left out.")
        if undecided := sum(entry.status is Status.UNREVIEWED for entry in entries):
            lines.append(
                f"{counted(undecided, 'undecided patch is', 'undecided patches are')} left out."
            )
        if stale := sum(entry.outdated and entry.status is Status.APPROVED for entry in entries):
            lines.append(f"The mask has changed under {stale:,} of the approved patches.")
        approved = state.chosen.approved if state.chosen else ()
        if doubted := sum(MASK_DOUBTFUL in entry.facts.flags for entry in approved):
            lines.append(f"{doubted:,} lie on a doubtful mask, and are flagged so in the table.")
        return " ".join(lines)

    def _recipe(self) -> Recipe:
        patching = self._patching.forms[self._patching.algorithm].settings()
        return Recipe(patching=patching, export=self.form.options())

    def _export(self, paths: Sequence[Path], name: str) -> None:
        desk, recipe, work, paths = self.desk, self._recipe(), self.desk.work, list(paths)
        if recipe.export.target_mpp and not desk.slide.mpp:
            raise SettingError("A fixed scale needs this slide's own. Give it in the Open step.")
        parent = self.ask_folder("Choose where the new folder of patches goes")
        if parent is None or work is None:
            return
        desk.remember(recipe=recipe, unit=self._patching.unit)
        folder = next_free_folder(
            parent / ("patches" if recipe.export.codes else f"{name}_patches")
        )

        def write(progress: Progress) -> CohortSummary:
            work.save()
            decisions = decisions_now(paths)
            try:
                summary = run_cohort(
                    paths,
                    folder,
                    recipe,
                    model=desk.model_file,
                    unreviewed="never",
                    resume=False,
                    workers=1,
                    progress=progress,
                )
            finally:
                with suppress(OSError):  # it goes only if nothing was written
                    folder.rmdir()
            note_exported(folder, decisions)
            return summary

        def done(summary: CohortSummary) -> None:
            self.folder = folder
            text = summary.describe(measures=False, problems=False).splitlines()
            lines = [text[0], *summary.problems, *text[1:]]
            desk.said.emit("\n".join(lines), bool(summary.failures))
            desk.exported.emit()

        desk.tasks.run("Exporting", write, done, outlives_slide=True)

    def _show(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.folder)))

    def _fill_menu(self, menu: QMenu) -> None:
        self.item(menu, "Save the patcher's and the export's settings…", self._save_settings)
        self.item(menu, "Load settings…", self._load_settings)

    def _save_settings(self) -> None:
        recipe = self._recipe()
        if path := self.ask_file("Save the settings", SETTINGS_FILES, save_as="patcher-settings"):
            write_recipe(path, recipe)
            self.desk.say(f"Saved. Use them with: napari-patcher run … --settings {path.name}")

    def _load_settings(self) -> None:
        if path := self.ask_file("Load settings", SETTINGS_FILES):
            recipe = read_recipe(path)
            self._patching.show_settings(recipe.patching)
            self.form.show_options(recipe.export)
            self.desk.remember(recipe=recipe, unit=self._patching.unit)
