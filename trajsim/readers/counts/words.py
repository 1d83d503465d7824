"""The words that tables of counts have for vehicles, directions and turns."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from trajsim._support import TrajsimError
from trajsim.data import vehicle_class
from trajsim.readers.columns import plain
from trajsim.readers.counts.sources import Source

NO_CLASS = "none"  # in `classes`, for what is not to be read
BOTH = -1.0  # in place of a bearing
TOTALS = frozenset(
    "all total totals tot sum subtotal grandtotal combined gesamt insgesamt summe totalt totale totaal totaux".split()  # noqa: SIM905
)

_ALL_VEHICLES = {"", "any", "kfz", "vehicle", "vehicles", "veh", "motor", "motorised", "motorized", "traffic", *TOTALS}
# What surveys call their classes. The first that fits counts, and then the names of types in general.
_SURVEY_CLASSES = {
    "pedestrian": r"\b(peds?|pedestrians?|fussganger|walk(ing)?|foot)\b",
    "motorcycle": r"\b(motor ?(cycle|bike)s?|two wheel(ed|ers?)|krad|motos?|mcl|m / c)\b",
    "bicycle": r"\b(pedal|cycles?|cyclists?|rad|velos?|pcl|p / c)\b",
    "delivery": r"\b(lgvs?|lfw|light (goods|commercial))\b",
    "bus": r"\b(bus(es|ses|se)?|psvs?)\b",
    "truck": r"\b(heavy|heavies|hvs?|lorries|sv|pl|lz|rigid|pesados|pesanti)\b",
}
_LIGHT = r"\b(lights?|lvs?|vl|ligeros|leggeri)\b"

_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()  # noqa: SIM905
_COMPASS = {
    "n": "north|norden|noord|norte|nord",
    "s": "south|suden|sued|zuid|sud|sur",
    "w": "westen|west|ouest|oeste|ovest",
    "e": "east|osten|oost|ost|este|est",
}
_BOTH_WORDS = {"", "both", "bothdirections", "bothways", "twoway", "2way", "bidirectional", "c", "beide", *TOTALS}
MOVEMENTS = {
    word: movement
    for movement, names in {
        "left": "left l lt leftturn links",
        "through": "through thru t th straight ahead straighton geradeaus",
        "right": "right r rt rightturn rechts",
        "u": "u ut uturn uturns",
    }.items()
    for word in names.split()
}
_MOST_CODES = 20  # larger numbers for directions are degrees
ALONG = {"along": True, "ab": True, "forward": True, "against": False, "ba": False, "backward": False}


def words_of(name: str) -> list[str]:
    """Split a `name` such as qPKW_R1 into its words and numbers, in lower case and without accents."""
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    letters = "".join(each for each in letters if not unicodedata.combining(each))
    found = re.findall(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[%/&+]|[^\W\d_]+", letters)
    return [word.lower() for word in found]


def has_word(name: str, words: str) -> bool:
    """Tell whether a `name` has one of some `words`, which are a regular expression."""
    return bool(re.search(rf"\b({words})\b", " ".join(words_of(name))))


def is_total(label: str) -> bool:
    """Tell whether a `label` says that it stands for a sum."""
    return not TOTALS.isdisjoint(words_of(label))


def class_of(label: str, chosen: Mapping[str, str]) -> str | None:
    """Give the SUMO class that a `label` means, by the user's `chosen` ones or by its words.

    It is empty for all motor vehicles, and None if it is unknown. Of "cars and taxis", the first counts.
    """
    for name, vclass in chosen.items():
        if name.casefold() == label.casefold():
            return "" if vclass == "all" else vclass if vclass == NO_CLASS else vehicle_class(name, {name: vclass})
    words = words_of(label)
    if _ALL_VEHICLES.issuperset(words):
        return ""
    for part in re.split(r" (?:and|or|und|&|\+|(?<!\b[mp] )/) ", " ".join(words)):
        found = next((vclass for vclass, pattern in _SURVEY_CLASSES.items() if re.search(pattern, part)), None)
        if found := found or vehicle_class(part, {}) or ("passenger" if re.search(_LIGHT, part) else None):
            return found
    return vehicle_class(label, {})


def bearing_of(text: str, *, of_an_arm: bool = False) -> float:
    """Read a `text` such as NB, Ost or 80° as degrees from north. It may mean `BOTH`, and is else NaN.

    Only the name `of_an_arm` may have words such as from or leg.
    """
    if re.fullmatch(r"\d+([.,]\d+)?°", text):
        return float(text[:-1].replace(",", ".")) % 360
    word = "".join(each for each in words_of(text) if each.isalnum())
    if word in _BOTH_WORDS:
        return BOTH
    word = re.sub(r"^from|(approach|appr|leg|arm)$", "", word) if of_an_arm else word
    for letter, names in _COMPASS.items():
        word = re.sub(names, letter.upper(), word)
    word = re.sub(r"bound|wards?|b|and", "", word).lower()
    if word in ("ns", "sn", "ew", "we"):
        return BOTH
    return 22.5 * _POINTS.index(word) if word in _POINTS else np.nan


def is_a_heading(text: str) -> bool:
    """Tell whether the `text` of a direction says where traffic is bound, as NB does and North does not."""
    return bool(re.search(r"bound|wards?$|^[nsew]{1,2}b$", plain(text)))


def split_movement(text: str) -> tuple[str, str]:
    """Give the direction and the movement in a `text` such as NBL, "EB thru" or "left". Each may be empty."""
    word = plain(text)
    if word in MOVEMENTS:
        return "", MOVEMENTS[word]
    found = re.fullmatch(r"([nsew]{1,2}b|[a-z]+bound)([a-z]+)", word)
    return (found[1], MOVEMENTS[found[2]]) if found and found[2] in MOVEMENTS else ("", "")


def id_key(name: str) -> str:
    """Give an id without what a spreadsheet changes in its `name`: letter case, leading zeros and a decimal point."""
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", name.casefold())


def meant_directions(places: pd.DataFrame, names: Mapping[str, str], source: Source) -> pd.DataFrame:
    """Replace the codes for directions and turns in some `places` of a `source` by what its options say they mean.

    Numbers that can only be degrees, by their size or by the `names` of their columns, get a degree sign.
    """
    meanings = {id_key(code): meaning for code, meaning in source.options.directions.items()}
    for meaning in meanings.values():
        is_known = plain(meaning) in ALONG or any(split_movement(meaning)) or meaning.isdecimal()
        if not is_known and np.isnan(bearing_of(meaning)):
            raise TrajsimError(
                f"{meaning!r} in `directions` is no direction; use a compass point, degrees, both, along, against, "
                "left, through, right or u."
            )
    for role in places.columns.intersection(["direction", "approach", "movement"]):
        texts = set(places[role])
        numbers = {text: float(text.replace(",", ".")) for text in texts if re.fullmatch(r"\d+([.,]\d+)?", text)}
        says_degrees = re.search(r"(?i)bearing|heading|azimuth|deg|angle", names.get(role, ""))
        are_degrees = role != "movement" and (says_degrees or _MOST_CODES < max(numbers.values(), default=0) <= 360)
        meant = {text: f"{number:g}°" for text, number in numbers.items() if are_degrees}
        pairs = {text: tuple(words_of(re.sub(r"\bto\b", "", text))) for text in texts}
        for text, words in pairs.items():
            if len(words) == 2 and bearing_of(text.replace(" to ", "")) == BOTH and words[::-1] in pairs.values():
                meant[text] = words[1]  # as in W-E beside E-W
            elif role == "direction" and (bearing := bearing_of(text, of_an_arm=True)) >= 0 and words[0] == "from":
                meant[text] = f"{(bearing + 180) % 360:g}°"
            if meaning := meanings.get(id_key(text), ""):
                source.take("directions")
                meant[text] = meaning + "°" * meaning.isdecimal()
        places = places.assign(**{role: places[role].map(lambda text, meant=meant: meant.get(text, text))})
    return places


def classes_of(labels: Iterable[str], source: Source) -> list[str]:
    """Give the class of each of some `labels` of a `source`, as `class_of` does. One that is unknown is refused."""
    labels = list(labels)
    chosen = source.options.classes
    classes = {label: class_of(label, chosen) for label in set(labels)}
    if {label.casefold() for label in classes} & {label.casefold() for label in chosen}:
        source.take("classes")
    if unknown := sorted(label for label, vclass in classes.items() if vclass is None):
        more = f" and {len(unknown) - 1} more ({', '.join(unknown[1:12])})" * (len(unknown) > 1)
        raise TrajsimError(
            f"In {source}, the class {unknown[0]!r}{more} is not known; give each a SUMO class, as in "
            f"`classes={{{unknown[0]!r}: 'truck'}}`, or all for a total, or none to leave it out."
        )
    return [classes[label] or "" for label in labels]
