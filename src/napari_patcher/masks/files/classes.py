"""Which of a mask file's classes are the epithelium, the stroma, and holes in them."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from enum import Enum, auto
from pathlib import Path

from natsort import natsorted

from napari_patcher.errors import FileError
from napari_patcher.wording import listed

ClassNames = str | Sequence[str] | None
"""One class, several with commas between them, or a sequence of either."""


class AmbiguousClass(FileError):
    """It is not clear which class is the epithelium. Pass one or more of `choices` as that."""

    def __init__(self, path: Path | str, choices: Sequence[str], asked: str | None = None) -> None:
        named = listed(f'"{choice}"' for choice in choices)
        doubt = f'has no class "{asked}"' if asked else "does not say which class is the epithelium"
        advice = f"choose among {named}" if len(choices) > 1 else f"choose {named} if that is it"
        super().__init__(path, f"{doubt}; {advice} (in a command, with --mask-class)")
        self.choices = tuple(choices)
        self.args = (path, self.choices, asked)  # lets it cross from a worker process


class Role(Enum):
    """What a class's name says that it is."""

    LESION = auto()
    """A subclass of `Lesion`, which gives its name to the patches in it."""
    LEFT_OUT = auto()
    EXCLUSION = auto()
    GLASS = auto()
    IGNORED = auto()
    STROMA = auto()
    EPITHELIUM = auto()


_OTHER_THINGS = (
    r"tumou?r|carcinoma|cancer|melanoma|metasta|necro|immune|inflamm|lymph|vessel|blood|nerve"
    r"|muscle|adipose|art[ei]fact|debris|ignore|gland|follic|mito[st]"
    r"|\b(?:fat|folds?|ink|keratin|nests?|roi|other|nucle\w+)\b"
)
_NEGATED = r"(?!.*\b(?:sub|peri|non|not|no|without)\W*epi)"
LESION, LEAVE_OUT = "Lesion", "Leave out"
_ROLES = {
    Role.LEFT_OUT: r"(?:le(?:ave|ft) ?out|folds?|cautery|blur|out of focus|art[ei]facts?)\W*\d*",
    # The CAMELYON sets, whose files are ASAP's usual model, call their exclusions `_2`.
    Role.EXCLUSION: r".*\bexclu.*|holes?\W*\d*|_2",
    Role.GLASS: r"(?:glass|background|whitespace)\W*\d*|ignore\*",
    # QuPath ends the names of classes that it ignores with a star.
    Role.IGNORED: r".*\*",
    Role.STROMA: r"(?:stroma|dermis|(?:lamina|substantia)\W*propria|connective\W*tissue)\W*\d*",
    Role.EPITHELIUM: (
        rf"{_NEGATED}(?:.*epi(?:th?el(?!ial|ioid)|dermis).*|epi\W*\d*"
        rf"|(?!.*(?:{_OTHER_THINGS})).*\bepi(?:thelial|dermal).*)"
    ),
}
_SOMETHING_ELSE = re.compile(rf"{_OTHER_THINGS}|epi(?:thel|derm)|^(?:whole\W*)?tissue\W*\d*$")
"""Even as a file's only class, such a one is not taken for the epithelium unasked."""
_SAME_TISSUE = re.compile(
    r"\bepi\w*|(?:ab)?normal|benign|malignant|atypi\w+|(?:dys|hyper|neo)plas\w+|low|high|grade|[\W\d]"
)
"""Names that differ only in this are of one tissue, unlike `squamous` and `glandular`."""
_MISSPELT = 0.8


def role_of(name: str) -> Role | None:
    """Return the role of the innermost subclass that has one."""
    if len(parts := parts_of(name)) > 1 and parts[0] == LESION.casefold():
        return Role.LESION
    return next(filter(None, map(_role_of_part, reversed(parts))), None)


def parts_of(name: str) -> list[str]:
    """Return a class and its subclasses, in the form in which names are compared."""
    return [unicodedata.normalize("NFC", part).strip().casefold() for part in name.split(":")]


def with_parents(names: Collection[str]) -> list[str]:
    """Return the classes to choose from: `names`, and each parent of several of them."""
    bases = [name.split(":")[0].strip() for name in names]
    return natsorted({*names, *(base for base in bases if bases.count(base) > 1)})


def asked_names(asked: ClassNames, names: Collection[str]) -> list[str]:
    """Return each name that was asked for. A string is split unless it is one of the classes."""
    words = []
    for text in [asked] if isinstance(asked, str) else asked or ():
        words += [text] if classes_under(text, names) else text.split(",")
    return [word.strip() for word in words if word.strip()]


def classes_under(asked: str, names: Collection[str]) -> list[str]:
    """Return the class `asked` and its subclasses, less those that say they are no epithelium."""
    wanted = parts_of(asked)
    found = [name for name in names if set(wanted) <= set(parts_of(name))]
    kept = [name for name in found if role_of(name) in (role_of(asked), Role.EPITHELIUM, None)]
    return kept or found


def check_found(path: Path, asked: Sequence[str], names: Collection[str]) -> None:
    """Raise if no class that was asked for is there, or if one looks misspelt.

    One list serves a whole cohort, and not every slide has every class.
    """
    taken = {name for word in asked for name in classes_under(word, names)}
    others = [part for name in names if name not in taken for part in parts_of(name)]
    for word in asked:
        if classes_under(word, names):
            continue
        own = parts_of(word)[-1]
        alike = [part for part in others if re.findall(r"\d", part) == re.findall(r"\d", own)]
        if not taken or get_close_matches(own, alike, cutoff=_MISSPELT):
            raise AmbiguousClass(path, with_parents(names), word)


def are_one_tissue(names: Collection[str]) -> bool:
    """Return whether classes that are all called epithelium differ only by grade or subclass."""
    naming = (
        next(part for part in parts_of(name) if _role_of_part(part) is Role.EPITHELIUM)
        for name in names
    )
    return len({_SAME_TISSUE.sub("", _plain(part)) for part in naming}) == 1


def is_something_else(name: str) -> bool:
    """Return whether a name is a usual word for something other than epithelium."""
    return any(_SOMETHING_ELSE.search(_plain(part)) for part in parts_of(name))


def _role_of_part(part: str) -> Role | None:
    return next((role for role, rule in _ROLES.items() if re.fullmatch(rule, _plain(part))), None)


def _plain(part: str) -> str:
    """Return a name without accents, and with spaces for the underscores between its words."""
    letters = (c for c in unicodedata.normalize("NFD", part) if not unicodedata.combining(c))
    return re.sub(r"(?<=.)_", " ", "".join(letters))
