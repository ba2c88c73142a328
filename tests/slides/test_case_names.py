from pathlib import Path

import pytest

from napari_patcher.slides.case_names import SlideName, parse_name
from napari_patcher.stains.names import group_slides


@pytest.mark.parametrize(
    ("name", "case", "section", "stain"),
    [
        ("case_12_match_1_h&e", "12", "1", "H&E"),
        ("Case 012 - Match 01 - HE", "12", "1", "H&E"),
        ("case12match1H+E", "12", "1", "H&E"),
        ("H and E case-12", "12", "", "H&E"),
        ("case_12_match_1_melan", "12", "1", "Melan-A"),
        ("MelanA_case_100_match_20", "100", "20", "Melan-A"),
        ("case_12_MART-1", "12", "", "Melan-A"),
        ("case_12_match_1_SOX10", "12", "1", "Sox-10"),
        ("sox-10-case-12b-match-3", "12b", "3", "Sox-10"),
        ("case-12-sox10-2", "12", "", "Sox-10"),
        ("case_12_unmatched_3_h&e", "12", "", "H&E"),
        ("case_S21-0345_he", "s21_345", "", "H&E"),
        ("S24-1001_A1_HE", "s24_1001", "a1", "H&E"),
        ("HE SP-2024-001001B", "sp_2024_1001", "b", "H&E"),
        ("24S1001-2 sox10", "24s1001", "2", "Sox-10"),
        ("P01_0002_HE", "p1_2", "", "H&E"),
        ("lung3_ki67", "lung3", "", "Ki-67"),
        ("S100_HE", "s100", "", "H&E"),
        ("h2114153 melan", "h2114153", "", "Melan-A"),
        ("the_melanoma_showcase_2", "the_melanoma_showcase_2", "", ""),
        ("København 病理 HE", "københavn_病理", "", "H&E"),
        ("case_4_match_1_unheard", "4", "1", ""),
    ],
)
def test_names_are_read_in_their_usual_spellings(name, case, section, stain):
    assert parse_name(name) == SlideName(case, section, stain)


def grouped(*names):
    return [[path.as_posix() for path in group.paths] for group in group_slides(map(Path, names))]


def test_slides_of_one_section_are_grouped_with_the_he_first():
    assert grouped(
        "a/sox10 case 02 match 1.ome.tif",
        "case_10_match_1_he.tif",
        "z/case_2_match_1_h&e.TIF",
        "case_2_match_2_melan.svs",
    ) == [
        ["z/case_2_match_1_h&e.TIF", "a/sox10 case 02 match 1.ome.tif"],
        ["case_2_match_2_melan.svs"],
        ["case_10_match_1_he.tif"],
    ]


def test_a_second_slide_of_one_stain_stands_alone_and_says_why():
    names = ["case_1_he.tif", "case_1_he_rescan.tif", "case_1_sox10.tif"]
    first, second = group_slides(map(Path, names))
    assert first.stains == ("H&E", "Sox-10")
    assert second.paths == (Path("case_1_he_rescan.tif"),)
    assert "case_1_he.tif" in second.note


def test_folders_that_repeat_a_case_are_kept_apart():
    assert grouped("a/1_he.tif", "b/1_he.tif", "b/1_sox10.tif") == [
        ["a/1_he.tif"],
        ["b/1_he.tif", "b/1_sox10.tif"],
    ]


def test_unmatched_pieces_are_not_grouped():
    assert len(grouped("case_1_unmatched_1_he.tif", "case_1_unmatched_1_melan.tif")) == 2
