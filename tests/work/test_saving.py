import errno
import json
import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from bands import write_band
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_patcher.errors import FileError
from napari_patcher.geometry import Grid
from napari_patcher.masks.model import EPITHELIUM, Piece
from napari_patcher.masks.painting import brush_area, painted
from napari_patcher.patchers.entries import Status
from napari_patcher.slides.opening import open_slide
from napari_patcher.work import review
from napari_patcher.work.format import conversion, records
from napari_patcher.work.store import RECENT_MASKS, DamagedWork, Store
from napari_patcher.workspace.editor import Editor
from napari_patcher.workspace.workspace import Workspace


def paint(work, x=200):
    work.set_mask("Brush", painted(work.state.mask, *brush_area((x, 150), (x, 170), 9), EPITHELIUM))


def contents(state):
    pieces = [
        (
            p.number,
            p.grid,
            p.included,
            p.labels.tobytes(),
            p.strokes.tobytes(),
            p.territory.tobytes(),
        )
        for p in state.mask.pieces
    ]
    return (
        pieces,
        state.mask.origin,
        [vars(result) for result in state.results],
        state.chosen_key,
        state.mpp,
    )


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@given(arrays(np.uint8, st.tuples(st.just(3), st.integers(1, 9), st.integers(1, 9))))
def test_a_piece_survives_encoding(planes):
    grid = Grid(8, 12, planes.shape[2], planes.shape[1], 4)
    piece = Piece(3, grid, planes[0] > 99, planes[1] % 3, planes[2] % 4, included=False)
    saved = records.SavedPiece(
        number=3, x=8, y=12, included=False, confidence=0.5, checked=True, part="0" * 24 + ".png"
    )
    back = conversion.decode_piece(conversion.encode_piece(piece), saved, 4)
    assert (back.number, back.grid, back.included, back.checked) == (3, grid, False, True)
    for name in ("territory", "labels", "strokes"):
        assert np.array_equal(getattr(back, name), getattr(piece, name))


@given(st.text(), st.sampled_from(Status), st.floats(-180, 180))
def test_decisions_survive_encoding(patched, text, status, degrees):
    state = review.reshape(patched, [1], lambda patch: patch.turned(degrees))
    result = review.decide(review.annotate(state, [1], text), [1], status).chosen
    assert vars(conversion.decode_result(conversion.encode_result(result))) == vars(result)


def test_work_is_saved_without_being_asked(work, slide):
    paint(work)
    work.commit("Approve", review.decide(work.state, [1, 3], Status.APPROVED))
    give_up = time.monotonic() + 60
    while not Store(slide).load().review_has_begun and time.monotonic() < give_up:
        time.sleep(0.02)
    assert contents(Store(slide).load()) == contents(work.state)


def test_undo_and_redo_walk_through_masks_and_decisions(work):
    seen = [contents(work.state)]
    for step in (
        lambda: paint(work),
        lambda: work.commit("Reject", review.decide(work.state, [2], Status.REJECTED)),
        lambda: paint(work, 640),
    ):
        step()
        seen.append(contents(work.state))
    for expected in reversed(seen[:-1]):
        work.undo()
        assert contents(work.state) == expected
    assert work.history.undoable is None
    for expected in seen[1:]:
        work.redo()
        assert contents(work.state) == expected


def test_earlier_masks_can_be_restored_and_old_ones_are_thinned(work, patched):
    work.save()
    for x in range(60, 60 + 10 * (RECENT_MASKS + 10), 10):
        paint(work, x)
        work.save()
    index = work.store.index()
    assert RECENT_MASKS < len(index.earlier_masks) <= RECENT_MASKS + 3
    assert work.store.load_mask(index.earlier_masks[0]).same_as(patched.mask)
    assert {path.name for path in (work.store.folder / "parts").iterdir()} == index.parts


def test_work_follows_a_moved_slide_and_not_its_old_name(work, slide, tmp_path):
    work.commit("Approve", review.decide(work.state, [1], Status.APPROVED))
    work.save()
    moved = shutil.copy(slide.path, tmp_path / "København 病理.png")
    (tmp_path / "other").mkdir()
    with open_slide(moved) as same, open_slide(write_band(tmp_path / "other/band.png", 1)) as other:
        assert len(Store(same).load().chosen.approved) == 1
        assert Store(other).load().mask is None


def test_a_second_window_is_refused_until_the_first_closes(work, slide):
    with pytest.raises(FileError, match="another window"):
        Editor(Workspace(slide))
    work.close()
    second = Editor(Workspace(slide))
    assert contents(second.state) == contents(work.state)
    second.close()


@pytest.mark.parametrize("pattern", ["work.json", "parts/*.png", "parts/*.json"])
def test_damaged_work_is_named_and_left_alone(work, slide, pattern):
    work.close()
    path = next(work.store.folder.glob(pattern))
    path.write_bytes(path.read_bytes()[:-20])
    before = files(work.store.folder)
    with pytest.raises(DamagedWork, match="band is damaged") as raised:
        Editor(Workspace(slide))
    assert raised.value.path == path
    assert files(work.store.folder) == before
    assert list(files(Store(slide).set_aside()).values()) != []


@pytest.mark.parametrize("lost", [["work.json"], ["work.json", "work.json.copy"]])
def test_work_without_its_index_is_damaged_and_can_be_recovered(work, slide, lost):
    work.commit("Approve", review.decide(work.state, [1, 3], Status.APPROVED))
    work.close()
    for name in lost:
        (work.store.folder / name).unlink()
    before = files(work.store.folder)
    with pytest.raises(DamagedWork):
        Editor(Workspace(slide))
    recovered = Store(slide).recover()
    assert [entry.number for entry in recovered.chosen.approved] == [1, 3]
    assert (recovered.mask is not None) == (len(lost) == 1)
    assert files(work.store.folder) == before


def test_one_damaged_part_costs_only_what_it_held(work, slide):
    paint(work)
    work.commit("Scale", replace(work.state, mpp=0.8))
    work.close()
    (work.store.folder / "parts" / work.store.index().results[1].part).write_bytes(b"")
    recovered = Store(slide).recover()
    assert (recovered.mask.same_as(work.state.mask), recovered.mpp) == (True, 0.8)
    assert (recovered.results, recovered.chosen_key) == ((), None)


def test_work_from_a_newer_version_is_left_alone(work, slide):
    work.close()
    path = work.store.folder / "work.json"
    path.write_text(json.dumps({"format": "napari-patcher work", "version": 99}))
    with pytest.raises(FileError, match="newer napari-patcher"):
        Editor(Workspace(slide))
    assert json.loads(path.read_text())["version"] == 99


def test_a_full_disk_keeps_the_last_good_state_and_the_work_open(work, slide, monkeypatch):
    work.save()
    good = contents(work.state)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        paint(work)
        with pytest.raises(FileError, match="No space left"):
            work.close()
        assert contents(Store(slide).load()) == good
    work.close()
    assert contents(Store(slide).load()) == contents(work.state) != good


def test_without_the_window_saved_work_is_used_and_not_changed(work, slide):
    work.commit("Scale", replace(work.state, mpp=0.8))
    paint(work)
    work.save()
    with Workspace(slide.path) as again:
        assert again.slide.mpp == 0.8
        fresh = again.selection()
        assert not fresh.reviewed
        assert fresh.mask.same_as(work.state.mask)
        work.commit("Approve", review.decide(work.state, [2, 5], Status.APPROVED))
        work.close()
        before = files(work.store.folder)
        assert [entry.number for entry in Workspace(again.slide).patches()] == [2, 5]
        assert files(work.store.folder) == before
