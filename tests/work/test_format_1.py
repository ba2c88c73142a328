"""Work that was saved in format 1 opens whole. The folder beside this file must never change."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from napari_patcher import mask_for, open_slide
from napari_patcher.geometry import Patch
from napari_patcher.patchers.entries import Status
from napari_patcher.work.format.records import VERSION
from napari_patcher.work.store import Store
from napari_patcher.workspace import matching
from napari_patcher.workspace.inputs import Inputs
from napari_patcher.workspace.learning import relearn, segmenter_for
from napari_patcher.workspace.preferences import Preferences
from napari_patcher.workspace.workspace import Workspace

FOLDER = Path(__file__).with_name("format_1")


@pytest.fixture
def store(home):
    shutil.copytree(FOLDER / "home", home, dirs_exist_ok=True)
    with open_slide(FOLDER / "case_1_he.jpg") as slide:
        yield Store(slide)


def test_the_scale_and_the_masks(store):
    pieces = store.load().mask.pieces
    assert store.slide.mpp == 5
    assert [np.bincount(piece.labels.ravel()).tolist() for piece in pieces] == [
        [36066, 5421, 18849],
        [22883, 3664, 9365],
    ]
    assert [np.count_nonzero(piece.strokes) for piece in pieces] == [28, 0]
    (earlier,) = store.index().earlier_masks
    assert not store.load_mask(earlier).pieces[0].strokes.any()


def test_the_patches_and_decisions(store):
    state = store.load()
    assert [len(result.entries) for result in state.results] == [33, 30]
    assert state.chosen.settings.sizes == (120,)
    assert [entry.number for entry in state.chosen.approved] == [1, 2, 3]
    _, second, _, fourth, fifth, *_ = state.chosen.entries
    assert second.patch == Patch(68.95, 91.82, 24, 25.12)
    assert (second.label, second.note) == ("benign", "a fold")
    assert (fourth.status, fifth.by_hand) == (Status.REJECTED, True)


def test_the_other_stain(store):
    (partner,) = store.load().partners
    assert [match.holds for match in partner.matches[:3]] == [True, True, False]
    moved = matching.alignment_of(partner.aligned).to_moving((250, 85))
    assert moved == pytest.approx([240.06, 90.07], abs=0.05)
    with open_slide(FOLDER / "case_1_melan.jpg") as other:
        theirs = Store(other).load()
        assert theirs.mask.origin.kind == "carried"
        assert mask_for(other).same_as(theirs.mask)
        assert Store(other).leader_name(theirs.leader) == "case_1_he"


def test_its_alignment_still_places_the_matches_that_were_saved(store):
    state = store.load()
    (partner,) = state.partners
    sources = [match.source for match in partner.matches]
    with Workspace(FOLDER / "case_1_melan.jpg") as other:
        again = matching.brought_up_to_date(
            replace(partner, matches=()), store.slide, state.mask, sources, other
        )
    assert again.aligned is partner.aligned
    assert [(m.patch, m.flags) for m in again.matches] == [
        (m.patch, m.flags) for m in partner.matches
    ]


def test_the_preferences(store):
    assert Preferences.load().classes == ("benign", "malignant")


def test_a_lesson_is_rebuilt_from_the_saved_strokes_and_left_alone(store, slide, home):
    (lesson,) = home.glob("lessons/*/*.json")
    content, slide.name = lesson.read_bytes(), "case_2_he"
    (taught,) = relearn(slide, Inputs(), [store.slide.path])
    taught.save()
    assert segmenter_for(slide, Inputs()).adaptation is not None
    assert list(relearn(slide, Inputs(), [store.slide.path])) == []
    assert lesson.read_bytes() == content


def test_the_saved_mask_stands_against_the_new_model(store):
    assert mask_for(store.slide).same_as(store.load().mask)


def test_it_is_the_same_after_being_saved_in_the_present_format(store):
    before = store.load()
    Store(store.slide).save(before, "Saved again")
    after = Store(store.slide).load()
    assert json.loads((store.folder / "work.json").read_bytes())["version"] == VERSION
    assert after.mask.same_as(before.mask)
    assert after.mask.origin.corrected
    assert list(map(vars, after.results)) == list(map(vars, before.results))
    assert after.partners[0].matches == before.partners[0].matches
    assert len(store.index().earlier_masks) == 1
