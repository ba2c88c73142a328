"""What the usual headings of a case table stand for."""

import re
import unicodedata
from enum import Enum, auto

from napari_patcher.tables import heading


class Kind(Enum):
    """What a column holds."""

    CASE = auto()
    SLIDE = auto()
    ID = auto()
    """A bare `id` or `name`, which may be the slide's, the case's or the patient's."""
    PATIENT = auto()
    PATIENT_NAME = auto()
    BIRTH = auto()
    CLASS = auto()
    DIAGNOSIS = auto()
    OUTCOME = auto()
    """Like `DIAGNOSIS`, it gives the class where no column of an earlier kind does."""
    DETAIL = auto()
    """Neither a class nor anything that tells patients apart."""
    UNKNOWN = auto()


# A space stands for a space or none.
_NUMBER = r"(?:id|ids|identifier|n|no|nr|num|number|nummer|numero|code|key|ref|uid)"
_OF = rf"(?: (?:{_NUMBER}|name))*"
_PERSON = (
    r"(?:patients?|pat|pt|subject|subj|participant|person|individual|donor|proband"
    r"|patienten|patiente|paciente|paziente|pacjent|pasient)"
)
_PATTERNS = {
    Kind.PATIENT_NAME: (
        rf"(?:{_PERSON} s? )(?:name|initials)|name of {_PERSON}|initials"
        rf"|(?:{_PERSON} )?(?:sur|last|first|family|given|fore|full|nach|vor) name"
        r"|nom|prenom|nombre|apellidos?|cognome|naam|(?:efter|for)?navn"
    ),
    Kind.PATIENT: (
        rf"(?:\w+\s)?{_PERSON} {_NUMBER}|(?:{_NUMBER} (?:of|de|del|du)? |anon\w* |study )?{_PERSON}"
        rf"|(?:\w+\s)?(?:{_PERSON} )?(?:mrn|pid|empi|mpi|urn|uhid|nhs|nhi|chi|ssn|cpr|bsn|ipp|nhc"
        rf"|pesel|usubjid|pseudonym|(?:medical|med|health) (?:record|rec))(?: {_NUMBER})?"
        rf"|(?:(?:{_PERSON}|hospital) )?"
        rf"(?:record|hosp|hospital|chart|unit|mr|ur|national|personal|social security) {_NUMBER}"
    ),
    Kind.BIRTH: r"d o b|date of birth|birth (?:date|day)|born|geburtsdatum",
    Kind.CASE: rf"(?:cases?|accession|acc|fall){_OF}|(?:lab|pathology|histology) {_NUMBER}",
    Kind.SLIDE: rf"(?:slide|file|image|sample|specimen|wsi){_OF}",
    Kind.ID: r"id|name",
    Kind.CLASS: r"class(?: name)?|label",
    Kind.DIAGNOSIS: (
        rf"(?!{_PERSON} label)(?:\w+\s)?(?:class|label|category)"
        r"|(?:(?!of\b|at\b)\w+\s)*(?:grade|diagnosis)"
    ),
    Kind.OUTCOME: (
        r"outcome|result|dx|classification|grading|group|type|subtype|stage|score|target"
        r"|diagnose|diagnostic|diagnostico|diagnosi|grad|grado|klasse|classe|clase"
        r"|histology|(?:histo)?pathology|(?:lesion|tumou?r)(?: type)?|c mi[nl](?: score)?"
    ),
    Kind.DETAIL: (
        rf"(?!.*\b(?:hospital|centre|center|site)\b.*\b{_NUMBER}$)"
        r"(?:\w+\s)?(?:age|sex|gender|date|year|site|side|eye|location|laterality|stain|scanner"
        r"|block|section|notes?|comments?|remarks?|pathologist|hospital|centre|center|size"
        r"|thickness)(?:\s\w+)*"
    ),
}
IDENTIFYING = (Kind.CASE, Kind.SLIDE, Kind.ID, Kind.PATIENT, Kind.PATIENT_NAME, Kind.BIRTH)


def kind_of(title: str) -> Kind:
    """Return what a column holds, by a heading such as `Hospital #` or `Grade (0 to 4)`."""
    kind = _kind_of(title.replace("#", " no "))
    return _kind_of(re.sub(r"\(.*\)", "", title)) if kind is Kind.UNKNOWN else kind


def _kind_of(title: str) -> Kind:
    letters = unicodedata.normalize("NFKD", heading(title))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    for kind, pattern in _PATTERNS.items():
        if re.fullmatch(pattern.replace(" ", " ?"), plain):
            return kind
    return Kind.UNKNOWN
