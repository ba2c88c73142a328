import csv
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
from qtpy.QtTest import QTest
from user import LEFT, NO_KEY, SHIFT

from napari_patcher.cli import main
from napari_patcher.patchers.entries import Status
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.workspace import matching


def stains_by_match(folder):
    found = defaultdict(set)
    with (folder / "patches.csv").open(encoding="utf-8-sig") as table:
        for row in csv.DictReader(table):
            assert row["status"] == "approved"
            found[row["match_id"]].add(row["stain"])
    return list(found.values())


def test_one_review_gives_matched_patches_in_three_stains(user, case, answers, tmp_path):
    app = user.app
    user.open(case[0].parent)
    assert user.message == ""
    user.step("Patch")
    gallery = user.step("Review").gallery
    user.click((app.entries[4].patch.x, app.entries[4].patch.y))
    for _ in range(4):
        user.key("A")
    step = user.step("Stains")
    user.press("Match the stains")
    assert [pane.scene.title for pane in user.display.panes.panes] == [
        *("H&E", "Melan-A, aligned", "Sox-10, aligned")
    ]
    assert len(gallery.pictures(app.entries[0])) == 3
    user.wait(lambda: user.widget.worklist.statuses[case[1]].stage == "matched")
    for view in ("Blend", "Checkers"):
        user.press(view)
        user.wait(lambda: not any(pane.loader.busy for pane in user.display.panes.panes))
        assert user.screenshot(user.display.panes).std() > 10

    # Two matches are doubtful, and the user vouches for the first alone.
    melan, doubtful = step.partner, {entry.patch for entry in app.entries[4:6]}
    flagged = [replace(m, flags=("poor fit",) * (m.source in doubtful)) for m in melan.matches]
    app.commit("Doubt", matching.with_partner(app.state, replace(melan, matches=tuple(flagged))))
    app.select([])
    user.key("S")
    user.key("A")
    assert step.partner.by_source[app.entries[4].patch].status is Status.APPROVED
    app.select([app.entries[7].number])
    user.key("R")
    user.step("Review")
    user.key("Down", SHIFT)
    user.key("A")
    user.wait(lambda: app.entries[7].patch in step.partner.by_source)

    app.close_slide()
    user.open(case[0])
    user.wait(lambda: len(user.widget.partners.paths) == 2)
    export, answers.path = user.step("Export"), tmp_path
    user.press("Export this slide")
    three, two = {"H&E", "Melan-A", "Sox-10"}, {"H&E", "Sox-10"}
    assert stains_by_match(export.folder) == [three, two, three, two]
    assert (
        main(["run", str(case[0].parent), "--out", str(tmp_path / "shell"), "--workers", "1"]) == 0
    )
    assert stains_by_match(tmp_path / "shell") == [three, two, three, two]

    user.open(case[1])
    assert app.mask.origin.describe() == "Carried over from case_1_match_1_h&e"
    user.step("Patch")
    user.press("Place patches")
    answers.yes = False
    user.step("Review")
    assert "in place of those matches" in answers.asked[-1]
    assert user.widget.step.name == "Patch"


def test_a_slide_is_matched_by_hand_and_mended_with_point_pairs(user, case, answers, tmp_path):
    user.open(shutil.copy(case[0], tmp_path / "first.tif"))
    user.step("Patch")
    step, answers.path = user.step("Stains"), shutil.copy(case[2], tmp_path / "second.tif")
    user.pick("By hand", "Match another slide")
    user.press("Mend the fit")
    ours, theirs = (draw_sample(stain, mpp=1.5).landmarks for stain in ("H&E", "Sox-10"))
    for row in (0, len(ours) // 3, -1):
        for pane, points in zip(user.display.panes.panes, (ours, theirs), strict=True):
            QTest.mouseClick(pane, LEFT, NO_KEY, pane.viewport.to_screen(*points[row]).toPoint())
    user.press("Align")
    alignment = matching.alignment_of(step.partner.aligned)
    assert len(alignment.hints) == 3
    assert np.median(np.linalg.norm(alignment.to_moving(ours) - theirs, axis=1)) < 8
