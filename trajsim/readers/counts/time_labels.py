"""What the columns of a table say of its times: their dates, their kinds of day, and which end a lone time is."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from trajsim._support import Array, Bools, Floats, TrajsimError, clock
from trajsim.data import DAY_S, DaysOff
from trajsim.readers import values
from trajsim.readers.counts.clocks import Clocks, instants, read_dates, read_times, to_local
from trajsim.readers.counts.sources import Source
from trajsim.readers.counts.words import is_total, words_of

TIME_ROLES: dict[str, str] = {
    "begin": "begin start starttime begintime timefrom fromtime intervalstart intervalbegin periodstart "
    "hourbeginning starthour timestart",
    "end": "end endtime timeto totime intervalend periodend until hourending endhour timeend",
    "time": "timestamp datetime time timeperiod uhrzeit zeit",
    "hour": "hour hourofday hh hr stunde hora heure uur",
    "minutes": "minutes intervalminutes intervalmin durationminutes durationmin intervallength",
    "date": "date countdate surveydate datum fecha",
    "year": "year yr yyyy jahr yearrecord",
    "month": "month m mo monat mes monthrecord mm",
    "day": "day d dd dayofmonth tag dia dayrecord",
    "minute": "minute min mi mm",
    "quarter": "quarter quarterhour",
    "day_type": "daytype weekday dayofweek dow wochentag jour",
    "half": "ampm",
    "holiday": "publicholiday holiday isholiday",
}
ENDING = r"end(ing)?|\w*ende|bis|fin|til"  # words for the end of an interval
_OFF_NAMES = r"weekend|.*holiday|(day)?off$|non.?working"
_WORKING_NAMES = r"week.?day|work|$"
_WEEKEND_ABROAD = {"sat": r"sa|samstag|samedi|s[aá]ba[dt]o|zaterdag", "sun": r"so|sonntag|dimanche|dom[ie]n\w+|zondag"}
_YES = ("1", "true", "t", "yes", "y")


def labels_of(
    cells: pd.DataFrame, names: Mapping[str, str], source: Source, timezone: str | None, days_off: DaysOff
) -> pd.DataFrame:
    """Read what a table says of its times.

    Args:
        cells: The distinct texts of its columns of time, which are called by their roles.
        names: What the file calls those.
        source: The file.
        timezone: The city's, if it is known.
        days_off: They tell the names of weekdays apart.

    Returns:
        For each row: `at_s`, the time that labels it, or NaN; `is_dated` and `is_zoned`, as `Clocks` has them;
        `is_lone`, whether that is its only time, and `is_end`, whether it ends the interval; `length_s`, or NaN if
        it is not given; `day`, that of a column of dates;
        `name`, a day's name where there is no date; `is_off`, if that name or a column of holidays says so;
        and `is_timed`, whether it has a time of day at all.
    """
    text = {role: cells[role].to_numpy(object) for role in cells if (cells[role] != "").any()}
    rows = len(cells)
    date_s, is_date_zoned, name = _dates(text, rows, names, source)
    role = next((each for each in ("begin", "time", "hour", "end") if each in text), None)
    for each in text.keys() & {"begin", "end", "time", "hour"} if "half" in text else ():
        text[each] = text[each] + " " + text["half"]
    length_s = np.full(rows, np.nan)
    if role is None:
        at = Clocks(date_s, np.isfinite(date_s), is_date_zoned, length_s)
    elif role != "end" and "end" in text:
        both = read_times(np.concatenate([text[role], text["end"]]), source, "hours" if role == "hour" else None)
        at, end = (Clocks._make(each[half] for each in both) for half in (slice(rows), slice(rows, None)))
        length_s = _between(at, end, timezone, source)
    else:
        at = read_times(text[role], source, _unit_of_hours(text[role]) if role == "hour" else None)
        length_s = at.span_s
    at_s = at.seconds
    _refuse_a_12_hour_clock(at, source)
    if "hour" in text and role != "hour" and at.is_dated.any() and not np.nansum(at_s % DAY_S):
        # What was taken for the time is a date, at midnight.
        return labels_of(
            cells.drop(columns="date", errors="ignore").rename(columns={role: "date"}),
            names,
            source,
            timezone,
            days_off,
        )
    if "minute" in text and role:
        at_s = at_s + 60 * _numbers(text["minute"])
    elif "quarter" in text and role:
        quarter = _numbers(text["quarter"])
        at_s = at_s + 900 * (quarter - (np.nanmin(quarter) > 0))
        length_s = np.full(rows, 900.0)
    is_of_hours = role == "hour" or bool(role and "hour" in words_of(names.get(role, "")))
    if "minutes" in text and "end" not in text.keys() - {role}:
        source.take("every_row", "minutes")
        length_s = 60 * _numbers(pd.Series(text["minutes"]).str.replace(r"(?i)\s*min.*", "", regex=True))
    elif is_of_hours and np.isnan(length_s).all() and not np.nansum(at_s % 3600) and "minute" not in text:
        length_s = np.full(rows, 3600.0)

    # A date that was saved in UTC stands for the city's midnight.
    day = np.where(date_s % DAY_S == 0, date_s, to_local(date_s, is_date_zoned, timezone, source)) // DAY_S
    local_s = to_local(at_s, at.is_zoned, timezone, source)
    is_midnight = at.is_dated & ((local_s % DAY_S == 0) | (at_s % DAY_S == 0))
    is_timed = np.isfinite(length_s) | ~(is_midnight | np.isnan(at_s)).all()
    is_timed &= True if role is None else text[role] != ""
    if not is_timed.any():
        day = np.where(at.is_dated, np.where(at_s % DAY_S == 0, at_s, local_s) // DAY_S, day)
    is_end = is_timed.any() and _are_ends(
        role, text, names, at_s + DAY_S * np.nan_to_num(day) * ~at.is_dated, at, source
    )
    if is_end and (is_last := (at_s == 0) & (day == np.nanmax(day, initial=0))).any():
        # Beside a date, 00:00 may end that date. It does if the last date has more than that.
        at_s = at_s + DAY_S * (at_s == 0) * (np.sum(day == day[is_last][0]) > is_last.sum())
    has_date = np.isfinite(day) & ~at.is_dated
    labels = pd.DataFrame({
        "at_s": at_s + np.where(has_date, DAY_S * day, 0),
        "is_dated": at.is_dated | has_date,
        "is_zoned": at.is_zoned,
        "is_end": is_end,
        "is_lone": is_timed & np.isnan(at.span_s) & (role == "end" or "end" not in text),
        "length_s": length_s,
        "day": np.where(at.is_dated & is_timed, np.nan, day),
        "name": np.where(at.is_dated | has_date, "", name),
        "is_timed": is_timed,
        "is_total": [is_total(each) for each in text[role]] if role and np.isnan(at_s).any() else False,
    })  # fmt: skip
    is_holiday = np.isin(np.char.lower(text.get("holiday", np.array([""])).astype(str)), _YES)
    labels["is_off"] = are_off(labels["name"], names, source, days_off) | is_holiday
    return _in_utc(labels, names, source)


def _refuse_a_12_hour_clock(at: Clocks, source: Source) -> None:
    """Refuse times that go on from 12 to 1, in the order of their `source`."""
    hours = pd.unique(at.seconds[~at.is_dated & np.isfinite(at.seconds)]) // 3600
    goes_back = (hours[:-1] == 12) & (hours[1:] == 1) & (np.arange(len(hours))[1:] > 1)
    if len(hours) and hours.max() == 12 and (goes_back & (np.roll(hours, 1)[:-1] >= 11)).any():
        raise TrajsimError(f"The times in {source} go on from 12 to 1; add AM and PM to them, or use 24 hours.")


def _numbers(cells: Array | pd.Series) -> Floats:
    return values.numbers(pa.array(cells, pa.string()))


def _unit_of_hours(cells: Array) -> str | None:
    numbers = _numbers(cells)
    return "hours" if np.nanmax(numbers, initial=0) <= 25 and not np.nansum(numbers % 1) else None


def _dates(
    text: Mapping[str, Array], rows: int, names: Mapping[str, str], source: Source
) -> tuple[Floats, Bools, Array]:
    """Give each row's date in seconds, whether that is in UTC, and the name of its day if it has no date."""
    cells = text.get("date", text.get("day", np.full(rows, "", object)))
    if "date" not in text and {"year", "month", "day"} <= text.keys():
        year = np.where(_numbers(text["year"]) < 100, "20" + text["year"], text["year"])
        is_named = np.isnan(_numbers(text["month"]))
        month_and_day = text["month"] + "-" + text["day"]
        cells = np.where(is_named, text["day"] + " " + text["month"] + " " + year, year + "-" + month_and_day)
    seconds, is_zoned = read_dates(cells, source)
    if short := [each for each in set(cells[np.isnan(seconds)]) if re.fullmatch(r"\d{6}", each)]:
        raise TrajsimError(
            f"In {source}, dates such as {min(short)} could begin with the year, the month or the day; "
            "say which, as in `date_format='%y%m%d'`."
        )
    if np.isfinite(seconds).any():
        return seconds, is_zoned, np.where(np.isnan(seconds), "?", "")
    return seconds, is_zoned, np.where(cells == "", text.get("day_type", ""), cells)


def are_off(days: pd.Series, names: Mapping[str, str], source: Source, days_off: DaysOff) -> Bools:
    """Tell which of the names of some `days` are those of days off."""
    meanings = {name.casefold(): meaning for name, meaning in source.options.day_names.items()}
    weekdays = [name[:3].lower() for name in clock.WEEKDAYS]
    is_off = {}
    for name in sorted(set(days) - {"?"}):
        meaning = meanings.get(name.casefold(), name).casefold().replace("_", "").replace(" ", "")
        if name.casefold() in meanings:
            source.take("day_names")
        meaning = next((day for day, words in _WEEKEND_ABROAD.items() if re.fullmatch(words, meaning)), meaning)
        if meaning[:3] in weekdays:
            source.days_by.add("weekdays")
            is_off[name] = weekdays.index(meaning[:3]) in days_off.weekend
        elif re.match(_OFF_NAMES, meaning):
            is_off[name] = True
        elif name.casefold() in meanings and not re.match(_WORKING_NAMES, meaning):
            raise TrajsimError(f"{meaning!r} in `day_names` is no day; use a weekday such as sat, or working or off.")
        elif not (re.match(_WORKING_NAMES, meaning) or meanings or "date" in source.options.columns):
            column = next(names[role] for role in ("date", "day", "day_type") if role in names)
            raise TrajsimError(
                f"In {source}, {name!r} under {column!r} is neither a date nor a weekday; give the dates' form with "
                f"`date_format`, or name the days off, as in `day_names={{{name!r}: 'off'}}` or "
                f"`day_names={{{name!r}: 'working'}}`."
            )
        elif not re.match(_WORKING_NAMES, meaning):
            source.say(f"Days with names such as {min(set(days) - is_off.keys())!r} are taken as working days.")
    return np.asarray(days.isin([name for name in is_off if is_off[name]]))


def _between(begin: Clocks, end: Clocks, timezone: str | None, source: Source) -> Floats:
    """Give the seconds from each `begin` to its `end`, whatever the clocks did between."""
    first, last = (to_local(each.seconds, each.is_zoned, timezone, source) for each in (begin, end))
    length = last - first
    are_dated = begin.is_dated & end.is_dated
    at = np.flatnonzero(are_dated & (np.abs(length) < DAY_S / 2) & bool(timezone))
    if len(at) and timezone:
        (early, _), (early_end, late_end) = (instants(each[at], timezone) for each in (first, last))
        elapsed = np.where(length[at] > 0, np.minimum(length[at], early_end - early), late_end - early)
        is_zoned = (begin.is_zoned & end.is_zoned)[at]
        elapsed = np.where(is_zoned, (end.seconds - begin.seconds)[at], elapsed)
        length[at] = np.where(elapsed > 0, elapsed, length[at])
    is_plain = (begin.is_dated == end.is_dated) & (length > 0)
    return np.where(is_plain, length, (length - 1) % DAY_S + 1)


def _are_ends(
    role: str | None, text: Mapping[str, Array], names: Mapping[str, str], at_s: Floats, at: Clocks, source: Source
) -> bool:
    """Tell whether the lone times in the column of this `role` are the ends of their intervals."""
    if (role != "end" and "end" in text) or np.isfinite(at.span_s).any():
        return False
    if source.options.labelled_by:
        return bool(source.take("labelled_by") == "end")
    if role in ("begin", "end"):
        return role == "end"
    if any(re.fullmatch(ENDING, word) for word in words_of(names.get(role or "date", ""))):
        return True
    times = np.unique(at_s[np.isfinite(at_s)])
    if len(times) and ((times % 300 >= 240) & np.isin(times % 60, (0, 59))).all():  # as in 08:14 and 08:29
        return True
    written = pd.unique(at.seconds[~at.is_dated & np.isfinite(at.seconds)])  # in the order of the file
    if len(written) > 2 and written[-1] == 0 and written[0] == written[1] - written[0] == DAY_S - written[-2]:
        return True
    if (written == DAY_S).any() and not (written == 0).any():  # as in hours from 1 to 24
        return True
    # Whole days of timestamps begin one step after midnight, and end at midnight.
    is_whole = len(times) > 2 and not at.is_zoned.any() and times[-1] % DAY_S == 0 and times[-1] - times[0] > DAY_S / 2
    return bool(is_whole and times[0] % DAY_S == times[1] - times[0] <= 3600)


def _in_utc(labels: pd.DataFrame, names: Mapping[str, str], source: Source) -> pd.DataFrame:
    """Turn dated times into UTC, if the options or their column's name put them in another zone than the city's."""
    is_naive = (labels["is_dated"] & labels["is_timed"] & ~labels["is_zoned"] & labels["at_s"].notna()).to_numpy()
    says_utc = any({"utc", "gmt"} & set(words_of(names[role])) for role in names.keys() & TIME_ROLES.keys())
    if is_naive.any() and (zone := source.take("clock_zone") or ("UTC" if says_utc else None)):
        labels.loc[is_naive, "at_s"] = instants(labels["at_s"].to_numpy()[is_naive], zone)[0]
        labels.loc[is_naive, ["is_zoned", "day"]] = True, np.nan
    return labels
