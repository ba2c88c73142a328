"""From a pathology slide to approved, surface-up patches of its epithelium.

The names in `__all__` are the public API. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari_patcher.api import mask_for
    from napari_patcher.cohort.resuming import WouldLoseWork
    from napari_patcher.cohort.running import CohortSummary, NothingExported, run_cohort
    from napari_patcher.cohort.single import export_patches
    from napari_patcher.cohort.sizes.study import study_paths as study_sizes
    from napari_patcher.cohort.training import train_model
    from napari_patcher.errors import PatcherError
    from napari_patcher.export.cutting import cut_mask, cut_patch
    from napari_patcher.export.dataset import read_export
    from napari_patcher.export.options import ExportOptions
    from napari_patcher.geometry import Patch
    from napari_patcher.masks.files.writing import write_mask
    from napari_patcher.masks.model import Mask
    from napari_patcher.patchers.entries import Entry
    from napari_patcher.patchers.place import place_patches
    from napari_patcher.patchers.settings import PatchSettings
    from napari_patcher.progress import Cancelled
    from napari_patcher.sample.files import write_sample
    from napari_patcher.slides.base import Slide
    from napari_patcher.slides.opening import open_slide
    from napari_patcher.workspace.recipe import Recipe, read_recipe
    from napari_patcher.workspace.workspace import Workspace
else:  # hidden from type checkers, which would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name not in _SOURCES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, _, other_name = _SOURCES[name].partition(":")
        return getattr(import_module(f"{__name__}.{module}"), other_name or name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Cancelled",
    "CohortSummary",
    "Entry",
    "ExportOptions",
    "Mask",
    "NothingExported",
    "Patch",
    "PatchSettings",
    "PatcherError",
    "Recipe",
    "Slide",
    "Workspace",
    "WouldLoseWork",
    "cut_mask",
    "cut_patch",
    "export_patches",
    "mask_for",
    "open_slide",
    "place_patches",
    "read_export",
    "read_recipe",
    "run_cohort",
    "study_sizes",
    "train_model",
    "write_mask",
    "write_sample",
]

_SOURCES = {
    "Cancelled": "progress",
    "CohortSummary": "cohort.summary",
    "Entry": "patchers.entries",
    "ExportOptions": "export.options",
    "Mask": "masks.model",
    "NothingExported": "cohort.running",
    "Patch": "geometry",
    "PatchSettings": "patchers.settings",
    "PatcherError": "errors",
    "Recipe": "workspace.recipe",
    "Slide": "slides.base",
    "Workspace": "workspace.workspace",
    "WouldLoseWork": "cohort.resuming",
    "cut_mask": "export.cutting",
    "cut_patch": "export.cutting",
    "export_patches": "cohort.single",
    "mask_for": "api",
    "open_slide": "slides.opening",
    "place_patches": "patchers.place",
    "read_export": "export.dataset",
    "read_recipe": "workspace.recipe",
    "run_cohort": "cohort.running",
    "study_sizes": "cohort.sizes.study:study_paths",
    "train_model": "cohort.training",
    "write_mask": "masks.files.writing",
    "write_sample": "sample.files",
}
