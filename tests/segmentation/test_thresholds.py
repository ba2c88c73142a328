from dataclasses import replace

import numpy as np
import pytest

from napari_patcher.errors import SettingError
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.segmentation.thresholds import Thresholds, apply_thresholds, suggest_thresholds

COLOURS = np.array([[240, 238, 240], [140, 95, 165], [228, 165, 195]], np.uint8)
LABELS = np.repeat([GLASS, EPITHELIUM, STROMA], 100)[None].repeat(50, 0)


def test_without_smoothing_each_colour_gets_its_label():
    thresholds = replace(suggest_thresholds(COLOURS[LABELS]), smoothing=0)
    assert np.array_equal(apply_thresholds(COLOURS[LABELS], thresholds), LABELS)


def test_the_sliders_ends():
    picture = COLOURS[LABELS]
    assert not apply_thresholds(picture, Thresholds(tissue=100)).any()
    assert (apply_thresholds(picture, Thresholds(0, 0, 100)) == EPITHELIUM).all()
    assert (apply_thresholds(picture, Thresholds(0, 100, 100)) == STROMA).all()


def test_the_suggestion_finds_most_of_the_band():
    sample = draw_sample(mpp=3)
    labels = apply_thresholds(sample.pixels, suggest_thresholds(sample.pixels))
    assert (labels == sample.labels)[sample.labels > 0].mean() > 0.9


def test_glass_stays_glass():
    picture = np.full((40, 40, 3), 225, np.uint8)
    assert not apply_thresholds(picture, suggest_thresholds(picture)).any()


@pytest.mark.parametrize("value", [-1, 101, float("nan")])
def test_a_setting_out_of_range_is_named(value):
    with pytest.raises(SettingError, match="smoothing"):
        Thresholds(smoothing=value)
