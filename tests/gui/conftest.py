import gc

import pytest
from bands import band_labels, write_band
from PIL import Image
from qtpy.QtWidgets import QFileDialog
from user import User

from napari_patcher.gui.app import build_window
from napari_patcher.gui.app_state import AppState
from napari_patcher.sample.files import write_sample


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    monkeypatch.setattr(User, "skips_frames", True)


@pytest.fixture
def answers(monkeypatch):
    """Stands in for the dialogs: `yes` answers questions, and `path` file dialogs."""

    class Answers:
        yes, path = True, None

        def __init__(self):
            self.asked = []

    given = Answers()
    monkeypatch.setattr(
        AppState, "ask", lambda _, text, *words: given.asked.append(text) or given.yes
    )
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(given.path))
    for name in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (str(given.path), ""))
    return given


@pytest.fixture
def user(qtbot, answers, home, caplog):
    # napari collects garbage whenever a layer goes. Spare it all that earlier tests have left.
    gc.collect()
    gc.freeze()
    user = User(build_window())
    yield user
    answers.yes = True
    user.viewer.close()
    assert not [r for r in caplog.get_records("call") if r.name.startswith("napari_patcher")]


@pytest.fixture
def band(tmp_path):
    """A slide with its true mask beside it."""
    Image.fromarray(band_labels()).save(tmp_path / "band_mask.png")
    return write_band(tmp_path / "band.png")


@pytest.fixture
def reviewing(user, band):
    user.open(band)
    user.step("Patch")
    user.step("Review")
    return user


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """The sample's three stains, H&E first."""
    return write_sample(tmp_path_factory.mktemp("case"), mpp=1.5)
