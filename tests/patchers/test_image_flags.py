from dataclasses import replace

import cv2
import numpy as np
import pytest
from cohorts import rows
from PIL import Image
from sections import MPP, sample_of

from napari_patcher.cli import main
from napari_patcher.geometry import Patch
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.patchers.image_flags import image_flags
from napari_patcher.patchers.place import place_patches
from napari_patcher.patchers.result import FOLDED, INKED, OUT_OF_FOCUS
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.work import review
from napari_patcher.work.outdating import corrected, with_present_facts
from napari_patcher.workspace.editor import Editor
from napari_patcher.workspace.workspace import Workspace

WHITE = 240


def tissue(mpp=1.0):
    """600 µm of mottled pink under glass."""
    random = np.random.default_rng(0)
    cells = cv2.GaussianBlur(random.normal(0, 0.9, (600, 600)), (0, 0), 1).clip(-0.6, 1)
    density = (1 + cells[..., None]) * (0.2, 0.5, 0.25)
    density[:250] = 0
    return cv2.resize(density, None, fx=1 / mpp, fy=1 / mpp, interpolation=cv2.INTER_CUBIC)


def flags_of(density, mpp=1.0, angle=0, known=True):
    slide = ArraySlide((WHITE * np.exp(-density)).astype(np.uint8), mpp if known else None)
    return image_flags(slide, Patch(300 / mpp, 300 / mpp, round(110 / mpp), angle))


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("mpp", [0.25, 1, 2])
def test_sharp_tissue_has_no_flag_and_blurred_has_one_at_any_scale(mpp, known):
    assert flags_of(tissue(mpp), mpp, 20, known) == ()
    blurred = cv2.GaussianBlur(tissue(mpp).astype(np.float32), (0, 0), 6 / mpp)
    assert flags_of(blurred, mpp, 20, known) == (OUT_OF_FOCUS,)


def test_bare_glass_has_no_flag():
    assert flags_of(np.zeros((600, 600, 3))) == ()


@pytest.mark.parametrize(
    ("strip", "times", "added", "flags"),
    [
        (np.s_[:, 290:320], 2.5, 0, (FOLDED,)),
        (np.s_[:, 380:410], 2.5, 0, ()),  # beside the patch
        (np.s_[290:320], 2.5, 0, (FOLDED,)),  # along the band
        (np.s_[250:, 290:320], 1, (0.5, 0.7, 1), ()),  # pigment
    ],
)
def test_a_fold_is_a_strip_of_more_of_the_same_tissue(strip, times, added, flags):
    density = tissue()
    density[strip] = times * density[strip] + added
    assert flags_of(density) == flags


@pytest.mark.parametrize("stain", ["H&E", "Melan-A", "Sox-10"])
def test_a_flat_section_with_a_dark_band_has_no_fold(stain):
    sample = sample_of(stain)
    slide = ArraySlide(sample.pixels, MPP)
    patches = place_patches(mask_from_labels(sample.labels, slide.box, MPP), mpp=MPP).patches
    assert len(patches) > 20
    assert not any(FOLDED in image_flags(slide, patch) for patch in patches)


@pytest.mark.parametrize(
    ("colour", "flags"),
    [
        ((20, 90, 170), (INKED,)),
        ((30, 140, 90), (INKED,)),
        ((190, 160, 40), (INKED,)),
        ((15, 15, 15), (INKED,)),
        ((45, 28, 18), ()),  # brown chromogen or melanin
        ((170, 40, 90), ()),  # red chromogen
        ((60, 30, 100), ()),  # haematoxylin
    ],
)
def test_ink_counts_inside_the_tilted_square_and_stains_never(colour, flags):
    density = tissue()
    density[np.indices((600, 600)).sum(0) < 523] = np.log(WHITE / np.array(colour))  # a corner
    assert flags_of(density) == flags
    assert flags_of(density, angle=45) == ()


def test_the_review_and_the_export_have_the_same_flags(tmp_path):
    sample = sample_of("H&E")
    mask = mask_from_labels(sample.labels, ArraySlide(sample.pixels).box, MPP)
    target = place_patches(mask, mpp=MPP).patches[5]
    picture = cv2.circle(sample.pixels.copy(), (int(target.x), int(target.y)), 7, (20, 90, 170), -1)
    Image.fromarray(picture).save(path := tmp_path / "a.png")
    editor = Editor(Workspace(path, mpp=MPP))
    layout = place_patches(mask, mpp=MPP, slide=editor.slide)
    editor.commit(
        "", review.add_result(replace(editor.state, mask=mask), layout, PatchSettings())[0]
    )

    def inked(result):
        return [entry.number for entry in result.entries if INKED in entry.doubts]

    assert inked(editor.state.chosen) == [6]
    moved = review.reshape(editor.state, [1], lambda _: replace(target, angle_deg=3), editor.slide)
    editor.commit("", review.reshape(moved, [6], lambda _: layout.patches[0], editor.slide))
    assert inked(editor.state.chosen) == [1]
    changed = corrected(editor.state, mask_from_labels(np.roll(sample.labels, 9, 0), mask.box, MPP))
    assert inked(with_present_facts(changed.chosen, changed.mask)) == [1]
    editor.commit("", review.decide(editor.state, [1, 2, 6], review.Status.APPROVED))
    editor.close()
    assert main(["run", str(path), "--mpp", str(MPP), "--out", str(tmp_path / "out")]) == 0
    assert [INKED in row["flags"] for row in rows(tmp_path / "out")] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "mpp", "least_inked", "most_flagged"),
    [
        ("conjunctiva/009_melan.png", 0.65, 2, 5),
        ("conjunctiva/030_he.png", 2.5, 0, 1),
        ("conjunctiva/088_sox10.png", 1.5, 0, 1),
        ("stains/single_brown_thin.jpg", 1.8, 0, 2),
    ],
)
def test_real_ink_is_flagged_and_real_pigment_is_not(
    real_data, name, mpp, least_inked, most_flagged
):
    with open_slide(real_data / name, mpp) as slide:
        found = [entry.facts.image_flags for entry in Workspace(slide).patches()]
    assert sum(INKED in flags for flags in found) >= least_inked
    assert sum(map(bool, found)) <= most_flagged
