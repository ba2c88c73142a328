"""Other programs' outlines and label images, from the file beside a slide to the written mask."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from sections import COLOURS

from napari_patcher.cli import main

# Boxes are left, top, right, bottom.
SECTION, BAND, STROMA = (20, 20, 280, 180), (20, 20, 280, 80), (20, 80, 280, 180)
LEFT, RIGHT, HOLE = (20, 20, 150, 80), (150, 20, 280, 80), (40, 30, 100, 70)
OFFSET_NM = 4_000_000, -1_500_000


def filled(left, top, right, bottom):
    region = np.zeros((200, 300), np.uint8)
    region[top:bottom, left:right] = 1
    return region


LABELS = filled(*BAND) + 2 * filled(*STROMA)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offsets = [(65422 + axis, "i", 1, nm) for axis, nm in enumerate(OFFSET_NM)]
    scale = {"resolution": (10_000, 10_000), "resolutionunit": "centimeter"}
    tifffile.imwrite("a.tif", COLOURS[LABELS], extratags=offsets, **scale)


def band(*options):
    assert main(["mask", "a.tif", "--out", "out.png", *options]) == 0
    return np.asarray(Image.open("out.png")) == 1


def corners(box, form):
    left, top, right, bottom = box
    return [
        form(*corner) for corner in ((left, top), (right, top), (right, bottom), (left, bottom))
    ]


def feature(box, *names, kind="annotation", children=()):
    ring = corners(box, lambda x, y: [x, y])
    properties = {"objectType": kind, "childObjects": children}
    properties |= {"classification": {"names": names}} if names else {}
    geometry = {"type": "Polygon", "coordinates": [ring + ring[:1]]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def imagescope(*regions):
    text = ""
    for box, attributes in regions:
        vertices = "".join(corners(box, '<Vertex X="{}" Y="{}"/>'.format))
        text += f'<Region Type="0" {attributes}><Vertices>{vertices}</Vertices></Region>'
    return f'<Annotations><Annotation Id="1"><Regions>{text}</Regions></Annotation></Annotations>'


def asap(boxes, **parents):
    outlines = ""
    for group, box in boxes.items():
        points = "".join(corners(box, '<Coordinate X="{}" Y="{}"/>'.format))
        outlines += f'<Annotation Type="Polygon" PartOfGroup="{group}">{points}</Annotation>'
    groups = "".join(f'<Group Name="{name}" PartOfGroup="{up}"/>' for name, up in parents.items())
    content = f"<Annotations>{outlines}</Annotations><AnnotationGroups>{groups}</AnnotationGroups>"
    return f"<ASAP_Annotations>{content}</ASAP_Annotations>"


def ndpa(box, title):
    def point(x, y):
        x, y = 1000 * np.array([x - 150, y - 100]) + OFFSET_NM
        return f"<point><x>{x}</x><y>{y}</y></point>"

    points = f"<closed>1</closed><pointlist>{''.join(corners(box, point))}</pointlist>"
    view = f'<title>{title}</title><annotation type="freehand">{points}</annotation>'
    return f"<annotations><ndpviewstate>{view}</ndpviewstate></annotations>"


HALVES = [feature(LEFT, "Epithelium", "Normal"), feature(RIGHT, "Epithelium", "Dysplastic")]
DETECTED = [feature(BAND, "Epithelium", kind="detection"), feature(STROMA, "Stroma", kind="tile")]
FILES = {
    "nested": ("a.geojson", json.dumps(feature(SECTION, children=[feature(BAND, "Epithelium")]))),
    "derived": ("a.json", json.dumps(HALVES)),
    "detections": ("a.geojson", json.dumps([feature(SECTION), *DETECTED])),
    "gzip": ("a.geojson.gz", json.dumps(HALVES)),
    "zip": ("a.geojson.zip", json.dumps(HALVES)),
    "imagescope": ("a.xml", imagescope((BAND, 'Text="Epithelium"'), (STROMA, 'Text="Stroma"'))),
    "asap": ("a.xml", asap({"low": LEFT, "high": RIGHT}, low="Epithelium", high="Epithelium")),
    "ndpa": ("a.tif.ndpa", ndpa(BAND, "Epithelium")),
}


@pytest.mark.parametrize("kind", FILES)
def test_outlines_are_read_as_their_program_means_them(kind):
    name, text = FILES[kind]
    if kind == "zip":
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("a.geojson", text)
    else:
        Path(name).write_bytes(gzip.compress(text.encode()) if kind == "gzip" else text.encode())
    assert np.array_equal(band(), filled(*BAND))


def test_several_groups_are_the_epithelium_less_their_exclusions():
    Path("a.xml").write_text(asap({"_0": LEFT, "_1": RIGHT, "Exclusion": HOLE}))
    found = band("--mask-class", "_0", "--mask-class", "_1")
    assert np.array_equal(found, filled(*BAND) - filled(*HOLE))


@pytest.mark.parametrize("values", [(1, 0, 1), (255, 0, 255), (2, 1, 2)])
def test_the_value_on_the_glass_is_not_tissue(values):
    Image.fromarray(np.array(values, np.uint8)[LABELS]).save("a_mask.png")
    assert np.array_equal(band(), filled(*BAND))


@pytest.mark.parametrize("name", ["a.geojson", "drawn.png", "b.tif", "a.tif"])
def test_the_mask_command_overwrites_no_file_that_it_did_not_write(capsys, name):
    Path("a.geojson").write_text(json.dumps(HALVES))
    Image.fromarray(LABELS).save("drawn.png")
    tifffile.imwrite("b.tif", COLOURS[LABELS])
    before = Path(name).read_bytes()
    assert main(["mask", "a.tif", "--out", name]) == 1
    assert f"{name}: " in capsys.readouterr().err
    assert Path(name).read_bytes() == before
