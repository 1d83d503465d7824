"""Which column of a table says what of its rows: by the user's choice, by its name, or by its values."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from trajsim._support import TrajsimError
from trajsim.readers.columns import SHAPE, find_columns, plain
from trajsim.readers.counts.amounts import is_numeric
from trajsim.readers.counts.clocks import DATE, WEEKDAY, clock_s, day_in, span_of
from trajsim.readers.counts.headings import COUNT, RATIO, SPEED, headings_of
from trajsim.readers.counts.marks import MARK_ROLE
from trajsim.readers.counts.sources import Source
from trajsim.readers.counts.tables import constant, distinct, each_row, has_header, listed_columns, only
from trajsim.readers.counts.time_labels import ENDING, TIME_ROLES
from trajsim.readers.counts.words import MOVEMENTS, bearing_of, class_of, has_word, is_a_heading, split_movement
from trajsim.readers.sheets import is_data

PLACE_ROLES = {
    "edge": "edge edgeid edges sumoedge link linkid",
    "from": "from fromedge fromedgeid fromnode fromnodeid anode",
    "to": "to toedge toedgeid tonode tonodeid bnode",
    "lon": "lon longitude lng long x easting",
    "lat": "lat latitude y northing",
    "point": "geometry geom wkt wktgeom thegeom point geopoint2d",
    "direction": "direction dir bearing heading directionoftravel traveldirection azimuth",
    "junction": "junction junctionid intersection intersectionid intid node nodeid",
    "approach": "approach arm leg",
    "movement": "movement turn turningmovement manoeuvre maneuver",
    "site": "site siteid sitecode siteno sitenumber stationid station "
    "countpointid counterid counter locationid sitename location name",
    "detector": "detector detectorid sensor sensorid loop loopid channel",
    "lane": "lane laneid laneindex",
    "street": "street streetname road roadname roadwayname strasse",
    "screenline": "screenline cordon",
}
_OF_ANY_TABLE = {
    "vclass": "vclass class vehicleclass vehicletype vehtype vtype classification vehiclecategory",
    **TIME_ROLES,
    "status": "",
    **MARK_ROLE,
}
_MEASURES = dict.fromkeys((COUNT, "daily", SPEED, RATIO), "")  # `columns` may name several columns for each of these
COUNT_ROLES = {**PLACE_ROLES, **_OF_ANY_TABLE, **_MEASURES, "part": "", "days": "days", "spread": "spread"}
MATRIX_ROLES = {
    "origin": "origin originzone originid ozoneid fromzone fromtaz orig origen quelle von from o",
    "destination": "destination destinationzone destinationid dzoneid tozone totaz dest destino ziel nach to d",
    **_OF_ANY_TABLE,
    COUNT: "",
    "part": "",
}

# A column that none of the usual names fits has a role if its name has such a word.
_BY_WORDS = {
    "lon": r"lon|lng|longitude|^lange wgs",
    "lat": r"lat|latitude|^breite wgs",
    "detector": r"det|detid|detector|detektor|detecteur|sensor",
    "lane": r"lane|spur|fahrstreifen|felt|voie|carril",
    "direction": r"(?<!ri )direction|dir|richtung|sens|sentido",
    "site": r"site|station|zst|zahlstelle|cosit|messstelle",
    "begin": r"(?<!peak )(start(ing)?|begin(ning|n)?)",
    "end": rf"(?<!peak )({ENDING})",
    "time": r"(local|count|utc) time|time (utc|local)|(date|time) ?stamp",
    "status": r"status|valid(ity)?|invalid|error|flag|fault",
}
_LENGTHS = {"hourly": "60", "quarterly": "15", "daily": "1440"}
_STAMP = rf"(?:{DATE})(?:[T ,]+\d\d?:\d\d.*)?"
_HEADING = re.compile(r"(?i:\b(?:north|south|east|west) ?bound\b)|\b[NSEW]/?B\b")
_WRITTEN_ONCE = ("edge", "site", "junction", "approach", "detector", "lane", "origin", "date")
_TRIED = 200  # texts of a column
_MOST_STATES = 8


@dataclass
class Table:
    """A table whose columns have their roles.

    Attributes:
        whole: The table, without the rows that `where` leaves out.
        roles: The column of each role.
        names: What the file calls those.
        chosen: The columns that the user has named for counts, speeds and ratios.
    """

    whole: pd.DataFrame
    roles: dict[str, pd.Series]
    names: dict[str, str]
    chosen: dict[str, list[str]]

    @property
    def others(self) -> pd.DataFrame:
        """The columns without a role."""
        return self.whole[[name for name in self.whole if name not in self.names.values()]]

    def give(self, role: str, name: str) -> None:
        """Give a `role` to the column with this `name`."""
        self.roles[role], self.names[role] = self.whole[name], name

    def take_back(self, role: str) -> None:
        """Leave the column of this `role` without one."""
        self.roles.pop(role, None)
        self.names.pop(role, None)


def known_names(source: Source, usual: Mapping[str, str]) -> Callable[[Sequence[str]], int]:
    """Make a function that counts the names it knows in a row of a `source`, whose roles have these `usual` names."""
    chosen = {plain(each) for name in source.options.columns.values() for each in name.split("+")} - {""}

    def score(row: Sequence[str]) -> int:
        names = [name for name in row if name and not re.search(r"[,;\t|]", name)]
        if is_data(row):
            names = [name for name in names if len(name) > 1 and not name[0].isdecimal()]
        found = {names[at] for at in find_columns(names, {}, usual).values()}
        found |= {name for name in names if plain(name) in chosen}
        if not is_data(row):
            found |= {name for name in names if any(has_word(name, words) for words in _BY_WORDS.values())}
            found |= {
                each.name
                for each in headings_of(names[:50], source.options)
                if each.measure == COUNT and not day_in(each.name)
            }
        return len(found)

    return score


def with_roles(whole: pd.DataFrame, source: Source, usual: Mapping[str, str]) -> Table:
    """Find the roles in the `whole` table of a `source`. Each has its `usual` names."""
    table = Table(_rows_asked_for(whole, source), {}, {}, {})
    settled = _as_chosen(table, source, usual)
    for role, text in source.options.every_row.items():
        _check_role(role, "every_row")
        if role in usual and role not in settled:
            if role != "minutes":  # that has an effect only where the rows don't have both their ends
                source.take("every_row", role)
            table.roles[role] = pd.Series(constant(text, len(table.whole)))
            settled.add(role)
    free = {role: names for role, names in usual.items() if role not in settled}
    _by_names(table, free)
    if not {"year", "month", "day"} <= table.roles.keys() or "date" in table.roles:
        spare = {"year", "month", *["day"] * ("date" in table.roles)} - settled
        for role in spare:
            table.take_back(role)
        free = {role: names for role, names in free.items() if role not in spare}
        _by_names(table, {"minute": free["minute"]} if "minute" in free else {})
    if not {"days", "spread"} <= table.roles.keys():
        for role in {"days", "spread"} - settled:
            table.take_back(role)
    _by_words(table, free, source)
    _by_values(table, free)
    _fill_down(table, source)
    return table


def refuse_mixed_states(table: Table, source: Source) -> None:
    """Refuse a `table` of a `source` that marks its rows as sound or faulty, in words that only its user knows."""
    states = distinct(table.roles["status"]) if "status" in table.roles else []
    if 1 < len(states) <= _MOST_STATES and table.names["status"] not in source.options.where:
        name = table.names["status"]
        usual = table.roles["status"].value_counts().index[0]
        raise TrajsimError(
            f"In {source}, the column {name!r} may mark faulty rows (it has: {', '.join(map(repr, states))}); say "
            f"which rows to use, as in `where={{{name!r}: {usual!r}}}`, or use all with `columns={{'status': ''}}`."
        )
    table.take_back("status")


def _fill_down(table: Table, source: Source) -> None:
    """Repeat the places and dates that a `table` writes only once, as merged cells do."""
    roles = table.roles
    has_one_kind_of_place = not ("edge" in roles and roles.keys() & {"from", "lon", "point"})
    for role in _WRITTEN_ONCE:
        texts = distinct(roles[role]) if role in roles else []
        if "" not in texts or (role == "edge" and not has_one_kind_of_place):
            continue
        codes = roles[role].array.codes
        is_blank = codes == texts.index("")
        if not is_blank[0] and is_blank.mean() >= 0.5 and not (~is_blank[1:] & (codes[1:] == codes[:-1])).any():
            roles[role] = roles[role].cat.remove_categories("").ffill()
            source.say(f"A blank under {table.names[role]!r} stands for the cell above it.")


def _check_role(role: str, option: str) -> None:
    known = [
        each for each in {**COUNT_ROLES, **MATRIX_ROLES, "zone": ""} if option == "columns" or each not in _MEASURES
    ]
    if role not in known:
        raise TrajsimError(f"`{option}` knows no {role!r}; use {', '.join(known)}.")


def _called(whole: pd.DataFrame, name: str, *, several: bool = False) -> list[str]:
    """Find the column with a `name` or a position. `several` may be joined by +, or stand behind a *."""
    names = list(whole.columns)
    found = find_columns(names, {"": name}, {"": ""})
    if found and (names[found[""]] == name or not (several and set(name) & set("+*"))):
        return [names[found[""]]]
    if not several:
        return []
    parts = [
        _called(whole, part) if "*" not in part else [n for n in names if fnmatchcase(n, part)]
        for part in map(str.strip, name.split("+"))
    ]
    return [each for part in parts for each in part] if all(parts) else []


def _rows_asked_for(whole: pd.DataFrame, source: Source) -> pd.DataFrame:
    for name, wanted in source.options.where.items():
        if not (found := _called(whole, name)):
            if source.insists_on("where", name):
                raise TrajsimError(f"{source} has no column {name!r} ({listed_columns(whole)}); correct `where`.")
            continue
        source.take("where", name)
        texts = distinct(whole[found[0]])
        allowed = {each.strip().casefold() for each in wanted.split("|")}
        is_kept = each_row(whole[found[0]], [text.casefold() in allowed for text in texts])
        if not is_kept.any():
            raise TrajsimError(
                f"No row of {source} has {wanted!r} under {name!r} (it has: {', '.join(texts[:10])}); correct `where`."
            )
        source.left_out["not among the rows asked for"] += int((~is_kept).sum())
        whole = only(whole, is_kept)
    return whole


def _as_chosen(table: Table, source: Source, usual: Collection[str]) -> set[str]:
    """Give the columns the roles that the options name, and give those roles."""
    settled = set()
    for role, name in source.options.columns.items():
        _check_role(role, "columns")
        if role not in usual:
            continue
        found = _called(table.whole, name, several=role in (*_MEASURES, "part")) if name else []
        if name and not found:
            if source.insists_on("columns", role):
                raise TrajsimError(
                    f"{source} has no column {name!r} ({listed_columns(table.whole)}); correct `columns`."
                )
            continue
        is_taken = found and role not in source.given.columns and found[0] in table.names.values()
        source.take("columns", role)
        settled.add(role)
        if role in _MEASURES:
            table.chosen[role] = found
        elif role == "part":
            for number, each in enumerate(found):
                table.give(f"part {number + 1}" if number else "part", each)
        elif found and not is_taken:
            table.give(role, found[0])
    if "daily" in table.chosen:
        if COUNT in table.chosen and COUNT in source.given.columns:
            raise TrajsimError(f"`columns` names both count and daily in {source}; keep one.")
        table.chosen[COUNT] = table.chosen["daily"]
    return settled


def _free(table: Table) -> list[str]:
    measures = {name for names in table.chosen.values() for name in names}
    return [name for name in table.others if name not in measures and not name.startswith("@")]


def _by_names(table: Table, usual: Mapping[str, str]) -> None:
    names = _free(table)
    for role, at in find_columns(names, {}, {r: each for r, each in usual.items() if r not in table.roles}).items():
        table.give(role, names[at])


def _by_words(table: Table, free: Collection[str], source: Source) -> None:
    headings = headings_of(_free(table), source.options)
    are_measures = [
        each.measure in (SPEED, RATIO) or (each.measure == COUNT and each.vclass is not None) for each in headings
    ]
    names = [
        each.name
        for each, says_so in zip(headings, are_measures, strict=True)
        if not (says_so and is_numeric(table.whole[each.name]))
    ]
    for role, words in _BY_WORDS.items():
        fitting = [name for name in names if has_word(name, words)]
        if role in ("begin", "end", "time"):  # a road has a start too
            fitting = [name for name in fitting if has_word(name, "time|hour") or _all(table.whole[name], _is_a_moment)]
        is_open = role not in table.roles or plain(table.names.get(role, "")) in ("x", "y", "easting", "northing")
        if fitting and role in free and is_open:
            table.give(role, fitting[0])
            names.remove(fitting[0])


def _all(column: pd.Series, test: Callable[[str], object]) -> bool:
    """Tell whether a `column` has any text, and whether nearly all of that passes a `test`."""
    texts = [text for text in column.cat.categories[:_TRIED] if text]
    return bool(texts) and sum(map(bool, map(test, texts))) >= len(texts) - len(texts) // 10


def _is_a_time(text: str) -> bool:
    return ":" in text and bool(np.isfinite(clock_s(text)) or np.isfinite(span_of(text)[0]))


def _is_a_stamp(text: str) -> bool:
    return bool(re.fullmatch(_STAMP, text))


def _is_a_moment(text: str) -> bool:
    return _is_a_time(text) or (":" in text and _is_a_stamp(text))


def _by_values(table: Table, free: Collection[str]) -> None:
    """Give roles to columns whose names say nothing, or say something else than their values do."""
    roles = table.roles
    if (
        {"from", "to"} <= roles.keys()
        and "begin" not in roles
        and _all(roles["from"], lambda t: _is_a_time(t) or _is_a_stamp(t))
    ):
        for role, other in (("from", "begin"), ("to", "end")):
            table.give(other, table.names[role])
            table.take_back(role)
    if "minutes" in table.names and "hour" in roles and "minute" not in roles and "0" in distinct(roles["minutes"]):
        table.give("minute", table.names["minutes"])
        table.take_back("minutes")
    if "point" in roles and not _all(roles["point"], lambda text: SHAPE.match(text) or "," in text):
        table.take_back("point")

    def find(role: str, test: Callable[[str], object], least: int = 1) -> bool:
        """Give a `role` to the column with the most texts, if those are `least` many and pass a `test`."""
        fitting = [name for name in _free(table) if _all(table.whole[name], test)]
        name = max(fitting, key=lambda name: len(table.whole[name].cat.categories), default="")
        is_found = bool(name) and role in free and role not in roles and len(distinct(table.whole[name])) >= least
        if is_found:
            table.give(role, name)
        return is_found

    times = [roles[role] for role in ("begin", "end", "time", "hour", "date", "day") if role in roles]
    is_dated = "year" in roles or "date" in roles or any(_all(each, _is_a_stamp) for each in times)
    if not is_dated:
        is_dated = find("date", _is_a_stamp)
    if not is_dated and "day" not in roles:
        find("day_type", lambda text: re.fullmatch(WEEKDAY, text, re.IGNORECASE))
    if not roles.keys() & {"begin", "end", "time", "hour"}:
        clocks = [name for name in _free(table) if _all(table.whole[name], _is_a_time)]
        for role, name in zip(
            ("time",) if len(clocks) == 1 else ("begin", "end"), clocks * (len(clocks) <= 2), strict=False
        ):
            if role in free and not has_word(name, "peak|duration"):
                table.give(role, name)
    if find("minutes", lambda text: text.casefold() in _LENGTHS):
        roles["minutes"] = roles["minutes"].map(lambda text: _LENGTHS.get(text.casefold(), "")).astype("category")
    if roles.keys() & {"begin", "end", "time", "hour"}:
        find("half", lambda text: text.upper() in ("AM", "PM"))
    if sum(_all(table.whole[name], lambda text: bearing_of(text) >= 0) for name in _free(table)) == 1:
        find("direction", lambda text: bearing_of(text) >= 0 and (is_a_heading(text) or len(text) > 3))
    for name in table.whole if "direction" in free and not roles.keys() & {"direction", "edge", "approach"} else ():
        if any(
            map(_HEADING.search, table.whole[name].cat.categories[:_TRIED])
        ):  # a site's name may say which way it faces
            own = [
                found[0] if len(set(found)) == 1 else "" for found in map(_HEADING.findall, distinct(table.whole[name]))
            ]
            which, texts = pd.factorize(pd.Series(own))
            roles["direction"] = pd.Series(pd.Categorical.from_codes(each_row(table.whole[name], which), texts))
            break
    find("movement", lambda text: split_movement(text)[0] or (plain(text) in MOVEMENTS and len(text) > 2), 2)
    if has_header(table.whole):
        find("vclass", lambda text: len(text) < 30 and class_of(text, {}) is not None and re.search(r"\w", text), 2)
