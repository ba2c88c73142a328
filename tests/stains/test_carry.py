from dataclasses import replace

import numpy as np
import pytest

from napari_patcher.geometry import Box, Grid, Patch
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.patchers.facts import SURFACE_NOT_UP
from napari_patcher.patchers.place import place_patches
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.stains.alignment import Alignment, Verdict, align_slides
from napari_patcher.stains.carry import carry_mask, carry_patches
from napari_patcher.stains.confidence import POOR_FIT, POOR_PAIR, TISSUE_MISSING, Confidence


@pytest.fixture
def masks(aligned, section):
    """The true masks of the two slides."""
    fixed, moving, _ = aligned
    return (
        mask_from_labels(section("H&E").labels, fixed.box, 3),
        mask_from_labels(section("Melan-A", mpp=2).labels, moving.box, 2),
    )


def whole(mask):
    return mask.render(Grid(0, 0, mask.width, mask.height, 1))


def test_the_carried_mask_lies_on_the_other_band(aligned, masks):
    _, moving, alignment = aligned
    masks[0].pieces[0].strokes[masks[0].pieces[0].labels == STROMA] = STROMA
    carried = carry_mask(masks[0], alignment, moving)
    found, true = whole(carried) == EPITHELIUM, whole(masks[1]) == EPITHELIUM
    assert (found & true).sum() / (found | true).sum() > 0.92
    assert not any(piece.strokes.any() for piece in carried.pieces)


def test_corrections_are_carried_and_lone_pieces_get_the_automatic_mask(aligned, masks):
    _, moving, alignment = aligned
    for piece in masks[0].pieces:
        piece.labels[piece.labels == EPITHELIUM] = STROMA
    paired, lone = alignment.pairs
    moving_box = Box.around(lone.transform(lone.shared_points))
    moving_box = moving_box.grown(lone.grid.step * lone.scale)
    one = Alignment((paired,), (lone.fixed_box,), (moving_box,))
    carried, automatic = carry_mask(masks[0], one, moving), Segmenter(moving).first_mask()
    kept = [
        np.array_equal(piece.labels, own.labels)
        for piece, own in zip(carried.pieces, automatic.pieces, strict=True)
    ]
    assert sorted(kept) == [False, True]
    assert not (carried.pieces[kept.index(False)].labels == EPITHELIUM).any()


def test_a_piece_left_out_stays_out(aligned, masks):
    masks[0].pieces[0].included = False
    assert len(carry_mask(masks[0], aligned[2], aligned[1]).included) == 1


@pytest.mark.parametrize("known", [True, False])
def test_patches_keep_their_size_and_show_the_band_surface_up(aligned, masks, known):
    fixed, moving, alignment = aligned
    patches = place_patches(masks[0], mpp=3).patches
    fixed = fixed if known else ArraySlide(fixed.pixels)
    carried = carry_patches(patches, alignment, fixed, moving, masks[1], same_size=True)
    sides = [1.5 * patch.side_px for patch in patches]
    assert [c.patch.side_px for c in carried] == pytest.approx(
        sides, abs=0.5, rel=0 if known else 0.08
    )
    assert sum(not c.flags for c in carried) >= 0.9 * len(patches) > 10
    assert all(c.facts.epithelium > 0.2 and SURFACE_NOT_UP not in c.facts.flags for c in carried)


def test_a_mirrored_section_with_a_hole_in_it(aligned, masks, section):
    fixed, other = aligned[0], section("Melan-A", mpp=2)
    patches = place_patches(masks[0], mpp=3).patches
    x, y = aligned[2].to_moving((patches[8].x, patches[8].y)).astype(int)
    pixels, labels = other.pixels.copy(), other.labels.copy()
    hole = np.s_[max(0, y - 50) : y + 50, max(0, x - 50) : x + 50]
    pixels[hole], labels[hole] = pixels[0, 0], 0
    moving = ArraySlide(pixels[::-1].copy(), 2)
    mask = mask_from_labels(labels[::-1].copy(), moving.box, 2)
    carried = carry_patches(patches, align_slides(fixed, moving), fixed, moving, mask)
    assert TISSUE_MISSING in carried[8].flags
    matches = [c for c in carried if not c.flags]
    assert len(matches) > 0.7 * len(patches)
    assert not any(SURFACE_NOT_UP in c.facts.flags for c in matches)


def test_poor_fits_and_patches_with_no_place_are_flagged(aligned, masks):
    fixed, moving, alignment = aligned
    pairs = tuple(replace(pair, correlation=pair.correlation * 0) for pair in alignment.pairs)
    patches = [place_patches(masks[0], mpp=3).patches[5], Patch(-900, -900, 30)]
    by_band_alone = carry_patches(patches, Alignment(pairs), fixed, moving, masks[1])[0]
    assert (by_band_alone.flags, by_band_alone.confidence) == ((), Confidence.LIKELY)
    pairs = tuple(replace(pair, band_agreement=-pair.band_agreement) for pair in pairs)
    poor, nowhere = carry_patches(patches, Alignment(pairs), fixed, moving, masks[1])
    assert (poor.flags, poor.confidence) == ((POOR_FIT,), Confidence.UNSURE)
    assert (nowhere.patch, nowhere.flags) == (None, (TISSUE_MISSING,))


def as_poor(alignment):
    """Return it as format 1 saved a poor pair, which knew nothing of the bands."""
    pairs = (replace(pair, verdict=Verdict.POOR, band_agreement=None) for pair in alignment.pairs)
    return Alignment(tuple(pairs))


def test_in_a_poor_pair_each_patch_is_judged_by_its_own_fit_and_band(aligned, masks):
    fixed, moving, alignment = aligned
    patches = place_patches(masks[0], mpp=3).patches

    def flags(correlation):
        pairs = [replace(p, correlation=p.correlation * 0 + correlation) for p in alignment.pairs]
        carried = carry_patches(patches, as_poor(Alignment(pairs)), fixed, moving, masks[1])
        return [one.flags for one in carried]

    assert flags(0.4).count((POOR_PAIR,)) >= 0.9 * len(patches)
    assert all(POOR_FIT in own for own in flags(0.2))
    for piece in masks[1].pieces:
        piece.labels[piece.labels == EPITHELIUM] = STROMA
    assert (POOR_PAIR,) not in flags(0.4)


def test_a_patch_that_the_user_flipped_is_flipped_in_the_other_stain(aligned, masks):
    fixed, moving, alignment = aligned
    patch = place_patches(masks[0], mpp=3).patches[5]
    usual, flipped = carry_patches([patch, patch.turned(180)], alignment, fixed, moving, masks[1])
    assert usual.patch.up @ flipped.patch.up < -0.9


def test_a_poor_pair_keeps_its_own_band_but_takes_the_strokes(aligned, masks):
    _, moving, alignment = aligned
    for piece in masks[0].pieces:
        piece.labels[:, ::4][piece.labels[:, ::4] == EPITHELIUM] = STROMA
    own = whole(Segmenter(moving).first_mask()) == EPITHELIUM

    def kept():
        return (whole(carry_mask(masks[0], as_poor(alignment), moving))[own] == EPITHELIUM).mean()

    assert kept() == 1
    for piece in masks[0].pieces:
        piece.strokes[piece.labels == STROMA] = STROMA
    assert kept() < 0.85
