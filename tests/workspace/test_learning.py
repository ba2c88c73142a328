"""Checked slides teach the next ones, and a doubtful mask is never passed on without a word."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sections import MPP, dice, mask_of, sample_of, slide_of, whole

import napari_patcher as patcher
from napari_patcher.cli import main
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.masks.reshaping import set_checked
from napari_patcher.patchers.result import MASK_DOUBTFUL
from napari_patcher.segmentation.adaptation import Adaptation
from napari_patcher.segmentation.model_file import Model, read_model, write_model
from napari_patcher.segmentation.sampling import slide_samples
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.regions import grown
from napari_patcher.workspace.editor import Editor
from napari_patcher.workspace.inputs import Inputs
from napari_patcher.workspace.learning import learn_from, relearn, segmenter_for
from napari_patcher.workspace.workspace import Workspace


def deeper(seed):
    """A lab that draws the band 15 µm deeper than the model does."""
    labels = sample_of(seed=seed).labels.copy()
    labels[grown(labels == EPITHELIUM, 6) & (labels == STROMA)] = EPITHELIUM
    return labels


@pytest.fixture
def slides(tmp_path):
    def opened(name, seed):
        Image.fromarray(sample_of(seed=seed).pixels).save(tmp_path / f"{name}.png")
        return patcher.open_slide(tmp_path / f"{name}.png", MPP)

    return opened("case_1_he", 1), opened("case_2_he", 2), opened("case_2_sox10", 2)


def test_a_checked_slide_improves_the_next_in_its_stain_until_it_is_unchecked(slides):
    first, second, other_stain = slides
    before, mask = patcher.mask_for(second), mask_of(deeper(1))
    learn_from(first, mask, Inputs())
    assert segmenter_for(second, Inputs()).adaptation is None
    learn_from(first, set_checked(mask, [1, 2], True), Inputs())
    assert dice(deeper(2), whole(patcher.mask_for(second))) > dice(deeper(2), whole(before)) + 0.01
    assert patcher.mask_for(other_stain).same_as(before)
    learn_from(first, mask, Inputs())
    assert patcher.mask_for(second).same_as(before)


def test_what_was_learnt_is_made_again_for_another_model_or_when_damaged(slides, home):
    first, second, _ = slides
    mask, work = set_checked(mask_of(deeper(1)), [1], True), Editor(Workspace(first))
    work.set_mask("Check", mask)
    work.close()
    learn_from(first, mask, Inputs())
    changed = read_model().onnx + b"\x32\x01x"  # with a doc string
    write_model(home / "other.model", Model(read_model().description, changed))
    other = Inputs(model=home / "other.model")
    assert [taught.slide for taught in relearn(second, other)] == [first.path]
    (cached,) = home.glob("learnt/*/*.npz")
    cached.write_bytes(cached.read_bytes()[:100])
    assert segmenter_for(second, Inputs()).adaptation is None


def test_a_doubtful_mask_stays_doubtful_through_a_file(slides):
    slide, bare = slides[0], mask_of(np.uint8(STROMA) * (sample_of(seed=1).labels > 0))
    beside = slide.path.with_stem("case_1_he_mask")
    patcher.write_mask(beside, bare, slide)
    assert not patcher.mask_for(slide).doubtful
    patcher.write_mask(beside, segmenter_for(slide, Inputs()).rate_all(bare), slide)
    assert len(patcher.mask_for(slide).doubtful) == 2


@pytest.mark.parametrize("checked", [False, True])
def test_run_flags_patches_on_a_doubtful_piece_until_it_is_checked(
    slides, tmp_path, capsys, checked
):
    slide, mask = slides[0], mask_of(sample_of(seed=1).labels)
    mask.pieces[0] = replace(mask.pieces[0], confidence=0.5, checked=checked)
    work = Editor(Workspace(slide))
    work.set_mask("Brush", mask)
    work.close()
    assert main(["run", str(slide.path), "--out", str(tmp_path / "out"), "--no-images"]) == 0
    assert ("doubtful" in capsys.readouterr().out) != checked
    with (tmp_path / "out/patches.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    for row in rows:
        x, y = (np.mean([float(row[f"{axis}{n}"]) for n in range(1, 5)]) for axis in "xy")
        assert (MASK_DOUBTFUL in row["flags"]) == (mask.pieces[0].owns(x, y) and not checked)
    assert len(rows) > 20


def test_slides_that_agree_teach_more_than_one_and_slides_that_disagree_do_no_harm():
    def samples(seed, labels):
        return slide_samples(
            Segmenter(slide_of(seed=seed)), set_checked(mask_of(labels), [1, 2], True)
        )

    def first_mask(*slides):
        adaptation = Adaptation.to_slides(slides) if slides else None
        return whole(Segmenter(slide_of(seed=2), None, adaptation).first_mask())

    one, agreeing = samples(1, deeper(1)), samples(0, deeper(0))
    scores = [dice(deeper(2), first_mask(*slides)) for slides in ([], [one], [one, agreeing])]
    assert scores[0] < scores[1] < scores[2]
    mixed = first_mask(one, samples(0, sample_of(seed=0).labels))
    assert dice(first_mask(), mixed) > 0.98
