import pickle
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from pydantic import TypeAdapter

from napari_patcher.errors import FileError, SettingError
from napari_patcher.export.naming import file_name
from napari_patcher.export.options import ExportOptions
from napari_patcher.export.planning import plan_export
from napari_patcher.slides.case_names import SlideName

SLIDES = [Path(f"case_{case}_match_1_h&e.tif") for case in (61, 7, 8)]
LABELS = ["bénin", "high-grade", "bénin"]


def cohort(cases):
    return [Path(f"case_{n}_{stain}.tif") for n in range(cases) for stain in ("h&e", "sox10")]


def planned(tmp_path, text, encoding="utf-8", slides=SLIDES, **options):
    (tmp_path / "cases.csv").write_bytes(text.encode(encoding))
    return plan_export(slides, ExportOptions(case_table=tmp_path / "cases.csv", **options))


def test_options_survive_json():
    options = ExportOptions(target_mpp=0.5, case_table=Path("ø.csv"), splits=(8, 1, 1))
    adapter = TypeAdapter(ExportOptions)
    assert adapter.validate_json(adapter.dump_json(options)) == options


@pytest.mark.parametrize(
    "wrong",
    [
        {"size_px": 0},
        {"size_px": 10**6},
        {"size_px": 9, "target_mpp": 1},
        {"target_mpp": float("nan")},
        {"image_format": "gif"},
        {"layout": "shards", "images": False},
        {"splits": (1, 1)},
        {"splits": (1, -1, 1)},
        {"class_column": "grade"},
    ],
)
def test_wrong_options_are_refused(wrong):
    with pytest.raises(SettingError):
        ExportOptions(**wrong)


def test_names_are_distinct_whatever_the_order():
    paths = [Path(p) for p in ("x/a.tif", "y/A.TIF", "a~2.png", "a.1.ome.tif", "a.2.ome.tif")]
    plan = plan_export(paths, ExportOptions())
    assert [slide.name for slide in plan] == ["a", "A~3", "a~2", "a.1", "a.2"]
    assert pickle.loads(pickle.dumps(plan)) == plan_export(paths[::-1], ExportOptions())[::-1]


def test_file_names_are_safe_on_every_system():
    names = {"<b>x": "%3Cb%3Ex", "..": "%2E%2E", "a/b": "a%2Fb", "NUL": "%4EUL", "h&e 病": "h&e 病"}
    assert {name: file_name(name) for name in names} == names
    assert len(file_name("病" * 200).encode()) < 200


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("case,class\n61,bénin\n7,high-grade\n8,bénin\n", "utf-8"),
        ("Study;;\r\n\r\nCase ID;Age;GRADE\r\n061;5;bénin\r\n7;6;high-grade\r\n8;;bénin", "utf-8"),
        ("Case\tOutcome\nCase 61\t bénin\n\n7.0\thigh-grade\ncase_008\tBénin\n", "utf-16"),
        ("slide,label\ncase_61_match_1_H&E.tif,bénin\n7,high-grade\n8,bénin\n8,\n", "utf-8-sig"),
        ("Patient name,Dx\n61,bénin\0\n7,High grade\n7,high-grade\n8,bénin", "utf-8"),
        ("ID,Sample no,Case,Class\n7,7,61,bénin\n8,8,7,high-grade\n61,61,8,bénin\n", "utf-8"),
        ("Results\ncase,class\n61,bénin\ncase,class\n7,high-grade\n8,bénin\nTotal\n", "utf-8"),
    ],
)
def test_case_tables_as_people_save_them(tmp_path, text, encoding):
    assert [slide.label for slide in planned(tmp_path, text, encoding)] == LABELS


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (["Cases"], [], [None, "Case no.", "Final", "Age"]):
        sheet.append(row)
    for case, label in (("007", "high-grade"), (61, "bénin"), (8.0, None)):
        sheet.append([None, case, label, 50])
    sheet.merge_cells("C5:C6")
    book.save(tmp_path / "cases.xlsx")
    options = ExportOptions(case_table=tmp_path / "cases.xlsx", class_column="final")
    assert [slide.label for slide in plan_export(SLIDES, options)] == LABELS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,class\n61,a\n061,b\n", "“a” in row 2 and “b” in row 3"),
        ("case,grade,diagnosis\n61,a,b\n", "“grade” or “diagnosis”"),
        ("case,x,y\n61,a,b\n", "“x” or “y” hold the class"),
        ("id,case,class\n61,1,a\n", "none of these slides"),
        ("case,patient label\n61,Ann\n7,Ann\n", "hold the class"),
        ("case,class\n1,a\n", "none of these slides"),
        ("61,a\n7,b\n", "no row of headings"),
        ("case,class\n61,a, b\n", "row 2 has more cells"),
        ('case,class\n61,"a\n7,b\n', "not a table"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        planned(tmp_path, text)


def splits_of(paths, **options):
    plan = plan_export(paths, ExportOptions(splits=(70, 15, 15), **options))
    return {(slide.case, slide.split) for slide in plan}


def test_splits_are_by_case_and_seeded():
    splits = splits_of(cohort(400))
    assert len(splits) == 400
    counts = Counter(split for _, split in splits)
    assert [counts[name] for name in ("train", "validation", "test")] == [280, 60, 60]
    assert splits_of(cohort(400)[::-1]) == splits != splits_of(cohort(400), seed=1)


def test_each_class_is_divided_in_the_same_shares(tmp_path):
    text = "case,class\n" + "".join(
        f"{case},{'rare' if case < 10 else 'usual'}\n" for case in range(50)
    )
    plan = planned(tmp_path, text, slides=cohort(50), splits=(60, 20, 20))
    cases = {(slide.case, slide.label, slide.split) for slide in plan}
    counts = Counter((label, split) for _, label, split in cases)
    assert [counts["rare", split] for split in ("train", "validation", "test")] == [6, 2, 2]
    assert [counts["usual", split] for split in ("train", "validation", "test")] == [24, 8, 8]


@pytest.mark.parametrize("seed", range(12))
def test_a_few_cases_leave_no_split_empty_that_could_be_filled(seed):
    for cases in (1, 2, 3):
        found = {split for _, split in splits_of(cohort(cases), seed=seed)}
        assert len(found) == cases
        assert "train" in found


def test_a_patients_cases_stay_together_and_an_unknown_patient_joins_no_split(tmp_path):
    text = "case,patient\n" + "".join(f"{case},P{case // 3}\n" for case in range(30))
    plan = planned(tmp_path, text, slides=cohort(31), splits=(1, 1, 1))
    assert len({(int(slide.case) // 3, slide.split) for slide in plan}) == 11
    assert [slide.case for slide in plan if slide.split == "unassigned"] == ["30", "30"]


def test_a_patients_number_is_the_same_with_thousands_set_apart(tmp_path):
    text = "case;MRN;Concept ID;class\n61;1.017;5;a\n61;1017;5;a\n7;1 017;5;a\n8;117;5;a\n"
    first, second, third = planned(tmp_path, text, splits=(1, 1, 1))
    assert first.split == second.split != third.split


def test_a_class_may_be_named_like_another_patient(tmp_path):
    plan = planned(tmp_path, "case,surname,class\n61,Spitz,blue\n7,Blue,Spitz\n", codes=True)
    assert [slide.label for slide in plan] == ["blue", "Spitz", ""]


def test_grouping_by_hand_overrides_the_names():
    (slide,) = plan_export(
        [Path("x.tif")], ExportOptions(), {Path("x.tif"): SlideName("9", "", "PAS")}
    )
    assert (slide.case, slide.stain) == ("9", "PAS")
