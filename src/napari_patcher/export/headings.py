"""What the usual headings of a case table stand for."""

import re
import unicodedata
from enum import Enum, auto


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
        rf"|(?:{_PERSON} )?(?:mrn|pid|empi|mpi|urn|uhid|nhs|nhi|chi|ssn|cpr|bsn|ipp|nhc|pesel"
        rf"|usubjid|pseudonym|(?:medical|med|health) (?:record|rec))(?: {_NUMBER})?"
        rf"|(?:record|hospital|chart|unit|mr|ur|national|personal|social security) {_NUMBER}"
    ),
    Kind.BIRTH: r"d o b|date of birth|birth (?:date|day)|born|geburtsdatum",
    Kind.CASE: rf"(?:cases?|accession|acc|fall){_OF}|(?:lab|pathology|histology) {_NUMBER}",
    Kind.SLIDE: rf"(?:slide|file|image|sample|specimen|wsi){_OF}",
    Kind.ID: r"id|name",
    Kind.CLASS: r"class|label",
    Kind.DIAGNOSIS: rf"(?!{_PERSON} label)(?:\w+\s)?(?:class|label|grade|diagnosis|category)",
    Kind.OUTCOME: (
        r"outcome|result|dx|classification|grading|group|type|subtype|stage|score|target"
        r"|diagnose|diagnostic|diagnostico|diagnosi|grad|grado|klasse|classe|clase"
    ),
    Kind.DETAIL: (
        r"(?:\w+\s)?(?:age|sex|gender|date|year|site|side|eye|location|laterality|stain|scanner"
        r"|block|section|notes?|comments?|remarks?|pathologist|hospital|centre|center|size"
        r"|thickness)(?:\s\w+)*"
    ),
}
IDENTIFYING = (Kind.CASE, Kind.SLIDE, Kind.ID, Kind.PATIENT, Kind.PATIENT_NAME, Kind.BIRTH)


def kind_of(heading: str) -> Kind:
    """Return what a column holds, by its heading as `tables.heading` spells it."""
    letters = unicodedata.normalize("NFKD", heading)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    for kind, pattern in _PATTERNS.items():
        if re.fullmatch(pattern.replace(" ", " ?"), plain):
            return kind
    return Kind.UNKNOWN
