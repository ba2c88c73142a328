"""Exports as ImageFolder and WebDataset find them."""

from pathlib import Path

import pytest
from cohorts import rows, write_cohort

from napari_patcher.cli import main


@pytest.fixture(autouse=True)
def slides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_cohort(tmp_path / "slides", "ab")


def run(options):
    return main(["run", "slides", "--out", "out", "--workers", "1", *options.split()])


def test_an_emptied_class_folder_goes_with_the_file_managers_files():
    Path("cases.csv").write_text("case,class\na,low\nb,high\n")
    assert run("--layout by-class --case-table cases.csv") == 0
    for name in (".DS_Store", "._a_patch1.png", "Thumbs.db"):
        Path("out/images/low", name).write_text("view")
    Path("out/images/high/notes.txt").write_text("mine")
    Path("cases.csv").write_text("case,class\na,benign\nb,benign\n")
    assert run("--layout by-class --case-table cases.csv") == 0
    assert sorted(path.name for path in Path("out/images").iterdir()) == ["benign", "high"]
    assert [path.name for path in Path("out/images/high").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("workers", [2, 8])
def test_each_of_a_loaders_workers_gets_a_shard(workers, monkeypatch):
    import webdataset

    assert run("--layout shards --splits 1,1,0") == 0
    monkeypatch.setenv("NUM_WORKERS", str(workers))
    for split in ("train", "validation"):
        shards = [f"file:{path.as_posix()}" for path in sorted(Path("out").glob(f"*/{split}-*"))]
        keys = []
        for worker in range(workers):
            monkeypatch.setenv("WORKER", str(worker))
            keys += [s["__key__"] for s in webdataset.WebDataset(shards, shardshuffle=False)]
        wanted = [row["patch_id"] for row in rows(Path("out")) if row["split"] == split]
        assert sorted(keys) == sorted(wanted) != []
