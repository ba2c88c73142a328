from dataclasses import replace

import pytest
from bands import band_labels

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Patch
from napari_patcher.masks.model import EPITHELIUM
from napari_patcher.masks.painting import brush_area, painted
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.masks.region_tools import smoothed
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.place import place_patches
from napari_patcher.patchers.result import Facts, Layout
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.work import outdating, review
from napari_patcher.work.state import State


def approve_all(state):
    return review.decide(state, [entry.number for entry in state.chosen.entries], Status.APPROVED)


def run(state, settings, **options):
    return review.add_result(state, place_patches(state.mask, settings, 1.0), settings, **options)


def thickened(state):
    mask = painted(state.mask, *brush_area((250, 160), (300, 160), 30), EPITHELIUM)
    return outdating.follow_mask(state, mask)


def test_a_changed_square_is_no_longer_approved_but_keeps_its_class_and_note(patched):
    state = review.annotate(review.classify(approve_all(patched), [2], "benign"), [2], "look")
    moved = review.reshape(state, [2], lambda patch: patch.turned(180)).chosen.entries[1]
    assert (moved.status, moved.label, moved.note) == (Status.UNREVIEWED, "benign", "look")
    assert review.reshape(state, [2], lambda patch: patch) is state


@pytest.mark.parametrize("change", [lambda p: replace(p, x=-50), lambda p: p.resized(0.01)])
def test_a_patch_off_the_slide_or_too_small_is_refused(patched, change):
    with pytest.raises(PatcherError):
        review.reshape(patched, [1], change)


def test_an_added_patch_gets_a_new_number_and_stands_by_its_neighbour(patched):
    third = patched.chosen.entries[2].patch
    state, number = review.add_patch(patched, Patch(third.x + 1, third.y, 64))
    assert number == len(patched.chosen.entries) + 1
    assert state.chosen.entries[3].number == number
    assert state.chosen.entries[3].facts.epithelium == pytest.approx(40 / 64, abs=0.05)


def test_running_again_replaces_a_result_only_if_it_has_no_decisions(patched):
    other = PatchSettings(sizes=(90,))
    assert [r.settings for r in run(patched, other)[0].results] == [other]
    assert len(run(patched, other, keep_others=True)[0].results) == 2
    approved = approve_all(patched)
    state, _ = run(approved, other)
    assert state.chosen is approved.chosen
    assert [state.title(r) for r in state.results] == ["Full thickness 1", "Full thickness 2"]
    assert run(approved, PatchSettings())[0] is approved


def test_only_patches_under_an_edit_go_out_of_date(patched):
    entries = thickened(patched).chosen.entries
    assert {entry.outdated for entry in entries if 240 < entry.patch.x < 310} == {True}
    assert {entry.outdated for entry in entries if not 170 < entry.patch.x < 380} == {False}


def test_updating_keeps_decisions_elsewhere_and_approves_nothing_new(patched):
    before = thickened(approve_all(patched))
    layout = outdating.place_again(before.chosen, before.mask, 1.0)
    after = outdating.renewed(before.chosen, layout)
    kept = {e.number: e.patch for e in before.chosen.entries if not e.outdated}
    old_squares = {entry.patch for entry in before.chosen.entries}
    assert kept.items() <= {e.number: e.patch for e in after.approved}.items()
    new = [entry for entry in after.entries if entry.patch not in old_squares]
    assert {entry.status for entry in new} == {Status.UNREVIEWED}
    assert min(entry.number for entry in new) > len(before.chosen.entries)
    assert not after.outdated
    assert after.measures.coverage > 95


def test_a_new_scale_leaves_fixed_sizes_the_same_in_pixels(patched):
    state, _ = run(patched, PatchSettings(sizes=(90,)))
    assert review.set_scale(state, None, 0.5).chosen.settings.sizes == (45,)


def test_smoothing_a_ragged_base_outdates_no_patch():
    labels = band_labels()
    labels[140:143, ::5][labels[140:143, ::5] > 0] = EPITHELIUM
    state, _ = run(State(mask_from_labels(labels, Box(0, 0, 1200, 320), 1.0)), PatchSettings())
    smooth = state.mask.with_labels({p.number: smoothed(p) for p in state.mask.pieces})
    result = outdating.follow_mask(state, smooth).chosen
    assert result.outdated
    assert not any(entry.outdated for entry in result.entries)


def test_small_edits_add_up_and_a_restored_mask_unmarks(patched):
    state, marked = patched, []
    for y in range(140, 150):
        mask = painted(state.mask, *brush_area((200, y), (360, y), 1), EPITHELIUM)
        state = outdating.follow_mask(state, mask)
        marked.append(sum(entry.outdated for entry in state.chosen.entries))
    assert marked[0] == 0 < marked[-1]
    assert not any(e.outdated for e in outdating.rechecked(state.chosen, patched.mask).entries)


def test_a_redone_patch_keeps_class_and_note_only_if_it_is_nearly_the_same_square(patched):
    state = review.annotate(review.classify(approve_all(patched), [2, 3], "benign"), [2], "look")
    old = [replace(entry, outdated=True) for entry in state.chosen.entries[1:3]]
    squares = replace(old[0].patch, x=old[0].patch.x + 3), old[1].patch.resized(2)
    layout = Layout(squares, (Facts(), Facts()))
    near, far = outdating.renewed(replace(state.chosen, entries=tuple(old)), layout).entries
    assert (near.status, near.label, near.note) == (Status.UNREVIEWED, "benign", "look")
    assert far.label == ""
