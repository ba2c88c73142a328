import pickle
import zipfile

import pytest

from napari_patcher.cli import main
from napari_patcher.errors import FileError
from napari_patcher.sample.files import write_sample
from napari_patcher.segmentation.model_file import (
    BUILT_IN,
    WEIGHTS,
    Description,
    Model,
    read_model,
    write_model,
)


def test_a_model_is_the_same_after_writing_and_reading(tmp_path):
    write_model(tmp_path / "a.model", read_model())
    again = read_model(tmp_path / "a.model")
    assert (again.identity, again.description) == (read_model().identity, read_model().description)


def test_the_built_in_networks_are_a_few_megabytes():
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 8e6


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_other_files_are_refused_and_nothing_in_them_is_run(tmp_path):
    path, mark = tmp_path / "a.model", tmp_path / "ran"
    writers = [
        lambda: path.write_bytes(b""),
        lambda: path.write_bytes(pickle.dumps(Planted(mark))),
        lambda: path.write_bytes(BUILT_IN.read_bytes()[:100_000]),
        lambda: zipfile.ZipFile(path, "w").close(),
        lambda: write_model(path, Model(Description(), pickle.dumps(Planted(mark)))),
        lambda: write_model(path, Model(Description(), (WEIGHTS / "strokes.onnx").read_bytes())),
    ]
    for write in writers:
        write()
        with pytest.raises(FileError, match="is not a model"):
            read_model(path)
    assert not mark.exists()


def test_a_newer_model_says_so(tmp_path):
    write_model(tmp_path / "a.model", Model(Description(version=99), read_model().onnx))
    with pytest.raises(FileError, match="newer"):
        read_model(tmp_path / "a.model")


@pytest.mark.parametrize(("command", "out"), [("mask", "a.png"), ("run", "patches")])
def test_the_commands_name_a_missing_model(tmp_path, capsys, command, out):
    (slide,) = write_sample(tmp_path, mpp=5, stains=["H&E"])
    assert main([command, str(slide), "--out", str(tmp_path / out), "--model", "gone.model"]) == 1
    assert "gone.model: there is no such model" in capsys.readouterr().err
