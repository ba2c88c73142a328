import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from cohorts import rows, write_cohort
from PIL import Image

import napari_patcher as patcher


def test_importing_the_package_imports_nothing_else():
    code = "import sys, napari_patcher; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith(("napari", "numpy"))] == ["napari_patcher"]


def test_each_name_is_what_type_checkers_are_told():
    tree = ast.parse(Path(patcher.__file__).read_text("utf-8"))
    typed = {
        alias.asname or alias.name: getattr(import_module(node.module), alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("napari_patcher")
        for alias in node.names
    }
    assert typed == {name: getattr(patcher, name) for name in dir(patcher)}
    with pytest.raises(AttributeError, match="open_slides"):
        _ = patcher.open_slides


def test_each_name_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    assert [name for name in patcher.__all__ if f"`{name}" not in page] == []


def test_the_steps_give_what_a_run_gives(tmp_path):
    (path,) = write_cohort(tmp_path / "slides", "a")
    patcher.run_cohort(str(path), str(tmp_path / "run"), mpp=1)
    settings = patcher.PatchSettings()
    with patcher.open_slide(str(path), mpp=1) as slide:
        mask = patcher.mask_for(slide)
        patches = patcher.place_patches(mask, settings, slide.mpp).patches
        pixels = patcher.cut_patch(slide, patches[0])
        patcher.export_patches(
            slide, patches, str(tmp_path / "steps"), mask=mask, settings=settings
        )
    assert rows(tmp_path / "steps") == rows(tmp_path / "run")
    with Image.open(tmp_path / "run" / "a_patch1.png") as image:
        assert np.array_equal(image, pixels)


def test_there_is_one_open_slide():
    assert import_module("napari_patcher.slides.opening").open_slide is patcher.open_slide
