import numpy as np
import tifffile
from bands import write_band

from napari_patcher.gui.reader import get_reader, image_options
from napari_patcher.slides.memory import ArraySlide


def test_a_slide_is_read_as_one_image_layer(tmp_path):
    path = str(write_band(tmp_path / "a.PNG"))
    ((levels, options, kind),) = get_reader(path)(path)
    assert (levels[0].shape, options["name"], kind) == ((320, 1200, 3), "a", "image")


def test_what_cannot_be_read_is_left_to_other_readers(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.full((5, 64, 64), 200, np.uint8))
    tifffile.imwrite(tmp_path / "float.tif", np.ones((64, 64), np.float32))
    tifffile.imwrite(tmp_path / "labels.tif", np.eye(64, dtype=np.uint8))
    for name in ("text.svs", "a.vsi", "a.czi", "a.dcm", "a.txt"):
        (tmp_path / name).write_text("not a slide")
    (tmp_path / "folder.tif").mkdir()
    paths = [*tmp_path.iterdir(), tmp_path / "missing.tif"]
    assert [path.name for path in paths if get_reader(str(path))] == []
    assert get_reader([str(write_band(tmp_path / "a.png"))] * 2) is None


def test_a_name_is_no_markup_in_the_layer_list():
    slide = ArraySlide(np.zeros((8, 8, 3), np.uint8), name="<b>h&e")
    assert image_options(slide)["name"] == "‹b›h&e"
