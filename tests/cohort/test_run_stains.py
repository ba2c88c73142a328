"""Runs in which a case's other stains take the patches of one slide."""

import shutil
from collections import defaultdict

import pytest
from cohorts import decide, rows, statuses

from napari_patcher.cli import main
from napari_patcher.cohort.running import run_cohort
from napari_patcher.sample.files import write_sample

COUNTING = """
from napari_patcher.workspace.workspace import Workspace

def counting(method):
    def counted(self, *arguments):
        with open({log!r}, "a") as log:
            log.write(f"{{method.__name__}} {{self.slide.title}}\\n")
        return method(self, *arguments)
    return counted

Workspace.first_mask = counting(Workspace.first_mask)
Workspace.selection = counting(Workspace.selection)
"""


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("case"), mpp=3, stains=["H&E", "Melan-A"])


def run(slides, out):
    return run_cohort(slides, out, match_stains=True, workers=1)


def test_the_same_places_share_an_id_and_follow_the_review(case, tmp_path):
    run(case, tmp_path / "out")
    places = defaultdict(list)
    for row in rows(tmp_path / "out"):
        places[row["match_id"]].append(row)
    pairs = [found for found in places.values() if len(found) == 2]
    assert len(pairs) > 0.8 * len(places) > 10
    growths = sorted(float(second["side_um"]) / float(first["side_um"]) for first, second in pairs)
    assert (
        growths[0] == growths[-len(pairs) // 10] == 1
    )  # a match grows only where it cuts its band

    chosen = [int(first["number"]) for first, _ in pairs[3:5]]
    decide(case[0], approve=chosen)
    summary = run(case, tmp_path / "out")
    assert len(summary.redone) == 2
    assert list(statuses(tmp_path / "out").values()) == [{"approved"}] * 2
    assert len(rows(tmp_path / "out")) == 4


def test_the_leader_is_masked_and_patched_once_for_all_its_stains(case, tmp_path, monkeypatch):
    # Workers are new interpreters, which take the run's path and so this start-up module.
    log = tmp_path / "calls.txt"
    (tmp_path / "sitecustomize.py").write_text(COUNTING.format(log=str(log)), "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    third = shutil.copy(case[1], tmp_path / case[1].name.replace("melan", "sox10"))
    assert third.name != case[1].name
    run_cohort([*case, third], tmp_path / "out", match_stains=True, workers=2)
    assert sorted(log.read_text().splitlines()) == [
        *("first_mask H&E", "first_mask Melan-A", "first_mask Sox-10", "selection H&E")
    ]
    assert {row["stain"] for row in rows(tmp_path / "out")} == {"H&E", "Melan-A", "Sox-10"}


def test_a_slide_with_its_own_review_gives_that_and_the_summary_says_so(case, tmp_path, capsys):
    decide(case[0], approve=[1, 2])
    decide(case[1], approve=[7])
    words = ["--out", str(tmp_path / "out"), "--match-stains", "--workers", "1"]
    assert main(["run", *map(str, case), *words]) == 0
    why = f"{case[1].name} is exported without its matches of {case[0].name}, as it has a review"
    assert why in capsys.readouterr().out
    found = [(row["stain"], row["number"], row["match_id"]) for row in rows(tmp_path / "out")]
    assert found == [("H&E", "1", ""), ("H&E", "2", ""), ("Melan-A", "7", "")]


def test_an_unrelated_section_gives_no_patch_and_says_why(case, real_data, tmp_path):
    other = shutil.copy(real_data / "stains/single_red.jpg", tmp_path / "case_1_match_1_sox10.jpg")
    summary = run([case[0], other], tmp_path / "out")
    assert {row["stain"] for row in rows(tmp_path / "out")} == {"H&E"}
    assert "does not match" in summary.describe()


@pytest.mark.parametrize("layout", ["flat", "shards"])
def test_complete_triplets_come_and_go_with_reruns(tmp_path, layout, capsys):
    case = write_sample(tmp_path / "case", mpp=4, stains=["H&E", "Melan-A", "Sox-10"])
    words = ["run", str(tmp_path / "case"), "--workers", "1", "--layout", layout, "--geojson"]
    words += ["--complete-triplets", "--out", str(out := tmp_path / "out")]
    assert main(words) == 1
    assert "add --match-stains" in capsys.readouterr().err

    def places():
        assert main([*words, "--match-stains"]) == 0
        files = {row["shard"] or row["file"] for row in rows(out)}
        assert files == {p.relative_to(out).as_posix() for p in out.rglob("*.[pt][na][gr]")}
        return len(rows(out)) / 3

    decide(case[0], approve=[3, 4, 5])
    complete = places()
    assert complete in (1, 2, 3)
    work = decide(case[2], approve=[1])  # its own review, in place of the matches
    assert places() == 0
    shutil.rmtree(work)
    assert places() == complete
    assert "Kept from an earlier run: 2 slides" in capsys.readouterr().out.split("Exported")[-1]


def test_a_stain_that_is_not_chosen_still_leads(case, tmp_path):
    decide(case[0], approve=[4, 5])
    words = ["--out", str(tmp_path / "out"), "--match-stains", "--workers", "1"]
    assert main(["run", *map(str, case), *words, "--stains", "melan"]) == 0
    found = [(row["stain"], row["number"], row["status"]) for row in rows(tmp_path / "out")]
    assert found == [("Melan-A", "4", "approved"), ("Melan-A", "5", "approved")]
