"""Coordinates and times, from whatever type or spelling a column has."""

import datetime as dt
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Bools, Floats, Ints, TrajsimError, clock
from trajsim.readers.options import DateOrder, ReadOptions, TimeOfDay

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_CLOCK = (
    r"(?i)^(?P<date>[^:]*?)(?:(?:^|[T\s,_]+)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[AP])?\.?M?\.?\s*(?P<utc>Z|UTC|GMT)?\s*(?:(?P<sign>[+-])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)\.?(\d{3})?(Z?)$"
_COMPACT_MINUTE = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)T?([0-2]\d)([0-5]\d)(Z?)$"
_DAY_AND_MONTH = re.compile(r"(?<!\d)\d\d?\D+\d\d?\D+\d")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EPOCH_S = (1e8, 1e10)  # 1973 to 2286; a thousand times that is milliseconds, and so on
_LATEST_S = 300_000  # after midnight; a timetable's day runs on past 24:00
_FEWEST_CLOCK_TIMES = 12  # so many numbers of seconds would not all look like HHMMSS
_LAST_MS = 4.2e12  # 2103


class Times(NamedTuple):
    """Milliseconds since 1970, NaN where unreadable: in UTC where `zoned`, otherwise on some local clock."""

    ms: Floats
    zoned: Bools
    order: DateOrder | None = None  # that the dates were read in, if it was given or they showed it
    time_of_day: TimeOfDay | None = None  # how numbers beside a column of dates were read, if there were any

    def idle_options(self) -> set[str]:
        """Return the names of the options about times that had nothing to act on here."""
        idle = {
            "clock_zone": (self.zoned | np.isnan(self.ms)).all(),
            "date_order": self.order is None,
            "time_of_day": self.time_of_day is None,
        }
        return {name for name, is_idle in idle.items() if is_idle}


def is_text(column: pa.ChunkedArray) -> bool:
    """Tell whether a `column` holds strings of any of Arrow's kinds."""
    kind = column.type
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def numbers(column: pa.ChunkedArray | pa.Array) -> Floats:
    """Read a `column` of numbers with a decimal point or comma. A cell that holds none gives NaN."""
    if is_text(column):
        text = pc.replace_substring(pc.replace_substring(column.cast(pa.string()), ",", "."), "\u2212", "-")
        column = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
    return np.asarray(column.cast(pa.float64(), safe=False).fill_null(np.nan), np.float64).copy()


def degrees(column: pa.ChunkedArray) -> Floats:
    """Read a `column` as `numbers` does, but let a degree sign or a letter for the hemisphere follow."""
    values = numbers(column)
    unread = np.flatnonzero(np.isnan(values))
    if is_text(column) and len(unread):
        text = column.cast(pa.string()).take(unread)
        southwest = np.array(pc.match_substring_regex(text, r"^[\d.,]+[°\s]*[SW]$").fill_null(False))
        values[unread] = numbers(pc.replace_substring_regex(text, r"[°\s]*[NSEW]?$", "")) * np.where(southwest, -1, 1)
    return values


def times(column: pa.ChunkedArray, date: pa.ChunkedArray | None, options: ReadOptions, where: str) -> Times:
    """Read timestamps, epoch numbers or text. Each cell is read by its own form, whatever the others have.

    Args:
        column: The times.
        date: A column that supplies the day where `column` has only the time of day, or None.
        options: Their `date_order` and `time_of_day` are used. Without those, the whole column must show them.
        where: What messages call the table.

    Returns:
        The times, and how the dates and the times of day were read.
    """
    if pa.types.is_timestamp(column.type):
        ms = column.cast(pa.timestamp("ms", column.type.tz), safe=False).cast(pa.int64())
        return _plausible(numbers(ms), np.full(len(column), column.type.tz is not None))
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        counted = numbers(column)
        if not ((counted < _LATEST_S) | _may_spell_a_time(counted)).any():
            return _epochs(counted)
    is_spelled = is_text(column)
    if pa.types.is_floating(column.type):  # whole numbers may spell a date, and be floats only as some are missing
        whole = pa.array(np.where(np.abs(counted) < 9e18, counted, np.nan), from_pandas=True)
        whole = whole.cast(pa.int64(), safe=False).cast(pa.string())
        column = pc.if_else(counted % 1 > 0, column.cast(pa.string()), whole)
    coded = pc.dictionary_encode(column.cast(pa.string()).fill_null("").combine_chunks())
    text = pc.replace_substring_regex(coded.dictionary, _COMPACT, r"\1-\2-\3 \4:\5:\6.\70\8")
    text = pc.replace_substring_regex(text, _COMPACT_MINUTE, r"\1-\2-\3 \4:\5\6")
    which = coded.indices.to_numpy()
    if is_spelled and pc.any(pc.match_substring_regex(text, r"^\d[.,]\d{1,7}[eE]\+\d+$")).as_py():
        raise TrajsimError(f"A spreadsheet has rounded the times in {where} (as in 1.2E+09); export them again.")
    counted = numbers(text)
    epochs = _epochs(counted)
    is_epoch = np.isfinite(epochs.ms)
    if is_epoch.all():
        return Times(epochs.ms[which], epochs.zoned[which])
    parts = pc.extract_regex(text, _CLOCK).flatten()
    time_ms, zoned = _times_of_day(*parts[1:])
    has_clock = np.array(pc.not_equal(parts[1], "").fill_null(False))
    dates = pc.if_else(np.isfinite(counted) | (not has_clock.any()), "?", parts[0].fill_null("?"))
    time_of_day = None
    if date is None:
        day, order = _days(dates, options.date_order, where)
        day = day[which]
    else:
        seconds, time_of_day = _seconds_after_midnight(counted, options.time_of_day, where)
        time_ms = np.where(np.isfinite(seconds), 1000 * seconds, time_ms)
        lacks_date = np.isfinite(seconds) | (has_clock & np.array(pc.equal(dates, "")))
        dates = pc.if_else(lacks_date[which], _date_texts(date), dates.take(which))
        day, order = _days(dates, options.date_order, where)
    ms = np.where(is_epoch[which], epochs.ms[which], day * clock.DAY_MS + time_ms[which])
    return _plausible(ms, (zoned | is_epoch)[which])._replace(order=order, time_of_day=time_of_day)


def _may_spell_a_time(counted: Floats) -> Bools:
    """Tell which numbers have as many digits as yyyymmddHHMM, or as that with seconds or milliseconds."""
    return np.asarray(np.digitize(counted, np.outer([1e10, 1e12, 1e15], [19, 21]).ravel()) % 2 == 1)


def _date_texts(date: pa.ChunkedArray) -> pa.Array:
    """Give a column of dates as text, without the midnight that databases add."""
    return pc.replace_substring_regex(date.cast(pa.string()).fill_null(""), r"[T :]0?0:00.*", "").combine_chunks()


def _seconds_after_midnight(counted: Floats, form: TimeOfDay | None, where: str) -> tuple[Floats, TimeOfDay | None]:
    """Read distinct numbers as seconds or as HHMMSS, and say which. One below 1 is a spreadsheet's part of a day."""
    counted = np.where((counted >= 0) & (counted < _LATEST_S), counted, np.nan)
    known = counted[counted >= 1]
    if not len(known):
        return counted * 86_400, None
    if form is None and ((known % 100 >= 60) | (known // 100 % 100 >= 60)).any():
        form = "seconds"
    if form is None and len(known) < _FEWEST_CLOCK_TIMES:
        raise TrajsimError(
            f"In {where}, times such as {known[0]:.0f} could be seconds after midnight or HHMMSS; "
            "say which with `time_of_day='seconds'` or `time_of_day='hhmmss'`."
        )
    if form == "seconds":
        return counted, form
    return counted // 10_000 * 3600 + counted // 100 % 100 * 60 + counted % 100, "hhmmss"


def _plausible(ms: Floats, zoned: Bools) -> Times:
    return Times(np.where((ms > -clock.DAY_MS) & (ms < _LAST_MS), np.round(ms), np.nan), zoned)


def _epochs(values: Floats) -> Times:
    ms = np.full(len(values), np.nan)
    for per_second in (1, 1e3, 1e6, 1e9):
        fits = (values >= _EPOCH_S[0] * per_second) & (values < _EPOCH_S[1] * per_second)
        ms[fits] = values[fits] / per_second * 1000
    return _plausible(ms, np.ones(len(ms), np.bool_))


def _times_of_day(*parts: pa.Array) -> tuple[Floats, Bools]:
    """Turn the groups of `_CLOCK` after the date into milliseconds since midnight, and tell which name a zone."""
    hour, minute, second, half, utc, sign, zone_hour, zone_minute = (part.fill_null("") for part in parts)

    def number(text: pa.Array) -> Floats:
        coded = pc.dictionary_encode(text)
        return np.asarray(np.nan_to_num(numbers(coded.dictionary))[coded.indices.to_numpy()])

    def equals(text: pa.Array, value: str) -> Bools:
        return np.array(pc.equal(pc.ascii_upper(text), value))

    hours = np.where(equals(half, ""), number(hour), number(hour) % 12 + 12 * equals(half, "P"))
    shift = (60 * number(zone_hour) + number(zone_minute)) * np.where(equals(sign, "-"), -1, 1)
    ms = 1000 * (60 * (60 * hours + number(minute) - shift) + number(second))
    return np.where(hours <= 24, ms, np.nan), ~(equals(utc, "") & equals(sign, ""))


def _days(dates: pa.Array, order: DateOrder | None, where: str) -> tuple[Floats, DateOrder | None]:
    """Read dates as days since 1970. The whole column settles whether the day or the month comes first."""
    coded = pc.dictionary_encode(dates)
    texts = coded.dictionary.to_pylist()
    day_first, month_first = (np.array([_day(text, first) for text in texts]) for first in (True, False))
    if order is None:
        only_day = np.flatnonzero(np.isfinite(day_first) & np.isnan(month_first))
        only_month = np.flatnonzero(np.isfinite(month_first) & np.isnan(day_first))
        differing = np.flatnonzero(np.abs(day_first - month_first) > 0)
        if (len(only_day) and len(only_month)) or (len(differing) and not len(only_day) + len(only_month)):
            example = texts[np.concatenate([differing, only_day])[0]]
            raise TrajsimError(
                f"In {where}, dates such as {example} could have the day or the month first; "
                "say which with `date_order='day-first'` or `date_order='month-first'`."
            )
        if len(only_month):
            order = "month-first"
        elif len(only_day):
            order = "day-first"
    elif not any(_DAY_AND_MONTH.search(text) for text in texts):
        order = None  # these dates begin with the year or name their month, so no order applies
    return (month_first if order == "month-first" else day_first)[coded.indices.to_numpy()], order


def _day(text: str, day_first: bool) -> float:
    named = [_MONTHS.index(word[:3]) + 1 for word in re.findall("[a-z]+", text.lower()) if word[:3] in _MONTHS]
    parts = re.findall(r"\d{1,4}", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text))
    if len(parts) + len(named) != 3 or len(named) > 1:
        return np.nan
    if named:
        parts.insert(1, named[0])
    if len(parts[0]) == 4:
        year, month, day = parts
    elif day_first or named:
        day, month, year = parts
    else:
        month, day, year = parts
    try:
        date = dt.date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
    except ValueError:
        return np.nan
    return clock.day_number(date) if date.year >= 1970 else np.nan


def to_degrees(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    """Return the longitude and latitude of the points `x`, `y` in the system `crs`.

    A receiver's (0, 0) stays (0, 0).
    """
    import pyproj

    try:
        lon, lat = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    except pyproj.exceptions.ProjError:
        raise TrajsimError(f"{crs!r} is not a coordinate system; use a code such as EPSG:25833.") from None
    unplaced = (x == 0) & (y == 0)
    return np.where(unplaced, 0, lon), np.where(unplaced, 0, lat)


def instants(times: Times, zone: str | None, source: str) -> tuple[Ints, Bools]:
    """Give `times` in milliseconds since 1970 (UTC), and which of them a change of the clocks makes ambiguous.

    Those that name no time zone are in `zone`. Without that, the table called `source` is refused.
    """
    ms = np.nan_to_num(times.ms).astype(np.int64)
    ambiguous = np.zeros(len(times.ms), np.bool_)
    local = np.flatnonzero(~times.zoned & ~np.isnan(times.ms))
    if len(local) and zone is None:
        raise TrajsimError(
            f"The times in {source} have no time zone; if they are the city's own, name its zone with "
            "`timezone` (such as Europe/Berlin), and if they are UTC add `clock_zone='UTC'`."
        )
    if zone is not None:
        first, second = (clock.from_local(ms[local], zone, fold=fold) for fold in (0, 1))
        ms[local] = first
        ambiguous[local] = first != second
    return ms, ambiguous
