import math
import subprocess
import sys
from dataclasses import fields

import pytest
from patchers.shapes import as_mask, straight

from napari_patcher.errors import SettingError
from napari_patcher.patchers.place import PATCHERS, place_patches
from napari_patcher.patchers.settings import PARAMETERS, SUMMARIES, TITLES, PatchSettings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("algorithm", "fastest"),
        ("tilt", "sideways"),
        ("sizes", (64, 0)),
        ("sizes", (math.nan,)),
        ("sizes", tuple(range(1, 100))),
        ("least_size", -1),
        ("least_size", math.inf),
        ("margin_percent", 101),
        ("margin_percent", math.nan),
        ("overlap_percent", -0.1),
        ("overlap_percent", math.nan),
    ],
)
def test_a_parameter_out_of_range_is_refused_by_name(name, value):
    with pytest.raises(SettingError, match=name):
        PatchSettings(**{name: value})


@pytest.mark.parametrize(
    ("settings", "mpp", "words"),
    [
        (PatchSettings(sizes=(10,)), 0.5, "sizes are all under least_size, 20 µm"),
        (PatchSettings(sizes=(5000,)), 0.5, "sizes must be at most"),
        (PatchSettings(least_size=9000), None, "least_size must be at most 8,192 px"),
        (PatchSettings(), 0, "mpp"),
    ],
)
def test_what_the_scale_puts_out_of_range_is_refused_by_name(settings, mpp, words):
    with pytest.raises(SettingError, match=words):
        place_patches(as_mask(straight()), settings, mpp)


def test_every_patcher_is_in_every_table():
    assert set(PATCHERS) == set(TITLES) == set(SUMMARIES) == set(PARAMETERS)
    names = {field.name for field in fields(PatchSettings)}
    assert all(set(used) < names for used in PARAMETERS.values())


def test_settings_and_results_load_no_heavy_library():
    code = (
        "import sys, napari_patcher.patchers.settings, napari_patcher.patchers.result;"
        "sys.exit(bool({'scipy', 'cv2', 'shapely'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
