import pytest
from bands import band_mask, write_band

from napari_patcher.patchers.place import place_patches
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.slides.opening import open_slide
from napari_patcher.work import review
from napari_patcher.work.state import State
from napari_patcher.workspace.editor import Editor
from napari_patcher.workspace.workspace import Workspace


@pytest.fixture
def slide(tmp_path):
    with open_slide(write_band(tmp_path / "band.png"), 1.0) as slide:
        yield slide


@pytest.fixture(scope="session")
def patched():
    mask = band_mask()
    layout = place_patches(mask, PatchSettings(), 1.0)
    return review.add_result(State(mask), layout, PatchSettings())[0]


@pytest.fixture
def work(slide, patched):
    work = Editor(Workspace(slide))
    work.commit("Patch", patched, undoable=False)
    yield work
    work.close(discard=True)
