from pathlib import Path

import pytest
from npe2 import PluginManifest

from napari_patcher.files import write_atomically
from napari_patcher.gui.keys import KEYS
from napari_patcher.slides.names import SUFFIXES

ROOT = Path(__file__).parents[1]


def test_the_reader_is_offered_every_kind_of_slide():
    (reader,) = PluginManifest.from_file(ROOT / "napari.yaml").contributions.readers
    assert {pattern.lstrip("*") for pattern in reader.filename_patterns} == set(SUFFIXES)


@pytest.mark.parametrize("step", KEYS)
def test_the_guide_lists_the_keys_that_help_shows(step):
    guide = (ROOT / "docs/guide.md").read_text("utf-8")
    assert [key for key, does in KEYS[step].items() if f"| {key} | {does} |" not in guide] == []


def test_a_file_that_is_briefly_held_open_is_still_replaced(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_atomically(tmp_path / "work.json", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]
