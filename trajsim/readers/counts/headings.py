"""What the name of a column says of its numbers: what they measure, and of which vehicles, where and when."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from trajsim._support import clock
from trajsim.data import DAY_S
from trajsim.readers.counts.clocks import clock_s, day_in, span_of
from trajsim.readers.counts.words import MOVEMENTS, TOTALS, bearing_of, class_of, split_movement, words_of
from trajsim.readers.options import CountOptions

# What a column measures.
COUNT = "count"
SPEED = "speed"
RATIO = "ratio"
OTHER = "other"
UNKNOWN = ""

_RATIO = r"probability|ratios?|shares?|split|proportion|fraction|percent(age)?|pct|pc[a-z]*(?<!pcu)|%|anteil|ant"
_OTHER = (
    r"ids?|no|nr|num(?! of)(?! veh)|code|key|seq|index|type|name|point|site|station|date|year|duration|days|records?|"
    r"occ|occupancy|ocupacion|occupation|belegung|density|headway|gap|delay|queue|length|width|km(?! /| h)|miles|"
    r"distance|time|quality|status|flag|error|alarm|uptime|coverage|peak|max|maximum|minimum|limit|capacity|factor|"
    r"cumulative|axle counts?|pkw e|"
    r"growth|lanes|stops?|routes?|parking|signals?|pcus?|pce|std|spread|median|percentile|(19|20)\d\d (19|20)\d\d"
)
_SPEED = r"speeds?|v|vmed|vitesse|velocidad|geschwindigkeit|snelheid|kmh|km / h|kph|mph|m / s|mps"
RATE = r"(per|/) (h|hrs?|hour)|vph|vehh|veh h|hourly|horaire|intensidad"
_DAILY = r"a?adt|aadf|aa?wd?t|dtv|tmja?|imd|daily|24 (h|hrs?|hours?)|(per|/) day|vpd"
_COUNTED = (
    r"counts?|volumes?|vol|flows?|q|entered|trips|demand|value|viajes|debit|trafikkmengde|veh|vehicles?|"
    rf"vehicules|vehiculos|veicoli|fahrzeuge|fahrten|tv|vehiclecount|traffic|kfz|{'|'.join(sorted(TOTALS))}"
)
_FILLERS = r"of|the|number|num|n|motor(i[sz]ed|ises)?|avg|average|mean|passing|carriageway|/|\d+ min(ute)?s?"
# Words that tell kinds of one class apart, where others may tell years or times of day apart.
_BUILD = (
    r"\d\d?|axles?|rigid|artic(ulated)?|single|multi|double|unit|or|and|&|\+|more|with(out)?|small|medium|large|"
    r"two|three|wheel(ed|ers?)|goods|commercial|t|tonnes?"
)
_NUMBERED = {
    "direction": r"(?:r|ri|dir|direction|richtung|sens) (\d)",
    "lane": r"(?:lane|ln|channel|spur|voie|carril) (\d+)",
}
_SIDES = ("in", "out", "inbound", "outbound", "ab", "ba")
_CLOCK_IN_A_NAME = re.compile(r"(?i)\d\d?:\d\d ?([ap]m)?( ?(-|to) ?\d\d?:\d\d ?([ap]m)?)?")
_HOUR_BY_A_NUMBER = re.compile(r"(?i)(?<![a-z])(hour|hr|h|stunde|hora)[ _-]?#|#[ _-]?(h|uhr)(?![a-z])")
_SLOTS_IN_A_DAY = (24, 48, 96, 144, 288)


@dataclass(frozen=True)
class Heading:
    """One column that has no role."""

    name: str
    measure: str = UNKNOWN
    vclass: str | None = None  # empty for all motor vehicles, and None if the name has no word for vehicles
    label: str = ""  # the name's words for the vehicles
    place: Mapping[str, str] = field(default_factory=dict)  # what it says of roles such as direction and lane
    time: str = ""
    unknown: tuple[str, ...] = ()  # the words that mean nothing here
    is_rate: bool = False
    is_daily: bool = False

    @property
    def where_and_when(self) -> tuple[object, ...]:
        """What it shares with the columns of other classes, or of speeds, that belong beside it."""
        return *sorted(self.place.items()), self.time


def headings_of(names: Sequence[str], options: CountOptions) -> list[Heading]:
    """Read the `names` of some columns together, as one of them may explain another. `options` may explain more."""
    times = _times_of(names)
    letters = {word for name in names for word in words_of(name) if len(word) <= 2 and bearing_of(word) >= 0}
    bearings = {bearing_of(word) for word in letters if not word.endswith("b")}
    has_compass = any((each + 180) % 360 in bearings for each in bearings)  # else n may be a number, and w a weekday
    headings = []
    for name in names:
        time, rest = times.get(name, ("", name))
        heading = _heading(rest, options, has_compass=has_compass)
        measure = COUNT if time and (heading.measure == UNKNOWN or len(rest.strip("_ ")) == 1) else heading.measure
        headings.append(replace(heading, name=name, time=time, measure=measure))
    return headings


def _times_of(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """For those `names` that hold a day or a time of day, give that and the rest of the name."""
    times = {}
    runs = defaultdict[tuple[str, str], dict[int, str]](dict)
    has_bins = any(re.fullmatch(r"\d\d? ?- ?(2[5-9]|[3-9]\d)", name) for name in names)  # such as speeds of 20-30
    for name in names:
        if day := day_in(name):
            times[name] = day, ""
        elif np.isfinite(clock_s(name)) or (np.isfinite(span_of(name)[0]) and (":" in name or not has_bins)):
            times[name] = name, ""
        elif found := _CLOCK_IN_A_NAME.search(name):
            times[name] = found[0].strip(), name.replace(found[0], " ")
        elif found := re.fullmatch(r"(\D*)(\d+)(\D*)", name):
            runs[found[1], found[3]][int(found[2])] = name
    for (before, after), run in runs.items():
        numbers = sorted(run)
        rest, says_hour = _HOUR_BY_A_NUMBER.subn(" ", f"{before}#{after}")
        rest = rest.replace("#", " ").strip()
        if len(run) in _SLOTS_IN_A_DAY and numbers[-1] - numbers[0] == len(run) - 1 and numbers[0] <= 1:
            ends = [clock.format_time(1000 * DAY_S * slot // len(run)) for slot in range(len(run) + 1)]
            times |= {run[number]: (f"{ends[at]}-{ends[at + 1]}", rest) for at, number in enumerate(numbers)}
        elif len(run) > 1 and says_hour and numbers[-1] <= 24:
            times |= {name: (f"{number}:00", rest) for number, name in run.items()}
        elif len(run) > 1 and all(re.search(r"(?<!\d)[0-2]\d(00|15|30|45)(?!\d)", name) for name in run.values()):
            times |= {name: (f"{number // 100}:{number % 100:02d}", rest) for number, name in run.items()}
    return times


def _heading(name: str, options: CountOptions, *, has_compass: bool) -> Heading:
    if any(name.casefold() == label.casefold() for label in options.classes):
        return Heading(name, COUNT, class_of(name, options.classes), name)
    place, words = _place_in(name, options.directions.keys(), has_compass=has_compass)
    text = " ".join(words)

    def has(pattern: str) -> bool:
        return bool(re.search(rf"(?<!\S)({pattern})(?!\S)", text))

    def without(*patterns: str) -> str:
        return " ".join(re.sub(rf"(?<!\S)({'|'.join(patterns)})(?!\S)", " ", text).split())

    label = without(RATE, _DAILY, _SPEED)
    vclass = class_of(label, options.classes) if label else None
    unknown = without(RATE, _DAILY, _SPEED, _COUNTED, _FILLERS, *[_BUILD] * bool(vclass)).split()
    unknown = [word for word in unknown if not class_of(word, options.classes)]
    is_counted = has(_COUNTED) or has(RATE) or has(_DAILY)
    if has(_OTHER) or (has(_SPEED) and has(r"\d+")):  # the second are bins of speed, and percentiles
        measure = OTHER
    elif has(_RATIO) or has(_SPEED):
        measure = RATIO if has(_RATIO) else SPEED
    else:
        measure = COUNT if vclass or is_counted or place else UNKNOWN
    vclass = "" if vclass is None and (is_counted or not unknown) else vclass
    return Heading(name, measure, vclass, label, place, "", tuple(unknown), has(RATE), has(_DAILY))


def _place_in(name: str, codes: Collection[str], *, has_compass: bool) -> tuple[dict[str, str], list[str]]:
    """Give the direction, the movement and the lane in a `name`, and its other words. `codes` are directions too."""
    if name in codes:
        return {"direction": name}, []
    text = re.sub(r" (?=bound\b)|(?<=\bu) (?=turn|tr\b)|(?<=\ba) (?=b$)|(?<=\bb) (?=a$)", "", " ".join(words_of(name)))
    place = {}
    for role, pattern in _NUMBERED.items():
        if found := re.search(rf"\b{pattern}\b", text):
            place[role] = found[1]
            text = text.replace(found[0], "")
    own = {code.casefold(): code for code in codes if not code.isdecimal()}
    is_an_arm = re.search(r"\b(from|appr|approach|leg|arm)\b", text)
    rest = []
    for word in text.split():
        direction, movement = split_movement(word)
        is_compass = bearing_of(word) >= 0 and word != "est" and (len(word) > 2 or word[-1] == "b" or has_compass)
        if direction:
            place |= {"direction": direction.upper(), "movement": movement}
        elif word in own or word in _SIDES or is_compass or (is_an_arm and word in "nsew"):
            place["direction"] = own.get(word, word.upper())
        else:
            rest.append(word)
    turn = next((word for word in rest if word in MOVEMENTS and (len(word) > 2 or "direction" in place)), None)
    if turn and turn != "links":  # in English those are roads
        place["movement"] = MOVEMENTS[turn]
        rest = [word for word in rest if word not in (turn, "turn", "turns")]
    if "direction" in place and (is_an_arm or "movement" in place):
        place["approach"] = place.pop("direction")
        rest = [word for word in rest if word not in ("from", "appr", "approach", "leg", "arm")]
    return place, rest
