"""Where data comes from. Whatever is made from several inputs has the least safe provenance among them."""

from typing import Literal, get_args

Provenance = Literal["real", "like-real", "synthetic", "private"]  # files and exports call it the origin
PROVENANCES: tuple[Provenance, ...] = get_args(Provenance)  # from the least safe to the safest
PUBLIC: Provenance = "private"  # public data, such as an agency's counts, makes nothing less safe


def least_safe(*labels: Provenance) -> Provenance:
    """Give the provenance of a table that joins data with these `labels`."""
    return min(labels, key=PROVENANCES.index, default=PUBLIC)


def made_from(*labels: Provenance) -> Provenance:
    """Give the provenance of a model or of new trips that are made from data with these `labels`, unblurred."""
    label = least_safe(*labels)
    return "like-real" if label == "real" else label


def shows_people(label: Provenance) -> bool:
    """Tell whether data with this `label` may show what single people did."""
    return label in ("real", "like-real")


def provenance_named(text: str) -> Provenance:
    """Read the `text` of a mark in a file. One that is unknown is taken as real."""
    return next((label for label in PROVENANCES if label == text.strip().casefold()), "real")
