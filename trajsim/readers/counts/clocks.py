"""Times of day and dates, as tables of counts write them."""

import datetime as dt
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trajsim._support import Array, Bools, Floats, TrajsimError, clock
from trajsim.data import DAY_S
from trajsim.readers import values
from trajsim.readers.counts.sources import Source
from trajsim.readers.options import ReadOptions

_CLOCK = r"(\d{1,3}?)(?:[:.h]?([0-5]\d))??(?::([0-5]\d(?:\.\d+)?))?\s*(?:h|hrs?|uhr)?\s*(?:([ap])\.?m?\.?)?"
_SPAN = re.compile(rf"(?i){_CLOCK}\s*(?:-|\u2013|_|to|bis)\s*{_CLOCK}")
DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d\d?[- ][A-Za-z]{3,9}[- ,]+\d\d(?:\d\d)?"
WEEKDAY = "|".join(f"{each[:3]}(?:{each[3:]})?" for each in clock.WEEKDAYS)
_EXCEL_1970 = 25_569  # days since Excel's day 0
_EXCEL_DATES = (_EXCEL_1970, 73_000)  # up to 2099
_LATEST = 1e7  # a larger number is a date or a timestamp


class Clocks(NamedTuple):
    """Some times. Each is NaN where it can't be read."""

    seconds: Floats  # since midnight, or since 1970 if it is dated; in UTC if it is zoned
    is_dated: Bools
    is_zoned: Bools
    span_s: Floats  # the length of one that names both ends of an interval


def clock_s(text: str) -> float:
    """Read a `text` such as 8:15, 08h15 or 8 PM as seconds since midnight, or give NaN. A bare number is none."""
    found = None if re.fullmatch(r"[\d.]+", text) else re.fullmatch(_CLOCK, text, re.IGNORECASE)
    return _seconds(*found.groups()) if found else np.nan


def day_in(name: str) -> str:
    """Give the date or the weekday in the `name` of a column that says nothing else, or empty text."""
    found = re.fullmatch(rf"({WEEKDAY})?[ ,.]*({DATE})?(?: 00:00:00)?", name, re.IGNORECASE)
    return (found[2] or found[1] or "") if found else ""


def span_of(text: str) -> tuple[float, float]:
    """Read a `text` such as 7-8, 0700-0715 or 11:00-12:00PM as its beginning and its length in seconds, or NaN."""
    found = _SPAN.fullmatch(text)
    if not found:
        return np.nan, np.nan
    *first, half = found.groups()[:4]
    end = _seconds(*found.groups()[4:])
    # An AM or PM that stands only at the end holds for the beginning too, unless noon or midnight lies between.
    halves = "ap" if found[8] and not half else [half]
    length, begin = min(((end - begin - 1) % DAY_S + 1, begin) for begin in (_seconds(*first, h) for h in halves))
    return (begin, length) if max(begin, end) <= 2 * DAY_S else (np.nan, np.nan)


def _seconds(*parts: str | None) -> float:
    hour, minute, second, half = parts
    hours = int(hour or 0)
    if not minute and second:  # the pattern took the minutes of H:MM for seconds
        minute, second = second, None
    if hours > 99 and not minute:
        hours, minute = hours // 100, str(hours % 100)
    hours = hours % 12 + 12 * (half.lower() == "p") if half else hours
    return 3600 * hours + 60 * float(minute or 0) + float(second or 0)


def read_times(cells: Array, source: Source, unit: str | None = None) -> Clocks:
    """Read `cells` of a `source` that hold times of day, spans of time or timestamps.

    Plain numbers are in `unit`, or in that of the options, or in the only one in which they are a clock's steps.
    """
    which, texts = pd.factorize(cells)
    dotted = [text for text in texts if re.fullmatch(r"\d\d?\.\d+", text)]
    if {text[-3:] for text in dotted} & {".15", ".30", ".45"} and all(re.search(r"\.[0-5][05]$", t) for t in dotted):
        texts = np.array([text.replace(".", ":") if text in dotted else text for text in texts], object)
    numbers = values.numbers(pa.array(texts, pa.string()))
    is_number = (numbers >= 0) & (numbers < _LATEST)
    is_short = np.array([0 < len(text) < 24 and not re.search(DATE, text[:11]) for text in texts], np.bool_)
    seconds, span_s = np.full((2, len(texts)), np.nan)
    for at in np.flatnonzero(is_short & ~is_number).tolist():
        seconds[at], span_s[at] = span_of(texts[at])
        seconds[at] = clock_s(texts[at]) if np.isnan(span_s[at]) else seconds[at]
    _mend_halves(texts, seconds, span_s, source)
    is_dated = np.isnan(seconds) & ~is_number & (texts != "")
    is_zoned = np.zeros(len(texts), np.bool_)
    if is_dated.any():
        seconds[is_dated], is_zoned[is_dated] = read_dates(texts[is_dated], source)
    if is_number.any():
        unit = source.take("time_unit") or unit or _unit_of(texts[is_number], numbers[is_number], source)
        seconds[is_number] = _in_seconds(numbers[is_number], unit, source)
        is_dated |= is_number & (unit == "excel") & (numbers >= _EXCEL_1970)
    return Clocks(seconds[which], is_dated[which], is_zoned[which], span_s[which])


def _mend_halves(texts: Array, seconds: Floats, span_s: Floats, source: Source) -> None:
    """Correct the `seconds` of `texts` such as 11-12 AM, which is before noon in some files, by their neighbours."""
    has_half = np.array([bool(re.search(r"(?i)[ap]\.?m\.?$", text)) for text in texts], np.bool_)
    if has_half.any() and (is_bare := ~has_half & (seconds >= 3600) & (seconds < DAY_S / 2)).any():
        raise TrajsimError(f"{source} has AM or PM after some times, but not after {texts[is_bare][0]}; add it.")
    ends = seconds + span_s
    gaps = np.array([seconds - np.roll(ends, 1), np.roll(seconds, -1) - ends]) % DAY_S
    is_astray = has_half & (ends % (DAY_S / 2) == 0) & (gaps == DAY_S / 2).any(axis=0) & (gaps != 0).all(axis=0)
    seconds[is_astray] = (seconds[is_astray] + DAY_S / 2) % DAY_S


def read_dates(cells: Array, source: Source) -> tuple[Floats, Bools]:
    """Read `cells` of a `source` that hold dates or timestamps, as seconds since 1970. Tell which are in UTC."""
    which, texts = pd.factorize(cells)
    numbers = values.numbers(pa.array(texts, pa.string()))
    stamps = pd.Series(texts, dtype=str)
    if form := source.options.date_format:
        stamps = stamps.map(lambda text: _by_format(text, form, source))
    stamps = stamps.where(stamps.str.contains(r":|^\d{9,}"), stamps + " 00:00")
    order = ReadOptions(date_order=source.options.date_order)
    read = values.times(pa.chunked_array([pa.array(stamps, pa.string())]), None, order, str(source))
    if read.order:
        source.take("date_order")
        source.say(f"Dates have the {read.order.removesuffix('-first')} first.")
    seconds = read.ms / 1000
    is_serial = np.isnan(seconds) & (numbers >= _EXCEL_DATES[0]) & (numbers < _EXCEL_DATES[1])
    if is_serial.any():
        seconds[is_serial] = _in_seconds(numbers[is_serial], "excel", source)
    return seconds[which], (read.zoned & np.isfinite(read.ms))[which]


def _by_format(text: str, form: str, source: Source) -> str:
    """Spell a `text` as ISO 8601, if it has this `form`. A spreadsheet may have dropped its leading zero."""
    try:
        padded = text.zfill(len(dt.datetime(2000, 10, 10).strftime(form))) if text.isdecimal() else text
        spelled = dt.datetime.strptime(padded, form).isoformat()
    except ValueError:
        return text
    source.take("date_format")
    return spelled


def _in_seconds(numbers: Floats, unit: str, source: Source) -> Floats:
    if unit == "excel":
        source.say("Times are Excel's serial numbers.")
        return np.asarray(60 * np.rint(1440 * np.where(numbers >= _EXCEL_1970, numbers - _EXCEL_1970, numbers)))
    if unit == "hhmm":
        return np.where(numbers % 100 < 60, 3600 * (numbers // 100) + 60 * (numbers % 100), np.nan)
    if unit == "intervals":
        minutes = source.take("every_row", "minutes").get("minutes", "")
        if not minutes.isdecimal():
            raise TrajsimError(
                f"The numbered intervals in {source} need their length; add it, as in `every_row={{'minutes': '15'}}`."
            )
        return 60 * int(minutes) * numbers
    return {"seconds": 1, "minutes": 60, "hours": 3600}[unit] * numbers


def _unit_of(texts: Array, numbers: Floats, source: Source) -> str:
    """Find the unit of times that are plain `numbers`. In it they must be the regular steps of a clock."""
    if (numbers % 1 > 0).any():
        fits = ["excel"] * bool(((numbers <= 1) | ((numbers >= _EXCEL_DATES[0]) & (numbers < _EXCEL_DATES[1]))).all())
    elif any(re.fullmatch(r"0\d{2,3}", text) for text in texts):
        fits = ["hhmm"]
    elif numbers.max() <= 24:
        fits = ["hours"]
    else:
        fits = []
        for unit, shortest_s, latest_s in (("seconds", 30, np.inf), ("minutes", 300, DAY_S), ("hhmm", 300, DAY_S)):
            seconds = _in_seconds(numbers, unit, source)
            if seconds.max() <= latest_s and not (seconds % shortest_s).any():
                step = np.diff(np.sort(seconds)).min(initial=3600)
                fits += [unit] * bool(step and not 3600 % step and not (seconds % min(step, 900)).any())
    if len(fits) != 1:
        units = fits or ["seconds", "minutes", "hours", "hhmm", "intervals", "excel"]
        raise TrajsimError(
            f"The times in {source}, such as {texts[-1]}, could be in {', '.join(units[:-1])} or {units[-1]}; "
            f"say which, as in `time_unit={units[0]!r}`."
        )
    if fits[0] in ("seconds", "minutes"):
        source.say(f"Times are {fits[0]} since midnight.")
    return fits[0]


def to_local(seconds: Floats, is_zoned: Bools, timezone: str | None, source: Source) -> Floats:
    """Give times of a `source` on the clocks of `timezone`. Their `seconds` are in UTC where `is_zoned` holds."""
    at = np.flatnonzero(is_zoned & np.isfinite(seconds))
    local = seconds.copy()
    if len(at):
        if not timezone:
            raise TrajsimError(f"The times in {source} have a time zone; name the city's own with `timezone`.")
        local[at] = clock.to_local(np.rint(1000 * seconds[at]).astype(np.int64), timezone) / 1000
    return local


def instants(local_s: Floats, timezone: str) -> Floats:
    """Give the first and the second instant at which the clocks show `local_s`. They differ only at a change."""
    local_ms = np.rint(1000 * local_s).astype(np.int64)
    return np.array([clock.from_local(local_ms, timezone, fold=fold) / 1000 for fold in (0, 1)])
