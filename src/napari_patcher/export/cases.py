"""The case table: each case's class and patient, from a spreadsheet that someone keeps by hand."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.export.options import ExportOptions
from napari_patcher.slides.names import SUFFIXES, slide_name
from napari_patcher.tables import heading, read_table

_ID = r"(?: ?(?:id|no|nr|num|number|name|code))?"
_PATIENT = rf"(?:patient|subject){_ID}"
_CASE = (rf"cases?{_ID}", rf"(?:slide|file|image|sample|specimen){_ID}", "id|name", _PATIENT)
_CLASS = ("class|label", r"(?:\w+ )?(?:class|label|grade|diagnosis|category)")
"""The headings that are recognised, the likeliest first."""
_NO_VALUE = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null"}


@dataclass(frozen=True, slots=True)
class CaseFacts:
    label: str = ""
    patient: str = ""


def identifier(text: str) -> str:
    """Spell a name so that `Case 061`, `case_61` and `61.0` are all the same."""
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", text).casefold().strip())
    words = [word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", text)]
    return " ".join(words[1:] if words[:1] == ["case"] and words[1:] else words)


class CaseTable:
    """Rows by case, or by slide where they name whole slides."""

    def __init__(self, path: Path, options: ExportOptions) -> None:
        self.path = path
        cases = (re.escape(heading(options.case_column)),) if options.case_column else _CASE
        table = read_table(
            path,
            lambda row: sum(map(bool, row)) > 1 and bool(_matching(row, cases)),
            f"“{options.case_column or 'case'}” and at least one more column",
        )
        self._headings = [name for name in table.headings if name]
        case = self._column("case", options.case_column, _CASE)
        patient = self._column("patient", options.patient_column, (_PATIENT,))
        label = self._class_column(options.class_column, case, patient)
        self.has_patients = bool(patient)
        spellings = _commonest([row[label] for _, row in table.rows] if label else [])
        self._rows: dict[str, list[tuple[int, CaseFacts]]] = defaultdict(list)
        for number, row in table.rows:
            facts = CaseFacts(
                spellings.get(_plain(row[label]), "") if label else "",
                identifier(row[patient]) if patient and _plain(row[patient]) else "",
            )
            name = slide_name(row[case]) if row[case].lower().endswith(SUFFIXES) else row[case]
            self._rows[identifier(name)].append((number, facts))

    def find(self, slide: str, case: str) -> CaseFacts | None:
        """Return what the table says of the slide, or else of its case."""
        for name in (slide, case):
            if (key := identifier(name)) and (rows := self._rows.get(key)):
                return CaseFacts(
                    self._agreed(name, "class", {n: facts.label for n, facts in rows}),
                    self._agreed(name, "patient", {n: facts.patient for n, facts in rows}),
                )
        return None

    def _agreed(self, name: str, what: str, values: dict[int, str]) -> str:
        rows = {value: number for number, value in values.items() if value}
        if len(rows) > 1:
            found = " and ".join(f"“{value}” in row {number}" for value, number in rows.items())
            raise FileError(self.path, f"gives {name} more than one {what}: {found}")
        return next(iter(rows), "")

    def _class_column(self, named: str, case: str, patient: str) -> str:
        if column := self._column("class", named, _CLASS):
            return column
        others = [name for name in self._headings if name not in (case, patient)]
        if len(self._headings) == 2 and others:
            return others[0]
        if not others:
            return ""
        raise FileError(self.path, f"name the column that holds the class: {', '.join(others)}")

    def _column(self, what: str, named: str, patterns: tuple[str, ...]) -> str:
        found = _matching(self._headings, (re.escape(heading(named)),) if named else patterns)
        if named and not found:
            listed = ", ".join(self._headings)
            raise FileError(self.path, f"has no column “{named}”; its columns are {listed}")
        if len(found) > 1:
            raise FileError(
                self.path, f"name the column that holds the {what}: {' or '.join(found)}"
            )
        return found[0] if found else ""


def _matching(headings: list[str], patterns: tuple[str, ...]) -> list[str]:
    found = ([name for name in headings if re.fullmatch(pattern, name)] for pattern in patterns)
    return next(filter(None, found), [])


def _plain(cell: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")
    return "" if text in _NO_VALUE else text


def _commonest(labels: list[str]) -> dict[str, str]:
    """Map each class to its commonest spelling, so that `Benign` and `benign` are one class."""
    counts = Counter(" ".join(unicodedata.normalize("NFC", label).split()) for label in labels)
    ranked = sorted(counts, key=lambda label: (counts[label], label))
    return {_plain(label): label for label in ranked if _plain(label)}
