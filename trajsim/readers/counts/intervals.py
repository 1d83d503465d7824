"""When the rows of a table of counts or trips were counted, and of which vehicles."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trajsim._support import Array, Bools, Floats, TrajsimError, UnusedOption, clock
from trajsim.data import DAY_S, DaysOff, vehicle_class
from trajsim.readers import values
from trajsim.readers.columns import plain
from trajsim.readers.options import CountOptions, ReadOptions

TIME_ROLES: dict[str, str] = {
    "begin": "begin start starttime begintime timefrom fromtime intervalstart intervalbegin periodstart timestamp "
    "datetime time period timeperiod",
    "end": "end endtime timeto totime intervalend periodend until",
    "hour": "hour hourofday hourbeginning",
    "minutes": "minutes intervalminutes intervalmin durationminutes durationmin",
    "date": "date countdate surveydate day weekday dayofweek daytype",
    "vclass": "vclass vehicleclass class vehicletype vehtype vtype vehiclecategory",
}
_CLOCK = r"(?i)^(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*(?:([AP])\.?M\.?)?$"
SPAN = r"^(\d\d?:\d\d(?:\s*[AaPp][Mm])?)\s*(?:-|\u2013|to)\s*(\d\d?:\d\d(?:\s*[AaPp][Mm])?)$"
_ALL_VEHICLES = ("", "all", "total", "allvehicles", "allmotorvehicles", "any", "kfz")
_DAY_AND_MONTH = r"\D*\d\d?[^\d:]+\d\d?[^\d:]+\d"
_NO_DATE = -1


def intervals_of(
    rows: pd.DataFrame, options: CountOptions, timezone: str, days_off: DaysOff, path: Path, *, is_daily: bool
) -> pd.DataFrame:
    """Read the times of a table.

    Args:
        rows: The table, with its columns called by their roles.
        options: `begin` and `end` are the times of a table that has none.
        timezone: The city's.
        days_off: They tell the dates apart.
        path: The file, for a message.
        is_daily: Whether rows without times are known to be totals of a day.

    Returns:
        For each row: `begin_s` and `end_s` since local midnight, or NaN if they can't be read; `day`, which tells
        the days apart; `is_off`; and `days`, the number of days that the row is the sum of.
    """
    rows = rows.copy()
    if not any(rows[role].str.match(_DAY_AND_MONTH).any() for role in ("date", "begin") if role in rows):
        options.refuse_unused(set(options.names()) - {"date_order"}, f"the times in {path}")
    if "hour" in rows and "begin" not in rows:
        rows["begin"] = rows["hour"].str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
    if "begin" in rows and "end" not in rows and (span := rows["begin"].str.extract(SPAN))[0].notna().any():
        rows["begin"], rows["end"] = span[0].fillna(""), span[1].fillna("")
    day, is_off = _days(rows.get("date", pd.Series([""] * len(rows))), options, days_off, path)
    if "begin" in rows and rows["begin"].any():
        begin, is_dated = _seconds(rows["begin"], options, timezone, path)
        if "end" in rows:
            end, has_date = _seconds(rows["end"], options, timezone, path)
            length = np.where((is_dated == has_date) & (end > begin), end - begin, (end - begin - 1) % DAY_S + 1)
            _refuse_bare_hours(rows, path)
        else:
            length = _lengths(rows, begin, path)
        is_blank = (rows["begin"] == "").to_numpy() & (rows.get("end", "") == "") & is_daily
        begin = np.where(is_blank, 0, begin)
        length = np.where(is_blank, DAY_S, length)
        later = np.nan_to_num(begin // DAY_S).astype(np.int64)
        is_off = np.where(is_dated, days_off.include(later), is_off)
        day = np.where(is_dated | (day == _NO_DATE), later, day)
    elif options.begin is not None or options.end is not None or is_daily or "date" in rows:
        first, last = options.window_s()
        begin = np.full(len(rows), float(first))
        length = np.full(len(rows), float(last - first))
    else:
        raise TrajsimError(
            f"{path} does not say when its numbers were counted; add the columns begin and end, or give the hours "
            "with `begin` and `end`. For totals of a day those are 00:00 and 24:00."
        )
    # An interval may be written with its last minute or second, as in 08:00 to 08:59.
    length = np.where(length % 300 == 240, length + 60, length + (length % 60 == 59))
    begin = np.rint(begin) % DAY_S
    days = np.maximum(length / DAY_S, 1)
    end = begin + np.rint(length / days).clip(1)
    return pd.DataFrame({"begin_s": begin, "end_s": end, "day": day, "is_off": is_off, "days": days})


def _refuse_bare_hours(rows: pd.DataFrame, path: Path) -> None:
    cells = pd.concat([rows["begin"], rows["end"]])
    if cells.str.fullmatch(r"[01]?\d|2[0-4]").all() or cells.str.fullmatch(r"0\d[0-5]\d").any():
        raise TrajsimError(f"The times in {path}, such as {cells.iloc[-1]}, could be seconds; write them as HH:MM.")


def _lengths(rows: pd.DataFrame, begin: Floats, path: Path) -> Floats:
    """Give the seconds of intervals that have no end: by their minutes, or by the step between their beginnings."""
    if "minutes" in rows:
        return 60 * values.numbers(pa.array(rows["minutes"], pa.string()))
    if "hour" in rows:
        return np.full(len(rows), 3600.0)
    steps = np.diff(np.unique(begin[np.isfinite(begin)]))
    if (begin[np.isfinite(begin)] % DAY_S == 0).all() and np.nanmax(begin, initial=0) > DAY_S:
        return np.full(len(rows), float(DAY_S))
    if not len(steps) or steps.min() > 3600 or (steps % steps.min()).any():
        raise TrajsimError(f"{path} does not say when its intervals end; add a column called end.")
    return np.full(len(rows), steps.min())


def _seconds(cells: pd.Series, options: CountOptions, timezone: str, path: Path) -> tuple[Floats, Bools]:
    """Read times of day as seconds since midnight and timestamps as local seconds since 1970, and tell those apart."""
    parts = cells.str.extract(_CLOCK)
    hour, minute, second = (pd.to_numeric(parts[at]).to_numpy(float) for at in range(3))
    half = parts[3].fillna("").str.upper().to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "P"))
    seconds = 3600 * hour + 60 * minute + np.nan_to_num(second)
    number = values.numbers(pa.array(cells, pa.string()))
    seconds = np.where((number >= 0) & (number < 1e7), number, seconds)
    is_dated = np.isnan(seconds) & (cells != "").to_numpy()
    if is_dated.any():
        stamps = cells[is_dated]
        stamps = stamps.where(stamps.str.contains(r":|^\d{9,}"), stamps + " 00:00")
        read = values.times(pa.chunked_array([pa.array(stamps, pa.string())]), None, _reading(options), str(path))
        local = clock.to_local(np.nan_to_num(read.ms).astype(np.int64), timezone)
        seconds[is_dated] = np.where(read.zoned & np.isfinite(read.ms), local, read.ms) / 1000
    return seconds, is_dated


def _reading(options: CountOptions) -> ReadOptions:
    return ReadOptions(date_order=options.date_order)


def _days(cells: pd.Series, options: CountOptions, days_off: DaysOff, path: Path) -> tuple[Array, Bools]:
    """Read dates, names of weekdays or other labels of days. Give a number for each day, and whether it is off."""
    which, texts = pd.factorize(cells)
    stamps = pa.chunked_array(
        [pa.array(texts.str.replace(r"[T ]\d\d?:\d\d.*", "", regex=True) + " 00:00", pa.string())]
    )
    read = values.times(stamps, None, _reading(options), str(path)).ms // clock.DAY_MS
    is_dated = np.isfinite(read)
    day = np.where(is_dated, read, np.where(texts == "", _NO_DATE, -2 - np.arange(len(texts)))).astype(np.int64)
    off_names = ("weekend", "holiday", *(clock.WEEKDAYS[each][:3].lower() for each in days_off.weekend))
    is_off = np.where(is_dated, days_off.include(day), [text.lower().startswith(off_names) for text in texts])
    return day[which], is_off[which].astype(np.bool_)


def class_of(label: str, chosen: Mapping[str, str]) -> str | None:
    """Give the SUMO class that a `label` means, by the user's `chosen` ones; empty for all vehicles; or None."""
    return "" if plain(label) in _ALL_VEHICLES else vehicle_class(label, chosen)


def classes_of(rows: pd.DataFrame, chosen: Mapping[str, str], path: Path) -> Array:
    """Give the class of each of the `rows` of the table at `path`, by the user's `chosen` ones or by its name."""
    which, labels = pd.factorize(rows.get("vclass", pd.Series([""] * len(rows))))
    classes = [class_of(label, chosen) for label in labels]
    if chosen and {name.casefold() for name in chosen}.isdisjoint(label.casefold() for label in labels):
        raise UnusedOption(
            f"{path} has none of the types that `classes` names; check their spelling, or drop it.", "classes"
        )
    if None in classes:
        label = labels[classes.index(None)]
        raise TrajsimError(
            f"The class {label!r} in {path} is unknown; name it, as in `classes={{{label!r}: 'truck'}}`."
        )
    return np.asarray(np.array(classes, object)[which])


def is_within(times: pd.DataFrame, options: CountOptions) -> Bools:
    """Tell which intervals of some `times` lie from the `begin` to the `end` of the `options`."""
    first, last = options.window_s()
    length = times["end_s"] - times["begin_s"]
    return np.asarray(((times["begin_s"] - first) % DAY_S + length <= last - first) | (last - first == DAY_S))
