"""The options of reading GPS, and of building a network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from trajsim._support import Options, PathLike, option, role_pairs

DateOrder = Literal["day-first", "month-first"]
TimeOfDay = Literal["seconds", "hhmmss"]
TimeUnit = Literal["seconds", "minutes", "hours", "hhmm", "intervals", "excel"]


def _columns(help: str) -> Any:
    """Declare the option `columns`, whose flag may be given several times."""
    return option(
        {}, help, metavar="ROLE=NAME,...", parse=lambda texts: role_pairs(",".join(filter(None, texts))), repeats=True
    )


def _pairs(keyword: str, form: str, help: str) -> Any:
    """Declare the option `keyword`, which holds pairs of this `form`."""
    return option({}, help, metavar=f"{form},...", parse=partial(role_pairs, keyword=keyword, form=form))


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """What any table of traffic may be unable to say about itself."""

    columns: Mapping[str, str] = _columns("Columns by name or position.")
    classes: Mapping[str, str] = _pairs(
        "classes", "TYPE=CLASS", "The SUMO class of each of the file's vehicle types whose name doesn't tell it."
    )
    crs: Any = option(None, "The coordinates' system, if they are not longitude and latitude.", metavar="CRS")
    date_order: DateOrder | None = option(None, "For dates like 03/06/08.")
    encoding: str | None = option(None, "The encoding of a CSV file, if not UTF-8.", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(TableOptions):
    """What a GPS file can't say about itself."""

    columns: Mapping[str, str] = _columns(
        "Columns by name or position, for lon, lat, time, date, trip, person, mode, vclass, occupied, speed, heading."
    )
    swap_axes: bool = option(False, "The latitude stands where the longitude belongs, and the other way round.")
    timezone: str | None = option(None, "The city's time zone. Times without a zone are taken to be in it.", flag=False)
    clock_zone: str | None = option(None, "The zone of times that carry none, if not the city's.", metavar="ZONE")
    time_of_day: TimeOfDay | None = option(None, "For times like 80500 beside a column of dates.")


@dataclass(frozen=True, kw_only=True)
class BuildOptions(Options):
    """How a map becomes a SUMO network."""

    columns: Mapping[str, str] = option(
        {},
        "Columns with unusual names, such as id, name, from, to, oneway, speed, lanes, type, access, geometry.",
        metavar="ROLE=NAME,...",
        parse=role_pairs,
    )
    crs: Any = option(None, "The coordinates' system, if the source does not record it.", metavar="CRS")
    swap_axes: bool = option(False, "The latitude comes first in each point.")
    encoding: str | None = option(None, "The encoding of a table, if not UTF-8.", metavar="NAME")
    sidewalks: bool = option(False, "Guess sidewalks and crossings, so that people can walk.")
    overpass_url: str | None = option(None, "Another Overpass server, for a place or a box.", metavar="URL")
    nominatim_url: str | None = option(None, "Another Nominatim server, for a place.", metavar="URL")
    netconvert_options: Sequence[str] = option((), "More arguments for netconvert.", flag=False)
    vclass: str = option("passenger", "The SUMO vehicle class that the result is seen as.", flag=False)
    timezone: str | None = option(None, "The city's time zone, if not that of its location.", flag=False)


@dataclass(frozen=True, kw_only=True)
class CountOptions(TableOptions):
    """What a file of counts, or a matrix, can't say about itself."""

    columns: Mapping[str, str] = _columns(
        "Columns by name or position, such as edge, site, lane, direction, origin, destination, begin, end, count."
    )
    sites: PathLike | None = option(None, "A table that places the counts' sites, by their ids.", metavar="PATH")
    detectors: PathLike | None = option(None, "The SUMO file that places the induction loops.", metavar="PATH")
    where: Mapping[str, str] = _pairs("where", "COLUMN=VALUE", "Use only these rows. A|B allows either value.")
    every_row: Mapping[str, str] = _pairs("every_row", "ROLE=VALUE", "What holds for every row, such as edge=A0B0.")
    directions: Mapping[str, str] = _pairs(
        "directions", "CODE=MEANING", "What the file's codes for directions and turns mean, such as 1=N,5=S."
    )
    day_names: Mapping[str, str] = _pairs(
        "day_names", "NAME=DAY", "What the file's names for days mean, such as 6=sat,7=sun. Others are working days."
    )
    missing: Sequence[str] = option(
        (), "Codes that stand for a missing count.", metavar="CODE,...", parse=lambda text: tuple(text.split(","))
    )
    decimal: Literal["point", "comma"] | None = option(None, "The decimal mark, for numbers like 1.200.")
    count_unit: Literal["vehicles", "per-hour"] | None = option(None, "Whether the numbers are counts or rates.")
    speed_unit: Literal["km/h", "mph", "m/s"] | None = option(None, "The unit of speeds whose name has none.")
    time_unit: TimeUnit | None = option(None, "For times that are plain numbers.")
    labelled_by: Literal["begin", "end"] | None = option(None, "Which end of its interval a lone time is.")
    date_format: str | None = option(None, "For dates like 240518, as in %y%m%d.", metavar="FORMAT")
    clock_zone: str | None = option(None, "The zone of times that carry none, if not the city's.", metavar="ZONE")
    repeats: Literal["add", "average"] | None = option(None, "For rows that no column tells apart.")
    screening: bool = option(True, "Keep stuck and dead detectors, and unusual days.")
    per_file: Mapping[PathLike, Mapping[str, Any]] = option({}, "Options for single files, by path.", flag=False)
    begin: str | None = option(None, "Use rows from this time on. Rows without times begin then.", metavar="HH:MM")
    end: str | None = option(None, "Use rows up to this time. Rows without times end then.", metavar="HH:MM")

    def window_s(self) -> tuple[int, int]:
        """Give `begin` and `end` in seconds since midnight. An end that is not after the beginning is a day later."""
        from trajsim._support import clock  # it loads NumPy, which `--help` does without

        begin = clock.parse_time(self.begin or "00:00") % clock.DAY_MS
        length = (clock.parse_time(self.end or "24:00") - begin - 1) % clock.DAY_MS + 1
        return begin // 1000, (begin + length) // 1000
