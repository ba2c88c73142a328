import json

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from shapely.geometry import mapping, shape

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Grid
from napari_patcher.masks.files import composing, documents
from napari_patcher.masks.files.areas import polygons_of
from napari_patcher.masks.files.formats import read_areas
from napari_patcher.masks.files.outlines import Outlines
from napari_patcher.masks.files.reading import AmbiguousClass, read_mask
from napari_patcher.masks.files.writing import write_mask
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.slides.memory import ArraySlide

SQUARE = shapely.box(100, 100, 200, 200)
FRAME = SQUARE.difference(shapely.box(130, 130, 170, 170))
OTHER = shapely.box(300, 100, 340, 140)


def glass(width=800, height=800, mpp=None):
    return ArraySlide(np.broadcast_to(np.uint8(240), (height, width, 3)), mpp)


def feature(geometry, name=None, **properties):
    if name:
        properties["classification"] = {"name": name, "colorRGB": -3670016}
    return {"type": "Feature", "geometry": mapping(geometry), "properties": properties}


def saved(folder, content, encoding="utf-8"):
    path = folder / "m.geojson"
    path.write_text(json.dumps(content), encoding)
    return path


def whole(mask):
    return mask.render(Grid(0, 0, mask.width, mask.height, 1))


def written(folder, mask, slide):
    write_mask(folder / "out.geojson", mask, slide)
    return json.loads((folder / "out.geojson").read_text())["features"]


@pytest.mark.parametrize("mpp", [None, 0.25, 0.5])
def test_a_hole_survives_a_round_trip(tmp_path, mpp):
    slide = glass(mpp=mpp)
    (back,) = written(tmp_path, read_mask(saved(tmp_path, feature(FRAME)), slide), slide)
    assert shape(back["geometry"]).area == 8400
    assert back["properties"]["classification"] == {"name": "Epithelium", "color": [200, 0, 0]}


def test_coordinates_count_from_the_scanned_area(tmp_path):
    slide = glass()
    slide.origin = (300, 500)
    mask = read_mask(saved(tmp_path, feature(SQUARE)), slide)
    assert np.argwhere(whole(mask))[0].tolist() == [600, 400]
    assert shape(written(tmp_path, mask, slide)[0]["geometry"]).equals(SQUARE)


def test_every_part_is_kept_however_small(tmp_path):
    parts = shapely.MultiPolygon([FRAME, shapely.box(9000, 9000, 9001, 9001)])
    slide = glass(10_000, 10_000)
    content = [feature(parts, "Epithelium"), feature(OTHER, "Stroma")]
    features = written(tmp_path, read_mask(saved(tmp_path, content), slide), slide)
    assert shapely.union_all([shape(f["geometry"]) for f in features]).equals(parts.union(OTHER))


@settings(max_examples=120)
@given(arrays(np.uint8, (9, 11), elements=st.integers(0, 2), fill=st.nothing()))
def test_any_mask_gives_valid_polygons_that_come_back_exactly(tmp_path, labels):
    labels[0, 0] = 2
    slide = glass(11, 9)
    features = written(tmp_path, mask_from_labels(labels, slide.box), slide)
    assert all(shape(f["geometry"]).is_valid for f in features)
    assert np.array_equal(whole(read_mask(tmp_path / "out.geojson", slide)), labels)


@given(arrays(float, (7, 2), elements=st.floats(-5, 45), unique=True))
def test_a_pixel_is_covered_where_its_centre_is(points):
    polygons = polygons_of(shapely.Polygon(points))
    area, grid = shapely.MultiPolygon(list(polygons)), Grid(4, 2, 15, 12, 2)
    centres = shapely.points(grid.to_slide(np.dstack(np.meshgrid(range(15), range(12)))))
    wrong = (Outlines(polygons, polygons[:0]).on(grid) == 1) != area.contains(centres)
    assert shapely.dwithin(area.boundary, centres[wrong], 1e-6).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_epitheliums_areas_are_taken(tmp_path, encoding):
    features = [
        feature(shapely.Point(5, 5), "Epithelium"),
        feature(shapely.LineString([(0, 0), (90, 400)]), "Margin"),
        feature(shapely.GeometryCollection([SQUARE, shapely.Point(1, 1)]), "epithelium"),
        feature(shapely.box(150, 100, 250, 200), "Epithelium "),
        feature(OTHER, "Subepithelial nest"),
        feature(OTHER, "Epithelium", objectType="detection"),
        feature(shapely.box(100, 100, 250, 300), "Stroma"),
        {"type": "Feature", "geometry": None, "properties": None},
    ]
    path = saved(tmp_path, {"type": "FeatureCollection", "features": features}, encoding)
    assert np.bincount(whole(read_mask(path, glass())).ravel())[1:].tolist() == [15_000, 15_000]


def test_an_unclear_class_is_a_question(tmp_path):
    path = saved(tmp_path, [feature(SQUARE, "Tumor"), feature(OTHER)])
    with pytest.raises(AmbiguousClass, match='"Tumor" and "Unclassified"') as caught:
        read_mask(path, glass())
    assert caught.value.choices == ("Tumor", "Unclassified")
    assert (whole(read_mask(path, glass(), epithelium_class="tumor")) == 1).sum() == 10_000
    with pytest.raises(AmbiguousClass, match='no class "Nest"'):
        read_mask(path, glass(), epithelium_class="Nest")


@pytest.mark.parametrize("name", ["Tumor", "Immune cells", "Non-epithelium", "Tissue", "ROI 1"])
def test_a_lone_class_that_is_plainly_something_else_is_a_question(tmp_path, name):
    path = saved(tmp_path, [feature(SQUARE, name), feature(OTHER, "Stroma")])
    with pytest.raises(AmbiguousClass, match=f"{name}.*--mask-class"):
        read_mask(path, glass())
    assert (whole(read_mask(path, glass(), epithelium_class=name)) == 1).sum() == 10_000


@pytest.mark.parametrize("name", [None, "Layer 1", "pink band", "Epithelium with tumour"])
def test_any_other_lone_class_is_the_epithelium(tmp_path, name):
    assert (whole(read_mask(saved(tmp_path, feature(SQUARE, name)), glass())) == 1).sum() == 10_000


def test_an_outline_that_crosses_itself_keeps_both_loops(tmp_path):
    bow = shapely.Polygon([(0, 0), (200, 100), (200, 0), (0, 100)])
    assert (whole(read_mask(saved(tmp_path, feature(bow)), glass())) == 1).sum() == 10_000


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.geojson", "{", "is damaged"),
        ("m.json", '{"scanner": 1}', "holds no QuPath GeoJSON"),
        ("m.geojson", '{"type": "Point", "coordinates": [1, 2]}', "no outlined areas"),
        (
            "m.geojson",
            '{"type": "Polygon", "coordinates": [[[0,0],[9,0],[NaN,9]]]}',
            "not a number",
        ),
        ("m.geojson", json.dumps(mapping(shapely.box(900, 0, 999, 9))), "800 × 800 px"),
        ("m.json", json.dumps([feature(SQUARE), {"type": "feature"}]), 'unknown type "feature"'),
        ("m.xml", "<Scan/>", "no ASAP XML or ImageScope XML"),
        ("m.xml", "<Annotations>", "is damaged"),
        ("m.txt", "", "not a mask file"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_bad_files_are_named_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(FileError, match=f"{name}: .*{cause}"):
        read_mask(tmp_path / name, glass())


@pytest.mark.parametrize(
    ("module", "limit"), [(documents, "MOST_BYTES"), (composing, "MOST_OUTLINE_PX")]
)
def test_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 50)
    with pytest.raises(FileError, match="over"):
        read_mask(saved(tmp_path, feature(SQUARE)), glass())


def test_asap(tmp_path):
    corners = [(0, "10,0", 10), (2, 60, 30), (1, 60, 10), (3, 10, 30)]
    points = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, x, y in corners)
    (tmp_path / "m.xml").write_text(
        f"""<ASAP_Annotations><Annotations>
        <Annotation Type="Spline"><Coordinates>{points}</Coordinates></Annotation>
        <Annotation Type="PointSet" PartOfGroup="a"><Coordinates>{points}</Coordinates></Annotation>
        </Annotations></ASAP_Annotations>"""
    )
    assert (whole(read_mask(tmp_path / "m.xml", glass())) == 1).sum() == 1000


def test_imagescope_with_a_hole_an_ellipse_and_a_ruler(tmp_path):
    def region(kind, points, negative=0):
        vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
        return f'<Region Type="{kind}" NegativeROA="{negative}">{vertices}</Region>'

    regions = [
        region(0, SQUARE.exterior.coords),
        region(1, [(130, 130), (170, 170)], negative=1),
        region(2, [(300, 300), (500, 400)]),
        region(4, [(0, 0), (700, 700)]),
    ]
    layer = f'<Annotation Id="1" Name="">{"".join(regions)}</Annotation>'
    (tmp_path / "m.xml").write_text(f"<Annotations>{layer}</Annotations>")
    band = whole(read_mask(tmp_path / "m.xml", glass())) == 1
    assert band[:250].sum() == 8400
    assert band[250:].sum() == pytest.approx(np.pi * 100 * 50, rel=0.003)


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        ("asap.xml", "benign"),
        ("imagescope.xml", "BALT hyperplasia"),
        ("dlup_qupath05.geojson", "I"),
        ("lmd_MultiPolygon.geojson", "C20"),
        ("lmd_objects2.geojson", "Tumor"),
        ("qupath_polygon.geojson", None),
        ("wsidicom_qupath-wand.json", None),
        ("wsireg_polygons.geojson", None),
    ],
)
def test_real_annotations_keep_their_area(real_data, name, chosen):
    path = real_data / "annotations" / name
    _, found = read_areas(path)
    shapes = [area.shape for area in found if chosen in (None, area.name.split(":")[0])]
    area = shapely.union_all(shapely.make_valid(shapes))
    outlines, _ = composing.outlines_of(path, found, Box(0, 0, 200_000, 200_000), chosen)
    box = Box(*area.bounds)
    grid = Grid.over(box, max(box.width, box.height) / 2000)
    assert (outlines.on(grid) == 1).sum() * grid.step**2 == pytest.approx(area.area, rel=0.02)
