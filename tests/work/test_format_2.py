"""Work that was saved in format 2 opens whole. The folder beside this file must never change."""

from pathlib import Path

import numpy as np

from napari_patcher import Patch, Workspace
from napari_patcher.masks.model import Origin
from napari_patcher.slides.appearance import looks_same

SLIDE = Path(__file__).with_name("format_1") / "case_1_he.jpg"
WORK = Path(__file__).with_name("format_2") / "home"


def test_the_mask_with_its_origin_confidence_and_checks():
    mask = Workspace(SLIDE, work=WORK).mask()
    assert mask.origin == Origin("automatic", "", (), "0123456789abcdef", "0.2.0", "", True)
    assert [(p.confidence, p.checked) for p in mask.pieces] == [(0.95, True), (0.5, False)]
    assert np.bincount(mask.pieces[0].labels.ravel()).tolist() == [36066, 5421, 18849]


def test_the_scale_the_appearance_the_patches_and_their_matches():
    workspace = Workspace(SLIDE, work=WORK)
    assert workspace.slide.mpp == 5
    assert looks_same(workspace.store.index().appearance, workspace.slide.appearance)
    _, second, third = workspace.approved
    assert second.patch == Patch(68.95, 91.82, 24, 25.12)
    assert (second.label, second.note) == ("benign", "a fold")
    assert workspace.matches(second) == {"Melan-A": Patch(58.14, 91.0, 24, 26.93)}
    assert workspace.matches(third) == {}
