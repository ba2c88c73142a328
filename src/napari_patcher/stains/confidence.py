"""The words for how sure a match is, and for each doubt. They are in users' files."""

from enum import StrEnum

POOR_FIT = "poor fit"
TISSUE_MISSING = "tissue missing"
PAIRING_UNSURE = "pairing unsure"
OFF_THE_BAND = "off the band"
POOR_PAIR = "poor pair"


class Confidence(StrEnum):
    """How sure it is that a match shows the same place."""

    SURE = "sure"
    LIKELY = "likely"
    UNSURE = "unsure"
    CONFIRMED = "confirmed"
    BY_HAND = "set by hand"

    @property
    def reason(self) -> str:
        return {
            Confidence.SURE: "the texture agrees here",
            Confidence.LIKELY: "the band agrees here, though the texture differs",
            Confidence.UNSURE: "look before you take it",
            Confidence.CONFIRMED: "you said that it is the same place",
            Confidence.BY_HAND: "you placed it, or the ends of its stretch",
        }[self]
