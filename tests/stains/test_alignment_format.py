import base64
import bz2
import json
import struct
from pathlib import Path

import pytest

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box
from napari_patcher.stains.alignment import Alignment, Verdict

FORMAT_1 = Path(__file__).parents[1] / "work" / "format_1"


def array(*deltas):
    return base64.urlsafe_b64encode(bz2.compress(struct.pack(f"<{len(deltas)}i", *deltas))).decode()


def as_documented(**changes):
    """Write a file by the manual's description alone."""
    pair = {
        "matrix": [[0, 2], [-2, 0]],
        "shift": [500, 7],
        "offsets_grid": [10, 20, 2, 1, 8],
        "offsets": array(64, 64, -160, 0),  # x: 1 and 2 steps; y: -0.5 and -0.5
        "verdict": "poor",
        "unsure": True,
        "radius": 30,
        "grid": [10, 20, 2, 1, 8],
        "tissue": array(64, 0),
        "shared": array(32, 0),
        "correlation": array(16, 0),
    }
    content = {
        "format": "napari-patcher alignment",
        "version": 1,
        "pairs": [pair | changes],
        "fixed_alone": [[100, 200, 300, 400]],
        "moving_alone": [],
        "hints": [[[1, 2], [3, 4]]],
    }
    return json.dumps(content).encode()


def test_a_file_means_what_the_manual_says():
    alignment = Alignment.from_bytes(as_documented())
    (pair,) = alignment.pairs
    assert alignment.to_moving([(14, 24), (22, 24)]).tolist() == [[460, 51], [460, 83]]
    assert (pair.verdict, pair.unsure, pair.radius) == (Verdict.POOR, True, 30)
    assert (pair.fit.score, pair.fit.shared) == pytest.approx((0.25, 0.5), abs=1e-4)
    assert (alignment.fixed_alone, alignment.moving_alone) == ((Box(100, 200, 300, 400),), ())
    assert alignment.hints == (((1, 2), (3, 4)),)


def test_a_released_file_is_written_back_unchanged():
    (path,) = FORMAT_1.rglob("*.alignment")
    assert Alignment.from_bytes(path.read_bytes()).to_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "changes",
    [{"verdict": "not matching"}, {"matrix": [[0, 0], [0, 0]]}, {"shared": array(-1, 0)}],
)
def test_values_that_no_registration_gives_are_damage(changes):
    with pytest.raises(PatcherError, match="damaged"):
        Alignment.from_bytes(as_documented(**changes))
