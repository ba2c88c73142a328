import numpy as np
import pytest
from sections import COLOURS, skin, whole_piece

from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.masks.stroma import complete_stroma
from napari_patcher.slides.memory import ArraySlide

KERATIN = (215, 130, 175)


@pytest.mark.parametrize("thickness", [3, 12, 30])
def test_completed_stroma_leaves_out_what_lies_on_the_surface(thickness):
    truth, picture = skin()
    # Solid keratin, which even meets the stroma at one end, and a flake further off.
    picture[80 - thickness : 80, 40:550] = picture[80:200, 40:50] = KERATIN
    picture[15:35, 200:260] = KERATIN
    labels = complete_stroma(ArraySlide(picture, 2.5), whole_piece(truth))
    assert np.array_equal(labels == EPITHELIUM, truth == EPITHELIUM)
    assert not labels[:80, 90:].any()
    assert (labels[110:345, 55:545] == STROMA).all()


def test_completed_stroma_may_be_thinner_than_the_band():
    truth, _ = skin()
    truth[126:] = GLASS
    labels = complete_stroma(ArraySlide(COLOURS[truth], 2.5), whole_piece(truth))
    assert (labels[110:124, 55:545] == STROMA).all()


@pytest.mark.parametrize("top", [20, 360], ids=["above the surface", "below the base"])
@pytest.mark.parametrize(("length", "depth"), [(120, 32), (50, 16)])
def test_a_small_piece_beside_a_large_one_keeps_its_stroma(top, length, depth):
    truth = np.zeros((430, 900), np.uint8)
    truth[100:330, 50:850] = STROMA
    truth[100:130, 50:850] = EPITHELIUM
    band, stroma = (
        np.s_[top : top + 12, 100 : 100 + length],
        np.s_[top + 12 : top + 12 + depth, 100 : 100 + length],
    )
    truth[band], truth[stroma] = EPITHELIUM, STROMA
    picture = COLOURS[truth]
    picture[top - 4 : top, 100 : 100 + length] = picture[30:50, 500:560] = KERATIN
    labels = complete_stroma(ArraySlide(picture, 2.5), whole_piece(truth))
    assert (labels[stroma] == STROMA).mean() > 0.9
    assert (labels[truth == GLASS] == GLASS).mean() > 0.99
    assert not labels[top - 4 : top, 105 : 95 + length].any()
    assert not labels[30:50, 500:560].any()
