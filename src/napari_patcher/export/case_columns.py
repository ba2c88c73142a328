"""Which columns of a case table give the class and the patient. Where that is unsure, it asks."""

from collections import defaultdict
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.export.classes import CLASS_WORD
from napari_patcher.export.headings import IDENTIFYING, Kind, kind_of
from napari_patcher.export.identifiers import identifier, looks_like_identifier
from napari_patcher.export.options import NO_COLUMN, ExportOptions
from napari_patcher.tables import Table, heading
from napari_patcher.wording import listed

_NO_VALUE = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null"}
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "low", "high"}
_MOST_UNREPEATED_CLASSES = 8
_MOST_WORDS_A_CLASS = 4
_MOST_CASES_A_PATIENT = 4
"""On average. A column whose values repeat more often is a site, a sex or the like."""


def setting(what: str) -> str:
    """Return what the app and the command call the setting for the column of `what`."""
    return f"{what.capitalize()} column (--{what}-column)"


def has_value(cell: str) -> bool:
    return cell.strip().casefold().rstrip(".") not in _NO_VALUE


class CaseColumns:
    """The columns of a case table, by their headings."""

    def __init__(self, path: Path, table: Table, options: ExportOptions) -> None:
        self._path, self._table, self._options = path, table, options
        self._titles = dict(zip(table.headings, table.titles, strict=True))
        self._kinds = {name: kind_of(title) for name, title in self._titles.items() if name}

    def of_kind(self, *kinds: Kind) -> list[str]:
        return [name for kind in kinds for name, found in self._kinds.items() if found is kind]

    def key_columns(self) -> list[str]:
        """Return the columns by which a slide's row may be found, the likeliest first."""
        if named := self._options.case_column:
            return [self._named(named)]
        others = self.of_kind(Kind.ID) or self.of_kind(Kind.PATIENT, Kind.PATIENT_NAME)
        return self._single(self.of_kind(Kind.CASE, Kind.SLIDE) or others)

    def patients(self) -> list[tuple[str, ...]]:
        """Return each way to tell a patient: a column of numbers, or all parts of the name."""
        if self._options.cases_are_patients:
            return []
        if named := self._options.patient_column:
            return [(self._named(named),)]
        if numbers := [n for n in self._single(self.of_kind(Kind.PATIENT)) if self.cells(n)]:
            return [(name,) for name in numbers]
        names = [name for name in self.of_kind(Kind.PATIENT_NAME) if self.cells(name)]
        return [tuple(names)] if names else []

    def label(self, key: str) -> str:
        """Return the column of the classes, or "" if the table has none."""
        named, patient = self._options.class_column, heading(self._options.patient_column)
        if named.casefold() == NO_COLUMN:
            return ""
        if named:
            column = self._named(named)
            if column in (key, patient) or self._kinds[column] in IDENTIFYING:
                cause = "identifies cases or patients, so it cannot be the class"
                raise FileError(self._path, f"{self.quoted([column])} {cause}")
            return column
        # A table of two columns is there for the second, whatever that is called.
        unsure = (Kind.UNKNOWN, Kind.DETAIL) if len(self._kinds) == 2 else (Kind.UNKNOWN,)
        for kind in (Kind.CLASS, Kind.DIAGNOSIS, Kind.OUTCOME, *unsure):
            found = [n for n in self.of_kind(kind) if n not in (key, patient) and self.cells(n)]
            if (
                len(found) == 1
                and not self._identifies(found[0], key)
                and (kind not in unsure or self._holds_classes(found[0], key))
            ):
                return self._single(found)[0]
            if found:
                raise FileError(
                    self._path,
                    f"does {self.quoted(found)} hold the class? Give its heading, or “{NO_COLUMN}”,"
                    f" as {setting('class')}. Give a column of patients as {setting('patient')}.",
                )
        return ""

    def check_for_patients(self, case: str, label: str) -> None:
        """Raise a question if a column that is not recognised repeats as patients would."""
        others = self.of_kind(Kind.ID, Kind.BIRTH, Kind.UNKNOWN)
        if found := [n for n in others if n not in (case, label) and self._groups_cases(n, case)]:
            raise FileError(
                self._path,
                f"does {self.quoted(found)} name the patient? Some cases share a value there. Give "
                f"its heading as {setting('patient')}, or “{NO_COLUMN}” if no patient has two "
                "cases.",
            )

    def cells(self, column: str) -> list[str]:
        return [row[column] for _, row in self._table.rows if has_value(row[column])]

    def quoted(self, columns: list[str]) -> str:
        return " or ".join(f"“{self._titles[name]}”" for name in columns)

    def _identifies(self, column: str, key: str) -> bool:
        cells = self.cells(column)
        keys = [identifier(cell) for cell in self.cells(key)]
        could_be_grades = len(cells) <= 3 and all(map(str.isdecimal, cells))
        repeats_key = list(map(identifier, cells)) == keys and not could_be_grades
        never_repeats = len(set(cells)) == len(cells) > _MOST_UNREPEATED_CLASSES
        return repeats_key or never_repeats or any(map(looks_like_identifier, cells))

    def _holds_classes(self, column: str, key: str) -> bool:
        """Return whether its cells name classes, or repeat over more cases than patients have."""
        cells = [heading(cell) for cell in self.cells(column)]
        if max(len(cell.split()) for cell in cells) > _MOST_WORDS_A_CLASS:
            return False
        named = sum(c in _ANSWERS or any(map(CLASS_WORD.fullmatch, c.split())) for c in cells)
        cases = set(map(identifier, self.cells(key))) if self._kinds[key] is Kind.CASE else ()
        values = len(set(cells))
        return (
            2 * named > len(cells) or min(len(cases), len(cells)) > _MOST_CASES_A_PATIENT * values
        )

    def _groups_cases(self, column: str, case: str) -> bool:
        cases = defaultdict(set)
        for _, row in self._table.rows:
            if has_value(row[column]):
                cases[identifier(row[column])].add(identifier(row[case]))
        sizes = list(map(len, cases.values()))
        rarely_repeats = sum(sizes) <= _MOST_CASES_A_PATIENT * len(sizes)
        numbered = any(map(looks_like_identifier, self.cells(column)))
        repeats = len(sizes) > 1 and max(sizes) > 1
        return repeats and (numbered or (rarely_repeats and not cases.keys() <= _ANSWERS))

    def _named(self, title: str) -> str:
        if heading(title) not in self._kinds:
            titles = listed((self._titles[name] for name in self._kinds), most=30)
            raise FileError(self._path, f"has no column “{title}”; its columns are {titles}")
        return self._single([heading(title)])[0]

    def _single(self, columns: list[str]) -> list[str]:
        for name in columns:
            if self._table.headings.count(name) > 1:
                raise FileError(self._path, f"has more than one column {self.quoted([name])}")
        return columns
