import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from napari_patcher import ExportOptions, PatcherError, read_export
from napari_patcher.export.writing import SlideSource, export_slides
from napari_patcher.geometry import Patch
from napari_patcher.patchers.entries import Entry
from napari_patcher.slides.opening import open_slide

COLOURS = {"he": (200, 100, 150), "melan": (120, 90, 60), "sox10": (90, 100, 220)}
ENTRIES = [
    Entry(1, Patch(30, 30, 20), label="=low"),
    Entry(2, Patch(70, 30, 30), label="=low"),
    Entry(3, Patch(50, 70, 40), label="high"),
]


@pytest.fixture
def export(tmp_path):
    """Case 1 has three places, of which Sox-10 lacks the last; case 2 has one, in H&E alone."""

    def exported(**options):
        sources = []
        for case, stain, count in (1, "he", 3), (1, "melan", 3), (1, "sox10", 2), (2, "he", 1):
            path = tmp_path / f"case_{case}_{stain}.png"
            Image.new("RGB", (100, 100 + case), COLOURS[stain]).save(path)
            entries = [replace(e, match_id=f"{case}-{e.number}") for e in ENTRIES[:count]]
            sources.append(SlideSource(open_slide(path), entries, "edge"))
        export_slides(tmp_path / "out", sources, ExportOptions(**options))
        return read_export(tmp_path / "out")

    return exported


def colours(images):
    return np.rint(255 * np.asarray(images).mean((-2, -1))).astype(int).tolist()


@pytest.mark.parametrize(
    "options", [{}, {"layout": "shards"}, {"layout": "by-class", "image_format": "tiff"}]
)
def test_patches_come_back_in_every_layout_and_cross_to_a_worker(export, options):
    read = export(**options)
    patches = pickle.loads(pickle.dumps(read.select(stain="melan-a").patches("native")))
    assert [item["image"].shape for item in patches] == [(3, 20, 20), (3, 30, 30), (3, 40, 40)]
    assert colours(patches[0]["image"]) == list(COLOURS["melan"])
    assert [read.classes[item["label"]] for item in patches] == ["=low", "=low", "high"]
    assert {item["image"].shape for item in read.patches()} == {(3, 30, 30)}


def test_triplets_are_the_places_with_every_stain_in_the_order_asked(export):
    read = export()
    assert len(read.triplets()) == 2
    assert colours(read.triplets()[0]["image"]) == [list(colour) for colour in COLOURS.values()]
    pairs = read.triplets(16, ["Melan-A", "H&E"])
    assert [item["image"].shape for item in pairs] == [(2, 3, 16, 16)] * 3
    assert colours(pairs[2]["image"]) == [list(COLOURS["melan"]), list(COLOURS["he"])]


def test_a_bag_is_a_case_and_has_no_label_if_its_patches_differ(export):
    read = export()
    assert [(len(bag["image"]), bag["case"]) for bag in read.bags()] == [(8, "1"), (1, "2")]
    assert read.bags().labels == [-1, read.classes.index("=low")]
    assert [bag["image"].shape for bag in read.bags(8, count=4)] == [(4, 3, 8, 8)] * 2


def test_what_is_not_there_is_named(export, tmp_path):
    with pytest.raises(PatcherError, match="not a finished export"):
        read_export(tmp_path)
    read = export()
    with pytest.raises(PatcherError, match="no split 'train'; it has none"):
        read.select(split="train")
    (read.folder / read.rows[0]["file"]).write_bytes(b"no picture")
    with pytest.raises(PatcherError, match="is damaged"):
        read.patches()[0]
