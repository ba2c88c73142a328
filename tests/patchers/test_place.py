import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from patchers import shapes
from patchers.shapes import ALGORITHMS, as_mask
from PIL import Image

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Patch
from napari_patcher.patchers.assessment import reasons
from napari_patcher.patchers.constraints.targets import PLACING
from napari_patcher.patchers.place import analyse, place_patches
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.patchers.squares.shapes import polygons_of, share_on_slide
from napari_patcher.progress import Cancelled

every_patcher = pytest.mark.parametrize("algorithm", ALGORITHMS)

# Least coverage, most overlap, least purity.
PROMISED = {
    "full-thickness": (99, 8, 65),
    "dynamic": (88, 10, 45),
    "edge": (80, 10, 25),
    "static": (85, 10, 40),
}


def figures(layout):
    measures = layout.measures
    return measures.coverage, measures.overlap, measures.purity, measures.full_thickness


def check_medians(algorithm, layouts):
    coverage, overlap, purity, shown = np.median([figures(layout) for layout in layouts], axis=0)
    assert coverage >= PROMISED[algorithm][0]
    assert overlap <= PROMISED[algorithm][1]
    assert purity >= PROMISED[algorithm][2]
    if algorithm == "full-thickness":
        assert shown >= 92
        assert np.median([layout.measures.study_score for layout in layouts]) >= 93


@pytest.fixture(scope="module")
def wandering():
    return [as_mask(shapes.wandering(seed).labels, 4) for seed in range(10, 15)]


@every_patcher
def test_figures_on_generated_bands(wandering, algorithm):
    check_medians(algorithm, [place_patches(m, PatchSettings(algorithm), 0.25) for m in wandering])


@pytest.mark.parametrize("name", shapes.AWKWARD)
def test_awkward_shapes(name):
    mask = as_mask(shapes.AWKWARD[name]())
    bands = analyse(mask, 1)
    layouts = [place_patches(mask, PatchSettings(a), 1, bands=bands) for a in ALGORITHMS]
    assert layouts[0].measures.coverage >= 99
    assert layouts[0].measures.full_thickness >= 85
    for layout in layouts:
        # Edge following passes over a duct, which has no glass beside it.
        assert layout.measures.coverage >= (50 if name == "branched" else 80)
        assert layout.measures.overlap <= 10
        assert not any("surface not up" in facts.flags for facts in layout.facts)


@every_patcher
def test_turning_mirroring_or_halving_barely_moves_the_figures(algorithm):
    labels = shapes.wandering(3).labels
    masks = [as_mask(a, 4) for a in (labels, np.rot90(labels), labels[:, ::-1])]
    masks.append(as_mask(labels[::2, ::2], 8))
    found = [figures(place_patches(mask, PatchSettings(algorithm), 0.25))[:3] for mask in masks]
    assert np.ptp(found, axis=0).max() < (3 if algorithm == "full-thickness" else 6)


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(ALGORITHMS), st.integers(10, 60), st.integers(0, 30))
def test_limits_hold_on_any_blotches(seed, algorithm, least, overlap):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(160, 200)), (0, 0), 9)
    mask = as_mask(np.digitize(noise, [-0.015, 0.015]).astype(np.uint8))
    chosen = PatchSettings(algorithm, least_size=least, overlap_percent=overlap)
    layout = place_patches(mask, chosen, 1)
    assert layout.patches or layout.message
    assert layout.measures.overlap <= overlap + 1e-6
    assert all(patch.side_px >= least for patch in layout.patches)
    assert all(share_on_slide(patch, mask.box) > 0.5 for patch in layout.patches)


@pytest.mark.parametrize("algorithm", ["dynamic", "edge", "static"])
def test_no_patch_is_covered_beyond_the_limit_by_earlier_ones(wandering, algorithm):
    squares = polygons_of(place_patches(wandering[0], PatchSettings(algorithm), 0.25).patches)
    for index, own in enumerate(squares):
        assert own.intersection(shapely.union_all(squares[:index])).area <= 0.1 * own.area


@every_patcher
def test_patches_come_in_order_and_the_same_each_time(algorithm):
    mask = shapes.wave(180).mask
    first = place_patches(mask, PatchSettings(algorithm), 1)
    again = place_patches(mask, PatchSettings(algorithm), 1, bands=analyse(mask, 1))
    assert first.patches == again.patches
    assert (np.diff([patch.x for patch in first.patches]) < 0).all()


def test_pieces_come_one_by_one_and_only_if_included():
    labels = np.pad(shapes.straight(), ((0, 0), (0, 100)))
    mask = as_mask(np.hstack([labels, labels]))
    both = place_patches(mask, mpp=1).patches
    assert (np.diff([patch.x for patch in both]) > 0).all()
    mask.pieces[0].included = False
    layout = place_patches(mask, mpp=1)
    assert min(patch.x for patch in layout.patches) > 1000
    assert layout.measures.coverage > 99
    mask.pieces[1].included = False
    assert "left out" in place_patches(mask, mpp=1).message


def sides(mask, mpp, algorithm="full-thickness", **chosen):
    layout = place_patches(mask, PatchSettings(algorithm, **chosen), mpp)
    return {patch.side_px for patch in layout.patches}


def test_each_patcher_sizes_in_its_own_way(wandering):
    mask = wandering[0]
    assert len(sides(mask, 0.25, "dynamic")) > 10
    assert len(sides(mask, 0.25, "edge")) == 1
    assert sides(mask, 0.25, "edge", sizes=(100,)) == {400}
    assert {256, 512} <= sides(mask, 0.25, "static") <= {128, 256, 512, 1024}
    assert sides(mask, 0.25, sizes=(50, 100, 150)) <= {200, 400, 600}
    assert sides(mask, 0.25, sizes=(75,)) == {300}


def test_static_sizes_are_micrometres_or_else_pixels():
    mask = as_mask(shapes.straight(50), 2)
    assert sides(mask, 0.5, "static") == {128}
    assert sides(mask, 2, "static") == {128}
    assert sides(as_mask(shapes.straight(20)), 1, "static") == {32}
    assert sides(as_mask(shapes.straight(20)), None, "static") == {128}


@every_patcher
def test_a_band_far_thinner_than_the_least_size_is_covered(algorithm):
    layout = place_patches(as_mask(shapes.straight(4)), PatchSettings(algorithm))
    assert min(patch.side_px for patch in layout.patches) >= 32
    assert layout.measures.coverage > 95


@pytest.mark.parametrize("algorithm", ["full-thickness", "dynamic", "edge"])
def test_the_margin_shows_glass_and_stroma(algorithm):
    layout = place_patches(
        as_mask(shapes.straight(40)), PatchSettings(algorithm, margin_percent=50), 1
    )
    middle = layout.facts[len(layout.facts) // 2]
    assert (middle.glass, middle.stroma) == pytest.approx((0.25, 0.25), abs=0.05)


def test_one_small_size_tiles_a_thick_band_and_flags_it():
    layout = place_patches(as_mask(shapes.straight(120, 400)), PatchSettings(sizes=(40,)), 1)
    assert layout.measures.coverage > 97
    assert all("band cut" in facts.flags for facts in layout.facts)


@every_patcher
def test_kept_patches_stay_and_only_the_gap_is_patched(wandering, algorithm):
    mask, chosen = wandering[1], PatchSettings(algorithm)
    whole = place_patches(mask, chosen, 0.25)
    assert place_patches(mask, chosen, 0.25, keep=whole.patches).patches == whole.patches

    keep = whole.patches[:5] + whole.patches[9:]
    mended = place_patches(mask, chosen, 0.25, keep=keep[::-1])
    assert mended.patches[:5] == keep[:5]
    assert mended.patches[5 - len(keep) :] == keep[5:]
    assert mended.measures.coverage > whole.measures.coverage - 2
    assert mended.measures.overlap <= 10


@every_patcher
def test_kept_patches_that_overlap_do_not_stop_the_rest(algorithm):
    keep = [Patch(150, 120, 200), Patch(160, 120, 200)]
    layout = place_patches(as_mask(shapes.straight()), PatchSettings(algorithm), 1, keep=keep)
    assert layout.patches[:2] == tuple(keep)
    assert layout.measures.coverage > 90


@every_patcher
def test_no_patches_and_why(algorithm):
    labels = np.full((300, 300), 2, np.uint8)
    layout = place_patches(as_mask(labels), PatchSettings(algorithm))
    assert (layout.patches, layout.message) == ((), "The mask has no epithelium.")
    labels[50:54, 50:54] = 1
    layout = place_patches(as_mask(labels), PatchSettings(algorithm))
    assert not layout.patches
    assert reasons.SPECK in layout.message


def test_a_slide_that_is_all_epithelium_gets_a_patch():
    layout = place_patches(as_mask(np.ones((300, 300), np.uint8)))
    assert layout.measures.coverage > 99


@every_patcher
def test_specks_get_no_patches(algorithm):
    labels = np.pad(shapes.wave().labels, ((0, 700), (0, 0)))
    clean = place_patches(as_mask(labels), PatchSettings(algorithm), 1)
    for y in range(450, 1100, 14):
        for x in range(100 + y % 9, 1700, 14):
            labels[y : y + 7, x : x + 7] = 1
    specked = place_patches(as_mask(labels), PatchSettings(algorithm), 1)
    assert max(patch.y for patch in specked.patches) < 350
    assert len(specked.patches) == pytest.approx(len(clean.patches), abs=3)


def test_a_tight_bend_keeps_both_the_overlap_limit_and_the_band_whole():
    measures = place_patches(shapes.ring(200, 60).mask, mpp=1).measures
    assert measures.overlap <= 10
    assert measures.full_thickness > 95


def test_too_many_patches_are_refused_with_the_limit():
    mask = as_mask(np.pad(np.ones((900, 900), np.uint8), 20), 8)
    with pytest.raises(SettingError, match="20,000 patches"):
        place_patches(mask, PatchSettings(sizes=(32,)))


def test_too_long_a_band_is_refused_before_any_patch_is_placed():
    labels = np.zeros((600, 2000), np.uint8)
    labels[10:-10:30, 10:-10] = 1
    done = []
    with pytest.raises(SettingError, match="20,000 patches"):
        place_patches(
            as_mask(labels, 64),
            PatchSettings("static", sizes=(32,)),
            progress=lambda fraction, doing: done.append(doing),
        )
    assert PLACING not in done


def test_missed_stretches_say_where_and_why():
    duct = place_patches(as_mask(shapes.branched()), PatchSettings("edge"), 1).missed[0]
    assert duct.reason == reasons.LAYER_LACKING
    assert duct.box.bottom == pytest.approx(578, abs=3)
    lump = place_patches(as_mask(shapes.tangential()), PatchSettings("static", sizes=(48,)), 1)
    assert lump.missed[0].reason == reasons.TOO_THICK
    missed = sum(missed.share for missed in lump.missed)
    assert missed == pytest.approx(100 - lump.measures.coverage, abs=0.5)


@every_patcher
def test_progress_rises_and_can_cancel(algorithm):
    mask, seen = shapes.wave().mask, []
    place_patches(mask, PatchSettings(algorithm), 1, progress=lambda done, _: seen.append(done))
    assert len(seen) > 20
    assert (np.diff([0, *seen, 1]) >= -1e-9).all()

    def cancel(done, doing):
        if done > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        place_patches(mask, PatchSettings(algorithm), 1, progress=cancel)


def test_figures_on_the_studys_masks(real_data):
    masks = []
    for path in sorted((real_data / "layouts").glob("*.png")):
        with pytest.MonkeyPatch.context() as patched:
            patched.setattr(Image, "MAX_IMAGE_PIXELS", None)
            masks.append(as_mask(np.asarray(Image.open(path))[2::4, 2::4], 4))
    for algorithm in ALGORITHMS:
        check_medians(algorithm, [place_patches(m, PatchSettings(algorithm), 0.25) for m in masks])
    assert min(place_patches(mask, mpp=0.25).measures.full_thickness for mask in masks) > 86


def test_a_ceiling_tiles_a_lump_and_leaves_the_thin_band_whole():
    mask = as_mask(shapes.tangential())
    assert max(patch.side_px for patch in place_patches(mask, mpp=1).patches) > 200
    layout = place_patches(mask, PatchSettings(largest_size=100), 1)
    assert max(patch.side_px for patch in layout.patches) <= 100
    assert layout.measures.coverage > 96
    assert not any(f.flags for f, p in zip(layout.facts, layout.patches, strict=True) if p.x < 400)
    with pytest.raises(SettingError, match="largest_size is under least_size"):
        place_patches(mask, PatchSettings(largest_size=10), 1)
