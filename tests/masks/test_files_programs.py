"""Outlines are read as the program that wrote them means them."""

import gzip
import json
import zipfile

import numpy as np
import openslide
import pytest
import shapely
import tifffile
from shapely.geometry import mapping

from napari_patcher.errors import FileError
from napari_patcher.geometry import Grid
from napari_patcher.masks.files import documents, ndpa
from napari_patcher.masks.files.finding import find_mask, unused_outlines
from napari_patcher.masks.files.reading import AmbiguousClass, read_drawing
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide

GLASS = np.full((200, 300, 3), 240, np.uint8)
# Boxes are left, top, right, bottom.
SECTION, BAND, STROMA = (20, 20, 280, 180), (20, 20, 280, 80), (20, 80, 280, 180)
LEFT, RIGHT = (20, 20, 150, 80), (150, 20, 280, 80)
HOLE, ISLAND, NOTCH = (40, 30, 100, 70), (60, 40, 80, 60), (200, 10, 220, 50)


def filled(*boxes):
    region = np.zeros(GLASS.shape[:2], bool)
    for left, top, right, bottom in boxes:
        region[top:bottom, left:right] = True
    return region


def corners(box):
    return shapely.box(*box).exterior.coords[:4]


def drawing_of(path, asked=None):
    return read_drawing(path, ArraySlide(GLASS), epithelium_class=asked)


def labels_of(path, asked=None):
    return drawing_of(path, asked).on(Grid(0, 0, 300, 200, 1))


def assert_band(path, region, asked=None):
    assert np.array_equal(labels_of(path, asked) == 1, region)


def feature(box, *names, kind="annotation", children=()):
    properties = {"objectType": kind, "childObjects": children}
    if names:
        properties["classification"] = {"names": names} if names[1:] else {"name": names[0]}
    geometry = box and mapping(shapely.box(*box))
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.fixture
def qupath(tmp_path):
    def save(*features):
        (tmp_path / "a.geojson").write_text(json.dumps(features))
        return tmp_path / "a.geojson"

    return save


def test_nested_objects_are_read_at_any_depth(qupath):
    inner = [feature(BAND, "Epithelium"), feature(STROMA, "Stroma")]
    path = qupath(feature(None, kind="root", children=[feature(SECTION, children=inner)]))
    wanted = filled(BAND) + 2 * filled(STROMA)
    assert np.array_equal(labels_of(path), wanted)
    path.write_text(json.dumps({"root": json.loads(path.read_text())[0]}))
    assert np.array_equal(labels_of(path), wanted)


@pytest.mark.parametrize(
    ("name", "label"), [("Stroma", 2), ("Ignore*", 0), ("Exclude", 0), ("Tumor", 1), ("Region*", 1)]
)
def test_what_lies_inside_the_epithelium_is_a_hole_if_its_class_says_so(qupath, name, label):
    inner = feature(HOLE, name, children=[feature(ISLAND, "Epithelium")])
    labels = labels_of(qupath(feature(BAND, "Epithelium", children=[inner])))
    assert np.array_equal(labels, np.where(filled(HOLE) & ~filled(ISLAND), label, filled(BAND)))


@pytest.mark.parametrize("asked", [None, "epithelium", "Normal,Dysplastic"])
def test_derived_classes_belong_to_their_parent(qupath, asked):
    halves = feature(LEFT, "Epithelium", "Normal"), feature(RIGHT, "Epithelium: Dysplastic")
    path = qupath(*halves, feature(STROMA, "Stroma", "Inflamed"))
    assert np.array_equal(labels_of(path, asked), filled(BAND) + 2 * filled(STROMA))
    taken = drawing_of(path, asked).epithelium_classes
    assert taken == ("Epithelium: Dysplastic", "Epithelium: Normal")
    assert_band(path, filled(BAND), taken)
    assert_band(path, filled(LEFT), "Epithelium:Normal")


@pytest.mark.parametrize(
    ("left", "right"),
    [("Normal epithelium", "Dysplastic_epithelium"), ("Epi 1", "Epi 2"), ("Épithélium", "Epithel")],
)
def test_grades_of_one_epithelium_are_taken_together(qupath, left, right):
    path = qupath(feature(LEFT, left), feature(RIGHT, right), feature(STROMA, "Epithelioid cells"))
    assert_band(path, filled(BAND))


def test_two_kinds_of_epithelium_are_a_question(qupath):
    path = qupath(feature(LEFT, "Squamous epithelium"), feature(RIGHT, "Glandular epithelium"))
    with pytest.raises(AmbiguousClass):
        drawing_of(path)


def test_several_classes_can_be_asked_for(qupath):
    path = qupath(feature(LEFT, "Normal"), feature(RIGHT, "CIN, low"), feature(STROMA, "Grade 1"))
    assert_band(path, filled(BAND), ["normal", "CIN, low"])
    assert_band(path, filled(RIGHT), "CIN, low")
    assert_band(path, filled(LEFT, STROMA), "Normal, Grade 1")
    assert_band(path, filled(LEFT), "Normal,Grade 2")
    with pytest.raises(AmbiguousClass, match='no class "Nromal"'):
        drawing_of(path, "Nromal,Grade 1")


@pytest.mark.parametrize("kind", ["detection", "tile"])
def test_a_classifiers_detections_count_inside_an_outline_of_the_section(qupath, kind):
    found = [feature(BAND, "Epithelium", kind=kind), feature(STROMA, "Stroma", kind=kind)]
    path = qupath(feature(SECTION), *found)
    assert np.array_equal(labels_of(path), filled(BAND) + 2 * filled(STROMA))
    path = qupath(feature(SECTION), feature(BAND, "Tumor", kind=kind), found[1])
    with pytest.raises(AmbiguousClass, match="Tumor"):
        drawing_of(path)
    assert np.array_equal(labels_of(path, "Tumor"), filled(BAND) + 2 * filled(STROMA))


def test_cells_do_not_change_an_annotation(qupath):
    assert_band(qupath(feature(BAND), feature(HOLE, "Positive", kind="cell")), filled(BAND))
    path = qupath(feature(BAND, "Epithelium"), feature(HOLE, "Stroma", kind="cell"))
    assert np.array_equal(labels_of(path), filled(BAND))
    with pytest.raises(AmbiguousClass):
        drawing_of(qupath(feature(SECTION), feature(HOLE, "Epithelium", kind="cell")))


def packed(path, text, *others):
    if path.suffix.lower() == ".gz":
        path.write_bytes(gzip.compress(text.encode()))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in "a.geojson", "__MACOSX/._a.geojson", *others:
                archive.writestr(name, text)
    return path


@pytest.mark.parametrize("name", ["a.geojson.gz", "a.JSON.GZ", "a.geojson.zip", "a.zip"])
def test_packed_geojson_is_read_up_to_the_limit(tmp_path, monkeypatch, name):
    path = packed(tmp_path / name, json.dumps(feature(BAND)) + " " * 10_000)
    assert_band(path, filled(BAND))
    monkeypatch.setattr(documents, "MOST_BYTES", 5000)
    with pytest.raises(FileError, match="over the limit"):
        drawing_of(path)
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(FileError, match="is damaged"):
        drawing_of(path)


def test_a_zip_of_several_slides_outlines_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"a.geojson and b.geojson"):
        drawing_of(packed(tmp_path / "a.zip", json.dumps(feature(BAND)), "b.geojson"))


def imagescope(folder, layer, *regions):
    """Each region is a box and its attributes."""
    text = ""
    for box, attributes in regions:
        vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in corners(box))
        text += f'<Region Type="0" {attributes}><Vertices>{vertices}</Vertices></Region>'
    layer = f'<Annotation Id="1" Name="{layer}"><Regions>{text}</Regions></Annotation>'
    (folder / "a.xml").write_text(f"<Annotations>{layer}</Annotations>")
    return folder / "a.xml"


@pytest.mark.parametrize("layer", ["", "Dr A", "Epithelium"])
def test_imagescopes_class_may_be_in_a_regions_text(tmp_path, layer):
    regions = (BAND, 'Text="epithelium"'), (STROMA, 'Text="Stroma"'), (HOLE, 'NegativeROA="1"')
    labels = labels_of(imagescope(tmp_path, layer, *regions))
    assert np.array_equal(labels, (filled(BAND) & ~filled(HOLE)) + 2 * filled(STROMA))


def test_imagescopes_texts_are_never_merged_unasked_unless_they_are_numbers(tmp_path):
    assert_band(imagescope(tmp_path, "", (LEFT, 'Text="1"'), (RIGHT, 'Text="2"')), filled(BAND))
    path = imagescope(tmp_path, "", (LEFT, 'Text="band"'), (RIGHT, 'Text="nest"'))
    with pytest.raises(AmbiguousClass) as caught:
        drawing_of(path)
    assert caught.value.choices == ("Layer 1", "Layer 1: band", "Layer 1: nest")
    assert_band(path, filled(LEFT), "band")
    assert_band(path, filled(BAND), "Layer 1")


def asap(folder, boxes, **parents):
    outlines = groups = ""
    for group, box in boxes.items():
        points = "".join(f'<Coordinate X="{x}" Y="{y}"/>' for x, y in corners(box))
        outlines += f'<Annotation Type="Polygon" PartOfGroup="{group}">{points}</Annotation>'
    for group, parent in parents.items():
        groups += f'<Group Name="{group}" PartOfGroup="{parent}"/>'
    content = f"<Annotations>{outlines}</Annotations><AnnotationGroups>{groups}</AnnotationGroups>"
    (folder / "a.xml").write_text(f"<ASAP_Annotations>{content}</ASAP_Annotations>")
    return folder / "a.xml"


@pytest.mark.parametrize("asked", [None, "Epithelium"])
def test_asaps_subgroups_belong_to_their_group(tmp_path, asked):
    boxes = {"low": LEFT, "high": RIGHT, "Holes": HOLE, "Exclusion": NOTCH, "Tumor": STROMA}
    parents = {"low": "CIN", "CIN": "Epithelium", "high": "Epithelium"}
    path = asap(tmp_path, boxes, **parents, Holes="Epithelium", Exclusion="Tumor")
    assert_band(path, filled(BAND) & ~filled(HOLE), asked)


def test_asaps_exclusions_are_cut_out(tmp_path):
    path = asap(tmp_path, {"Epithelium": BAND, "Exclusion": HOLE, "excluded areas": NOTCH})
    assert_band(path, filled(BAND) & ~filled(HOLE, NOTCH))
    path = asap(tmp_path, {"_0": LEFT, "_1": RIGHT, "_2": HOLE}, _0="_0")
    assert_band(path, filled(BAND) & ~filled(HOLE), ["_0", "_1"])
    assert_band(path, filled(HOLE), "_2")


OFFSET = 4_000_000, -1_500_000


def ndp_view(title, box, tool="AnnotateFreehand", closed=1):
    """The scan has 500 nm a pixel, and its centre lies at `OFFSET`."""
    points = (np.array(corners(box)) - (150, 100)) * 500 + OFFSET
    listed = "".join(f"<point><x>{x:.0f}</x><y>{y:.0f}</y></point>" for x, y in points)
    return (
        f"<ndpviewstate><title>{title}</title><coordformat>nanometers</coordformat>"
        f'<annotation type="freehand" displayname="{tool}" color="#000000">'
        f"<closed>{closed}</closed><pointlist>{listed}</pointlist></annotation></ndpviewstate>"
    )


def test_ndpa_is_placed_by_the_scans_own_offsets_and_scale(tmp_path):
    tags = [(65422, "i", 1, OFFSET[0]), (65423, "i", 1, OFFSET[1])]
    scale = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}
    tifffile.imwrite(tmp_path / "a.tif", GLASS, extratags=tags, **scale)
    circle = f"<x>{OFFSET[0]}</x><y>{OFFSET[1] + 15_000}</y><radius>20000</radius>"
    views = [
        ndp_view("Epithelium", BAND),
        ndp_view("Epithelium", STROMA, "AnnotateFreehandLine", closed=0),
        f'<ndpviewstate><title>Stroma</title><annotation type="circle">{circle}</annotation>',
    ]
    path = tmp_path / "a.tif.ndpa"
    path.write_text(f"<annotations>{''.join(views)}</ndpviewstate></annotations>")
    with open_slide(tmp_path / "a.tif", mpp=2) as slide:
        labels = read_drawing(find_mask(slide.path), slide).on(Grid.over(slide.box, 1))
    assert np.array_equal(labels == 1, filled(BAND))
    assert (labels == 2).sum() == pytest.approx(np.pi * 40**2, rel=0.01)
    assert np.argwhere(labels == 2).mean(0) == pytest.approx((129.5, 149.5))
    tifffile.imwrite(tmp_path / "a.tif", GLASS, **scale)
    with open_slide(tmp_path / "a.tif") as slide, pytest.raises(FileError, match="NDPI file"):
        read_drawing(path, slide)


def test_an_untitled_frame_in_ndpa_is_no_mask(tmp_path):
    path = tmp_path / "a.ndpi.ndpa"
    path.write_text(f"<annotations>{ndp_view('', BAND, 'AnnotateRectangle')}</annotations>")
    assert find_mask(tmp_path / "a.ndpi") is None
    assert unused_outlines(tmp_path / "a.ndpi") == [path]


def test_a_real_ndpi_has_the_offsets_that_openslide_reads(real_data):
    path = real_data / "formats" / "fluorescence_TRITC.ndpi"
    with openslide.OpenSlide(path) as scan:
        size, properties = scan.dimensions, dict(scan.properties)
    slide = ArraySlide(np.broadcast_to(np.uint8(240), (*size[::-1], 3)))
    slide.path = path
    centre = np.array([float(properties[f"hamamatsu.{a}OffsetFromSlideCentre"]) for a in "XY"])
    pixel = np.array([1000 * float(properties[f"openslide.mpp-{a}"]) for a in "xy"])
    far_corner = centre + pixel * size / 2
    assert ndpa.to_slide(path, slide)(far_corner) == pytest.approx(size)
