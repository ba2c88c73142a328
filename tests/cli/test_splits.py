"""A patient is in one split, and stays there."""

import shutil
from collections import Counter

import pytest
from cohorts import rows
from tiny_runs import THIRDS, approve, exported, run, write_cases, write_slides

from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.store import Store
from napari_patcher.workspace.match_review import with_partner
from napari_patcher.workspace.matching import new_partner


def cases(*numbers):
    return [f"case_{number}_he" for number in numbers]


@pytest.mark.parametrize(
    "names",
    [
        ("S24-100{}_A1_HE", "S24-100{}_B1_HE"),
        ("SP-24-100{}A", "sp24.0100{} block 2 sox10"),
        ("100{}-24_A1", "100{}-24_B2_HE"),
        ("case_{}a_he", "case_{}b_he"),
        ("P0{}_left", "P0{}_right"),
        ("patient {} 2019", "patient_{}_2021"),
        ("TCGA-AB-100{}-01Z-00-DX1", "TCGA-AB-100{}-01Z-00-DX2"),
        ("person{}/he", "person{}/melan"),
        ("patient_{}/slide_1", "patient_{}/slide_2"),
    ],
)
def test_one_patients_slides_share_a_split(slides, out, names):
    patients = [write_slides(slides, [name.format(n) for name in names]) for n in (1, 2, 3)]
    exported(slides, out, *THIRDS)
    splits = {row["slide_fingerprint"]: row["split"] for row in rows(out)}
    found = sorted([splits[file_fingerprint(path)] for path in paths] for paths in patients)
    assert found == [[split] * 2 for split in ("test", "train", "validation")]


@pytest.mark.parametrize(
    "names",
    [
        ["Jensen_A", "Jensen_B", "Hansen_A"],
        ["25_he", "25_he_2", "26_he"],
        ["normal_1", "tumour_1", "tumour_2"],
        ["P01_0001", "P01_0002", "P02_0001"],
        ["S23-1001_Jensen_HE", "S24-2002_Jensen_HE", "S24-2003_Hansen_HE"],
        ["Jensen_S23-1001", "Jensen_S24-2002", "Hansen_S24-2003"],
        ["Jensen/S23-1001", "Jensen/S24-2002", "Hansen/S24-2003"],
        ["case_1_Müller_he", "case_2_MÜLLER_he", "case_3_Li_he"],
        ["S23-1001_4455667_HE", "S24-2002_4455667_HE", "S24-2003_9988776_HE"],
        ["S23-1001_P017", "S24-2002_P017", "S24-2003_P018"],
        ["1001 Li", "1002 Li", "1003 Wu"],
        ["Jensen/IMG_1", "Jensen/IMG_2", "Hansen/IMG_3"],
    ],
)
def test_names_that_may_be_one_patients_are_asked_about(slides, out, names, capsys):
    first, second, third = write_slides(slides, names)
    assert run(slides, out, *THIRDS) == 1
    question = capsys.readouterr().err
    assert all(words in question for words in (first.name, second.name, "--patient-column"))
    assert "if they are not" in question
    assert not out.exists()

    lines = ["Slide,Patient", f"{first.name},7", f"{second.name},7", f"{third.name},8"]
    splits = exported(slides, out, *THIRDS, *write_cases(slides.parent, lines))
    assert splits[first.stem] == splits[second.stem] != splits[third.stem]


@pytest.mark.parametrize(
    ("names", "answer"),
    [
        (["slide_1", "slide_2", "sample_a"], ()),
        (["eye_study_1", "eye_study_2", "eye_study_3"], ()),
        (["benign_1", "benign_2", "malignant_3"], ()),
        (["benign/a", "benign/b", "high-grade/c"], ()),
        (["train/a", "train/b", "test/c"], ()),
        (["batch1_slide1", "batch1_slide2", "batch2_slide3"], ()),
        (["20240131_scan_1", "20240131_scan_2", "20240131_scan_3"], ()),
        (["S24-1001_A1_HE", "S24-1002_A1_HE", "SP24-1003_block_2_sox10"], ()),
        (["S24-1001_Jensen", "S24-1002_Hansen", "S24-1003_Larsen"], ()),
        (["case_1_match_1_he", "case_2_match_1_he", "case_3_unmatched_melan"], ()),
        (["S23-1001_Jensen", "S24-1002_Jensen", "S24-1003_Li"], ("--patient-column", "none")),
        (["S24-1001_20240131", "S24-1002_20240131", "S24-1003_20240201"], ()),
        (["left_1", "left_2", "right_3"], ("--patient-column", "none")),
    ],
)
def test_separate_cases_are_dealt_separately(slides, out, names, answer):
    write_slides(slides, names)
    assert len(set(exported(slides, out, *THIRDS, *answer).values())) == 3


@pytest.mark.parametrize(
    "heading",
    [
        *("MRN", "PatientID", "Pat.-Nr.", "Hospital number", "NHS No", "Patient's name"),
        *("Hospital #", "Hospital MRN", "Hospital record number", "Patient ID (anonymised)"),
    ],
)
def test_a_patient_column_is_found_under_its_usual_headings(slides, out, heading):
    write_slides(slides, cases(1, 2, 3))
    lines = [f"Case;{heading};Patient age;Grade", "1;12-034;5;a", "2;12034;6;a", "3;9;6;a"]
    splits = exported(slides, out, *THIRDS, *write_cases(slides.parent, lines))
    assert splits["case_1_he"] == splits["case_2_he"] != splits["case_3_he"]


def test_an_unknown_column_that_repeats_like_patients_is_asked_about(slides, out, capsys):
    write_slides(slides, cases(1, 2, 3))
    table = write_cases(slides.parent, ["Case,Who,Grade", "1,Ann,a", "2,Ann,a", "3,Bo,a"])
    assert run(slides, out, *THIRDS, *table) == 1
    assert "“Who” name the patient" in capsys.readouterr().err
    splits = exported(slides, out, *THIRDS, *table, "--patient-column", "who")
    assert splits["case_1_he"] == splits["case_2_he"] != splits["case_3_he"]


def test_a_column_of_yes_and_no_is_not_asked_about(slides, out):
    write_slides(slides, cases(1, 2, 3))
    table = write_cases(slides.parent, ["Case,Pigmented,Grade", "1,y,a", "2,y,a", "3,n,a"])
    assert len(set(exported(slides, out, *THIRDS, *table).values())) == 3


def test_a_table_of_slides_groups_them_by_its_cases(slides, out):
    write_slides(slides, ["x", "y", "z"])
    table = write_cases(slides.parent, ["Slide,Case,Grade", "x,1,a", "y,1,a", "z,2,a"])
    splits = exported(slides, out, *THIRDS, *table)
    assert splits["x"] == splits["y"] != splits["z"]


def test_a_copy_under_another_name_shares_the_split(slides, out):
    first, second, _ = write_slides(slides, cases(1, 2, 3))
    shutil.copy(first, second)
    splits = exported(slides, out, *THIRDS)
    assert splits["case_1_he"] == splits["case_2_he"] != splits["case_3_he"]


def test_a_slide_matched_by_hand_shares_the_split_though_it_has_its_own_review(slides, out):
    paths = write_slides(slides, ["case_1_he", "case_2_sox10", "case_3_he"])
    for path in paths:
        approve(path)
    with open_slide(paths[0]) as slide, open_slide(paths[1]) as other:
        store = Store(slide)
        store.save(with_partner(store.load(), new_partner(slide, other)), "Test")
    splits = exported(slides, out, *THIRDS)
    assert splits["case_1_he"] == splits["case_2_sox10"] != splits["case_3_he"]


@pytest.mark.parametrize("folder", ["out", "another"])
def test_added_cases_move_no_others_and_keep_the_balance(slides, out, home, folder):
    write_slides(slides, cases(4, 5, 6))
    before = exported(slides, out, *THIRDS)
    if folder == "out":
        shutil.rmtree(home / "splits")
    write_slides(slides, cases(1, 2, 3, 7, 8, 9))
    after = exported(slides, out.with_name(folder), *THIRDS)
    assert before.items() <= after.items()
    assert list(Counter(after.values()).values()) == [3, 3, 3]


def test_a_stain_that_some_cases_have_is_no_surname(slides, out):
    write_slides(slides, [*cases(1, 2, 3), "case_1_giemsa", "case_2_giemsa"])
    assert len(set(exported(slides, out, *THIRDS).values())) == 3


@pytest.mark.parametrize("other", ["work folder", "computer"])
def test_another_work_folder_moves_no_case(slides, out, home, tmp_path, other):
    first, second = tmp_path / "work_1", tmp_path / "work_2"
    first.mkdir(), second.mkdir()
    write_slides(slides, cases(4, 5, 6))
    before = exported(slides, out, *THIRDS, "--work", first)
    write_slides(slides, cases(1, 2, 3, 7, 8, 9))
    again = tmp_path / "elsewhere" / "out"
    if other == "computer":  # only the earlier export is at hand
        shutil.rmtree(home / "splits")
        again = out.with_name("again")
    assert before.items() <= exported(slides, again, *THIRDS, "--work", second).items()


def test_a_later_block_exported_alone_joins_its_patients_split(slides, out):
    write_slides(slides, [f"S24-100{n}_A1" for n in range(3)])
    (tested,) = (name for name, split in exported(slides, out, *THIRDS).items() if split == "test")
    (later,) = write_slides(slides.with_name("later"), [tested.replace("A1", "B1")])
    assert exported(later, out.with_name("more"), *THIRDS) == {later.stem: "test"}


def test_cases_found_to_be_one_patient_go_to_training_and_the_summary_says_so(slides, out, capsys):
    write_slides(slides, cases(1, 2, 3))
    exported(slides, out, *THIRDS)
    table = write_cases(slides.parent, ["Case,Patient", "1,A", "2,A", "3,A"])
    assert set(exported(slides, out.with_name("again"), *THIRDS, *table).values()) == {"train"}
    assert "(test to train)" in capsys.readouterr().out


def test_classes_from_the_review_are_balanced_among_the_slides_that_are_exported(slides, out):
    paths = write_slides(slides, cases(*range(1, 13)))
    for path, label in zip(paths, ["low", "high"] * 3, strict=False):
        approve(path, label)
    exported(slides, out, *THIRDS)
    assert len({(row["class"], row["split"]) for row in rows(out)}) == 6
