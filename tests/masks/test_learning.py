import json

import cv2
import numpy as np
import pytest

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid, sample_nearest
from napari_patcher.masks.learning import Learner, Lesson
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, STROMA
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.progress import Cancelled
from napari_patcher.slides.memory import ArraySlide

NEST, BLOOD = 3, 4
COLOURS = [(240, 238, 240), (140, 95, 165), (228, 165, 195), (95, 90, 150), (200, 70, 80)]
NESTS = [(120, 125), (300, 125), (640, 125)]
BLEED = (800, 125)


class Case:
    """Two pieces, whose mask wrongly has three like nests and one bleed as epithelium."""

    def __init__(self, seed=0):
        kinds = np.zeros((330, 960), np.uint8)
        for left in 40, 540:
            kinds[100:280, left : left + 380] = STROMA
            for centre in NESTS:
                cv2.circle(kinds, centre, 32, NEST, -1)
            cv2.circle(kinds, BLEED, 32, BLOOD, -1)
            kinds[60:100, left : left + 380] = EPITHELIUM
        noise = np.random.default_rng(seed).normal(0, 6, (*kinds.shape, 1)) * (kinds > 0)[..., None]
        self.kinds = kinds
        self.slide = ArraySlide((np.array(COLOURS)[kinds] + noise).clip(0, 255).astype("u1"), 2.5)
        self.before = np.where(kinds > STROMA, EPITHELIUM, kinds).astype(np.uint8)
        self.mask = mask_from_labels(self.before, self.slide.box, 2.5)
        self.learner = Learner(self.slide)

    def paint(self, window, value):
        strokes = np.zeros_like(self.kinds)
        strokes[window] = value
        for piece in self.mask.pieces:
            piece.strokes |= sample_nearest(strokes, self.mask.box, piece.grid) * piece.territory

    def learn(self, lesson=None):
        learnt, mask = self.learner.learn(self.mask, lesson), self.mask.copy()
        for piece in mask.pieces:
            piece.labels = learnt[piece.number]
        return mask.render(Grid.over(mask.box, 1))

    def share(self, labels, kind, label):
        return (labels[self.kinds == kind] == label).mean()


@pytest.fixture
def case():
    return Case()


@pytest.mark.parametrize("width", [1, 5])
def test_one_stroke_mends_all_that_looks_the_same_and_nothing_else(case, width):
    case.paint(np.s_[110:150, 120 : 120 + width], STROMA)
    labels = case.learn()
    assert case.share(labels, NEST, STROMA) > 0.9
    assert case.share(labels, BLOOD, EPITHELIUM) > 0.9
    assert case.share(labels, EPITHELIUM, EPITHELIUM) > 0.98
    assert case.share(labels, STROMA, STROMA) == 1
    assert case.share(labels, GLASS, GLASS) == 1


def test_a_stroke_of_glass_removes_a_blot(case):
    case.paint(np.s_[110:150, 798:802], PAINTED_GLASS)
    labels = case.learn()
    assert case.share(labels, BLOOD, GLASS) > 0.85
    assert case.share(labels, NEST, EPITHELIUM) > 0.99


def test_a_missing_band_is_found_from_one_stroke(case):
    for piece in case.mask.pieces:
        piece.labels[piece.labels == EPITHELIUM] = STROMA
    case.paint(np.s_[62:98, 200:204], EPITHELIUM)
    labels = case.learn()
    assert case.share(labels, EPITHELIUM, EPITHELIUM) > 0.85
    assert case.share(labels, STROMA, STROMA) > 0.99


def textured(kinds):
    """A slide whose tissue varies from place to place, as glands do."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 130, kinds.shape), (0, 0), 3)
    picture = np.array(COLOURS)[kinds] + (noise * (kinds > 0))[..., None]
    return ArraySlide(picture.clip(0, 255).astype("u1"), 2.5)


def after_a_stroke(kinds, labels, window):
    slide = textured(kinds)
    mask = mask_from_labels(labels, slide.box, 2.5)
    (piece,) = mask.pieces
    strokes = np.zeros_like(kinds)
    strokes[window] = STROMA
    piece.strokes = sample_nearest(strokes, mask.box, piece.grid)
    return mask.with_labels(Learner(slide).learn(mask)).render(Grid.over(mask.box, 1))


def test_a_stroke_across_a_gland_removes_it_though_it_has_the_bands_colour():
    kinds = np.zeros((500, 700), np.uint8)
    kinds[50:450, 50:650] = STROMA
    kinds[50:70, 50:650] = kinds[150:400, 120:580] = EPITHELIUM
    labels = after_a_stroke(kinds, kinds, np.s_[170:380, 348:352])
    assert (labels[150:400, 120:580] == STROMA).mean() > 0.98
    assert (labels[50:70, 50:650] == EPITHELIUM).mean() > 0.95


def test_a_stroke_that_shifts_the_base_stays_near_its_place():
    kinds = np.zeros((300, 900), np.uint8)
    kinds[50:250, 50:850] = STROMA
    kinds[50:110, 50:850] = EPITHELIUM
    labels = after_a_stroke(kinds, kinds, np.s_[102:105, 100:160])
    assert (labels[105:110, 105:155] == STROMA).all()
    assert (labels[50:110, 250:850] == EPITHELIUM).mean() > 0.95


def test_a_large_fill_does_not_drown_a_small_stroke(case):
    case.paint(np.s_[170:280, 40:420], STROMA)
    case.paint(np.s_[110:150, 798:802], STROMA)
    labels = case.learn()
    assert case.share(labels, BLOOD, STROMA) > 0.9
    assert case.share(labels, EPITHELIUM, EPITHELIUM) > 0.98


def test_paint_is_kept_against_all_evidence_and_the_mask_is_untouched(case):
    case.paint(np.s_[70:73, 200:203], PAINTED_GLASS)
    case.paint(np.s_[20:30, 100:140], EPITHELIUM)
    before = case.mask.copy()
    labels = case.learn()
    assert (labels[70:73, 200:203] == GLASS).all()
    assert case.share(labels, EPITHELIUM, EPITHELIUM) > 0.9
    for piece, old in zip(case.mask.pieces, before.pieces, strict=True):
        assert np.array_equal(piece.labels, old.labels)
        assert np.array_equal(piece.strokes, old.strokes)


def test_without_strokes_nothing_changes(case):
    assert np.array_equal(case.learn(), case.before)
    assert not case.learner.lesson(case.mask)


def test_only_the_included_and_chosen_pieces_are_answered(case):
    case.paint(np.s_[110:150, 118:122], STROMA)
    both = case.learner.learn(case.mask)
    (second,) = case.learner.learn(case.mask, only=[2]).values()
    assert np.array_equal(second, both[2])
    case.mask.pieces[1].included = False
    assert list(case.learner.learn(case.mask)) == [1]


def test_the_slide_is_read_once(case, monkeypatch):
    case.learner.prepare(case.mask)
    monkeypatch.setattr(case.slide, "read_grid", None)
    case.paint(np.s_[110:150, 118:122], STROMA)
    assert case.share(case.learn(), NEST, STROMA) > 0.9


def test_learning_can_be_cancelled(case):
    def cancel(fraction, _):
        if fraction > 0.5:
            raise Cancelled

    case.paint(np.s_[110:150, 118:122], STROMA)
    with pytest.raises(Cancelled):
        case.learner.learn(case.mask, progress=cancel)


def test_a_saved_lesson_mends_another_slide(case):
    case.paint(np.s_[110:150, 118:122], STROMA)
    lesson = case.learner.lesson(case.mask)
    loaded = Lesson.from_bytes(lesson.to_bytes())
    assert np.array_equal(loaded.features, lesson.features)
    other = Case(seed=1)
    labels = other.learn(loaded)
    assert other.share(labels, NEST, STROMA) > 0.85
    assert other.share(labels, EPITHELIUM, EPITHELIUM) > 0.98


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "another version"),
        ({"format": "other"}, "not a lesson"),
        ({"labels": [7]}, "damaged"),
        ({"labels": 1}, "damaged"),
        ({"features": [[1, 2]]}, "damaged"),
        ({"features": [[None] * 26]}, "damaged"),
    ],
)
def test_a_bad_lesson_is_refused(change, message):
    good = json.loads(Lesson(np.ones((1, 26), np.float32), np.ones(1, np.uint8)).to_bytes())
    assert len(Lesson.from_bytes(json.dumps(good).encode())) == 1
    with pytest.raises(PatcherError, match=message):
        Lesson.from_bytes(json.dumps(good | change).encode())


@pytest.mark.parametrize("data", [b"", b"[]", b"\x80\x04\x95", b"[" * 100_000], ids=len)
def test_other_files_are_not_lessons(data):
    with pytest.raises(PatcherError, match="not a lesson"):
        Lesson.from_bytes(data)


def test_doubt_leads_to_a_mistake_until_it_is_painted(case):
    piece = case.mask.pieces[0]
    mistake = piece.grid.window(Box(190, 60, 240, 100))
    piece.labels[mistake] = STROMA
    doubt = case.learner.doubt(piece)
    assert doubt[mistake].mean() > 150
    assert doubt.mean() < 15
    assert case.learner.unsure_places(case.mask)[0].centre == pytest.approx((215, 80), abs=20)
    piece.strokes[mistake] = STROMA
    assert not case.learner.doubt(piece)[mistake].any()


@pytest.mark.parametrize("rows", [slice(44, 54), slice(44, 80)])
def test_a_stroke_on_the_glass_or_over_the_edge_spreads_over_no_glass(rows):
    case = Case()
    case.paint(np.s_[rows, 200:260], EPITHELIUM)
    glass = cv2.erode((case.kinds == GLASS).view(np.uint8), np.ones((5, 5))).view(bool)
    glass[rows, 200:260] = False
    assert not case.learn()[glass].any()
