import cv2
import numpy as np
import pytest

from napari_patcher.errors import SettingError
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.sample import files
from napari_patcher.sample.drawing import STAINS, draw_sample
from napari_patcher.slides.opening import open_slide


def at(image, points):
    return image[points[:, 1].astype(int), points[:, 0].astype(int)]


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def test_a_seed_fixes_the_tissue():
    first, again, other = (draw_sample(seed=seed, mpp=4) for seed in (1, 1, 2))
    assert np.array_equal(first.pixels, again.pixels)
    assert dice(first.labels == EPITHELIUM, other.labels == EPITHELIUM) < 0.7


def test_the_tissue_is_the_same_at_any_scale():
    fine, coarse = draw_sample(mpp=1), draw_sample(mpp=2)
    assert fine.pixels.shape == (1500, 2500, 3)
    assert dice(fine.labels[::2, ::2] == EPITHELIUM, coarse.labels == EPITHELIUM) > 0.97
    assert fine.landmarks == pytest.approx(2 * coarse.landmarks)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("stain", STAINS)
def test_two_whole_pieces_lie_where_the_labels_say(stain, seed):
    sample = draw_sample(stain, seed=seed, mpp=4)
    tissue = sample.labels != GLASS
    assert cv2.connectedComponents(tissue.view(np.uint8))[0] == 3
    assert tissue.sum() == tissue[1:-1, 1:-1].sum()
    green = [
        sample.pixels[sample.labels == label, 1].mean() for label in (EPITHELIUM, STROMA, GLASS)
    ]
    assert green[0] + 15 < green[1] < green[2] - 15


def test_landmarks_are_the_same_places_in_sections_that_have_moved():
    first, *others = (draw_sample(stain, mpp=2) for stain in STAINS)
    for other in others:
        assert np.median(np.hypot(*(other.landmarks - first.landmarks).T)) > 10
    for sample in (first, *others):
        found = at(sample.labels, sample.landmarks).reshape(-1, 4)
        assert (found[:, :2] == STROMA).all()
        assert (found[:, 3] == EPITHELIUM).all()


def test_atypical_cells_climb_with_the_grade():
    def climb(grade):
        sample = draw_sample("Melan-A", mpp=2, grade=grade)
        up, down = (
            cv2.distanceTransform((sample.labels != label).view(np.uint8), cv2.DIST_L2, 5)
            for label in (STROMA, GLASS)
        )
        red = sample.pixels[..., 0].astype(int) - sample.pixels[..., 1] > 60
        return np.quantile(up[red] / (up + down)[red], 0.95)

    assert climb(0.1) < 0.4 < climb(0.6) < 0.7 < climb(1)


@pytest.mark.parametrize("wrong", [{"stain": "PAS"}, {"mpp": 0}, {"grade": 2}])
def test_wrong_settings_are_named(wrong):
    with pytest.raises(SettingError, match="sample's"):
        draw_sample(**wrong)


def test_written_slides_open_with_their_scale(tmp_path):
    paths = files.write_sample(tmp_path / "病理", mpp=2, case=7, stains=["Sox-10", "H&E"])
    assert [path.name for path in paths] == ["case_7_match_1_h&e.tif", "case_7_match_1_sox10.tif"]
    with open_slide(paths[0]) as slide:
        assert slide.mpp == pytest.approx(2)
        pixels = slide.read(0, 0, 0, slide.width, slide.height)
    assert cv2.absdiff(pixels, draw_sample(mpp=2).pixels).mean() < 3


def test_the_demo_draws_only_what_is_missing(home, monkeypatch):
    drawn = []

    def draw_small(stain, **_):
        drawn.append(stain)
        return draw_sample(stain, mpp=10)

    monkeypatch.setattr(files, "draw_sample", draw_small)
    paths = files.demo_slides()
    paths[1].unlink()
    assert files.demo_slides() == paths
    assert drawn == [*STAINS, "Melan-A"]
    assert all(path.is_relative_to(home) and path.exists() for path in paths)
