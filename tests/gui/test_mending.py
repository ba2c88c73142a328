import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sections import MPP, deepest, sample_of, whole, with_gaps
from user import CTRL, SHIFT

from napari_patcher.gui.view.mask_picture import HIGHLIGHT
from napari_patcher.masks.model import EPITHELIUM
from napari_patcher.patchers.result import MASK_DOUBTFUL
from napari_patcher.segmentation.model_file import BUILT_IN
from napari_patcher.workspace.preferences import Preferences

HOLED, GAPS = with_gaps(sample_of().labels)


@pytest.fixture
def mending(user, tmp_path):
    """A slide whose mask has a gap in the band of each piece."""
    Image.fromarray(sample_of().pixels).save(tmp_path / "case_1_he.png")
    Image.fromarray(HOLED).save(tmp_path / "case_1_he_mask.png")
    user.open(tmp_path / "case_1_he.png")
    user.widget.open_step.scale.setText(str(MPP))
    user.press("Set scale")
    user.step("Mask")
    return user


def stroke_in(user, gap):
    x, y = deepest(gap)
    user.drag((x - 6, y), (x + 6, y))


def share(user, gap):
    return (whole(user.app.mask)[gap] == EPITHELIUM).mean()


def is_striped(user):
    return (np.asarray(user.viewer.layers["Mask"].data[0]) == HIGHLIGHT).any()


def test_a_stroke_mends_its_mistake_as_one_undo_step_and_the_brush_stays_exact(mending):
    user = mending
    stroke_in(user, GAPS[0])
    assert share(user, GAPS[0]) > 0.75
    assert share(user, GAPS[1]) == 0
    user.key("Z", CTRL)
    assert np.array_equal(whole(user.app.mask), HOLED)
    user.key("B")
    stroke_in(user, GAPS[0])
    assert np.array_equal(whole(user.app.mask) != HOLED, whole(user.app.mask.paint) > HOLED % 2)


def test_look_alikes_are_shown_with_their_area_and_taken_only_as_far_as_accepted(mending):
    user, panel = mending, mending.widget.step.proposal
    stroke_in(user, GAPS[0])
    mended = user.app.mask
    user.key("L")
    assert re.fullmatch(r"[\d,]+ µm²  to epithelium", panel.places.item(0).text())
    assert is_striped(user)
    user.key("Escape")
    assert user.app.mask is mended
    assert not is_striped(user)
    user.key("L")
    user.press("Tick none")
    assert not user.button("Accept").isEnabled()
    user.click(deepest(GAPS[1]))
    assert user.button("Accept").text().startswith("Accept 1 place, ")
    user.key("Return")
    assert share(user, GAPS[1]) > 0.7
    assert panel.isHidden()
    user.key("Z", CTRL)
    assert user.app.mask.same_as(mended)


def test_unsure_places_are_stepped_through(mending):
    user, zoom = mending, mending.canvas.viewport.zoom
    user.key("U")
    places = int(re.match(r"1 of (\d+):", user.message)[1])
    assert user.canvas.viewport.zoom > zoom
    assert is_striped(user)
    user.key("U", SHIFT)
    assert user.message.startswith(f"{places} of")


def test_a_checked_mask_stays_and_teaches_the_next_slide(mending, tmp_path):
    user = mending
    user.key("C")
    user.pick("More", "Guess again")
    assert "checked pieces stay" in user.message
    assert np.array_equal(whole(user.app.mask), HOLED)
    Image.fromarray(sample_of(seed=1).pixels).save(tmp_path / "case_2_he.png")
    user.open(tmp_path / "case_2_he.png")
    segmenter = user.app.workspace.segmenter()
    assert segmenter.adaptation is not None
    assert user.app.mask.same_as(segmenter.first_mask())
    user.open(tmp_path / "case_1_he.png")
    assert all(piece.checked for piece in user.app.mask.pieces)


def test_a_doubtful_piece_is_named_and_flags_its_patches_until_it_is_checked(mending):
    user, app = mending, mending.app
    first, second = app.mask.pieces
    app.set_mask("Doubt", replace(app.mask, pieces=[replace(first, confidence=0.4), second]))
    assert "doubtful, confidence 40%" in user.widget.step.checking.pieces.item(0).text()
    user.step("Patch")
    assert 0 < sum(MASK_DOUBTFUL in e.facts.flags for e in app.entries) < len(app.entries)
    user.step("Mask")
    user.press("The whole mask is right")
    assert not any(MASK_DOUBTFUL in e.facts.flags or e.outdated for e in app.entries)


def test_a_model_is_chosen_remembered_and_given_up(user, answers, tmp_path, band):
    answers.path = band
    user.pick("Model: built-in", "A model from")
    assert "is not a model" in user.problem
    answers.path = shutil.copy(BUILT_IN, tmp_path / "lab.model")
    user.pick("Model: built-in", "A model from")
    assert Preferences.load().model == str(answers.path)
    answers.path.unlink()
    band.with_name("band_mask.png").unlink()
    user.open(band)
    assert "lab.model: there is no such model" in user.problem
    user.pick("Model: lab.model", "The built-in")
    assert user.app.has_mask


def test_select_shows_the_region_that_a_click_takes_and_another_click_takes_from_it(mending):
    user, point = mending, deepest(GAPS[0])
    user.key("S")
    (shown,) = user.hover(point)
    assert np.array_equal(whole(user.app.mask), HOLED)
    user.click(point)
    assert (whole(user.app.mask) != HOLED).sum() == shown.area_px
    assert share(user, GAPS[0]) > 0.75
    assert user.hover(point)[0].label != EPITHELIUM
    user.click(point)
    assert whole(user.app.mask)[point[::-1]] != EPITHELIUM


def test_an_unsure_place_that_is_right_is_not_shown_again(mending):
    user = mending
    user.key("U")
    first = user.canvas.viewport
    user.key("K")
    assert np.array_equal(whole(user.app.mask), HOLED)
    user.step("Open")
    user.step("Mask")
    user.key("U")
    assert np.hypot(user.canvas.viewport.x - first.x, user.canvas.viewport.y - first.y) > 20
