import cv2
import numpy as np
import pytest
import tifffile
from bands import COLOURS, band_labels
from PIL import Image

from napari_patcher.slides.appearance import looks_same
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide


def section(seed=0, colours=COLOURS):
    """Return the same outline with other nuclei for each seed, as in serial sections."""
    pixels = colours[band_labels()]
    dotted = pixels.copy()
    for centre in np.random.default_rng(seed).integers((0, 0), (1200, 320), (2000, 2)).tolist():
        cv2.circle(dotted, centre, 3, (70, 40, 110), cv2.FILLED)
    return cv2.GaussianBlur(np.where(band_labels()[..., None], dotted, pixels), None, 0.8)


def write_pyramid(path, pixels):
    with tifffile.TiffWriter(path) as file:
        for step in (1, 2, 4):
            level = cv2.resize(pixels, None, None, 1 / step, 1 / step, cv2.INTER_AREA)
            file.write(level, tile=(64, 64), compression="jpeg", subfiletype=int(step > 1))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.png", lambda path, pixels: Image.fromarray(pixels).save(path)),
        ("a.jpg", lambda path, pixels: Image.fromarray(pixels).save(path, quality=60)),
        ("a.tif", lambda path, pixels: tifffile.imwrite(path, pixels.astype(np.uint16) * 257)),
        ("a.tif", write_pyramid),
    ],
)
def test_a_slide_saved_again_looks_the_same(tmp_path, name, write):
    write(tmp_path / name, section())
    with open_slide(tmp_path / name) as slide:
        assert looks_same(slide.appearance, ArraySlide(section()).appearance)
        assert slide.appearance.startswith("1200x320:")
        assert len(slide.appearance) < 2000


OTHERS = {
    "serial section": lambda: section(1),
    "other stain": lambda: section(0, COLOURS[:, [1, 0, 2]]),
    "cropped": lambda: section()[:-1],
    "shifted": lambda: np.roll(section(), 4, 1),
    "turned": lambda: section()[::-1, ::-1],
}


@pytest.mark.parametrize("kind", OTHERS)
def test_another_section_or_place_does_not(kind):
    assert not looks_same(ArraySlide(section()).appearance, ArraySlide(OTHERS[kind]()).appearance)


@pytest.mark.parametrize("text", ["", "1200x320", "1200x320:not:packed"])
def test_a_missing_or_damaged_appearance_matches_nothing(text):
    assert not looks_same(text, text)


def test_a_slide_of_one_pixel_has_an_appearance():
    appearance = ArraySlide(COLOURS[None, :1]).appearance
    assert looks_same(appearance, appearance)
