"""Local time. Instants are milliseconds since 1970 (UTC); hours and days are those of the city."""

import datetime as dt
import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from trajsim._support.arrays import Ints
from trajsim._support.errors import TrajsimError

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
DAY_TYPES = ("weekday", "weekend")
PERIODS = 24 * len(DAY_TYPES)  # a period is an hour of a type of day
_EPOCH = dt.date(1970, 1, 1)
_QUARTER_MS = HOUR_MS // 4  # clocks change on a quarter of an hour


def zone(name: str) -> ZoneInfo:
    """The time zone of this name."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TrajsimError(f"{name!r} is not a time zone; use a name such as Europe/Berlin or UTC.") from None


def zone_at(lon: float, lat: float) -> str:
    """The name of the time zone at a place."""
    import tzfpy

    return str(tzfpy.get_tz(lon, lat) or "UTC")


def to_local(instant_ms: Ints, timezone: str) -> Ints:
    """What the city's clocks show at these instants, in milliseconds since they showed 1970."""
    quarters, which = np.unique(instant_ms // _QUARTER_MS, return_inverse=True)
    city = zone(timezone)
    shifts = [dt.datetime.fromtimestamp(quarter * 900, city).utcoffset() for quarter in quarters.tolist()]
    return instant_ms + np.array(shifts, "timedelta64[ms]").astype(np.int64)[which]


def from_local(local_ms: Ints, timezone: str, *, fold: int = 0) -> Ints:
    """The instants at which the city's clocks show these times.

    Of an hour that occurs twice this is the first, and a time that is skipped falls an hour later.
    `fold=1` makes the other choice.
    """
    quarters, which = np.unique(local_ms // _QUARTER_MS, return_inverse=True)
    city = zone(timezone)
    start = dt.datetime(1970, 1, 1)
    shown = (start + dt.timedelta(minutes=15 * quarter) for quarter in quarters.tolist())
    shifts = [city.utcoffset(time.replace(fold=fold)) for time in shown]
    return local_ms - np.array(shifts, "timedelta64[ms]").astype(np.int64)[which]


def day_type(day: Ints) -> Ints:
    """1 for Saturdays and Sundays and 0 for the rest, of days counted from 1970."""
    return ((day + 3) % 7 >= 5).astype(np.int32)


def period_of(instant_ms: Ints, timezone: str) -> Ints:
    """The local hour of each instant, plus 24 on a weekend."""
    day, time = np.divmod(to_local(instant_ms, timezone), DAY_MS)
    period: Ints = (24 * day_type(day) + time // HOUR_MS).astype(np.int32)
    return period


def day_number(date: dt.date) -> int:
    """Days since 1970."""
    return date.toordinal() - _EPOCH.toordinal()


def date_of(day: int) -> dt.date:
    """The date that is `day` days after the start of 1970."""
    return _EPOCH + dt.timedelta(days=day)


def midnight_before(instant_ms: int, timezone: str) -> int:
    """The instant at which the local day of `instant_ms` began."""
    return int(from_local(to_local(np.array([instant_ms]), timezone) // DAY_MS * DAY_MS, timezone)[0])


def iso_time(instant_ms: int, timezone: str) -> str:
    """One instant as local ISO 8601 text."""
    return dt.datetime.fromtimestamp(instant_ms // 1000, zone(timezone)).isoformat()


def iso_times(instant_ms: Ints, timezone: str) -> list[str]:
    """Instants as local ISO 8601 text, to the millisecond."""
    local = to_local(instant_ms, timezone)
    minutes, which = np.unique((local - instant_ms) // 60_000, return_inverse=True)
    shifts = np.array([f"{'+-'[each < 0]}{abs(each) // 60:02d}:{abs(each) % 60:02d}" for each in minutes.tolist()], str)
    texts: list[str] = np.char.add(np.datetime_as_string(local.astype("datetime64[ms]")), shifts[which]).tolist()
    return texts


def parse_date(date: dt.date | str) -> dt.date:
    """A date given as itself or as YYYY-MM-DD."""
    try:
        if 1970 <= (parsed := dt.date.fromisoformat(date) if isinstance(date, str) else date).year <= 2100:
            return parsed
    except ValueError:
        pass
    raise TrajsimError(f"{date} is not a date from 1970 to 2100; write it as YYYY-MM-DD.")


def parse_time(time: dt.time | str) -> int:
    """Milliseconds since midnight of a time given as itself or as HH:MM[:SS], up to 24:00."""
    text = time.strftime("%H:%M:%S") if isinstance(time, dt.time) else time
    if parts := re.fullmatch(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d))?", text.strip()):
        hours, minutes, seconds = (int(part or 0) for part in parts.groups())
        if (total := 1000 * (3600 * hours + 60 * minutes + seconds)) <= DAY_MS:
            return total
    raise TrajsimError(f"{text!r} is not a time of day; write it as HH:MM, from 00:00 to 24:00.")


def format_time(time_ms: int) -> str:
    """Milliseconds since midnight as HH:MM."""
    return f"{time_ms // HOUR_MS:02d}:{time_ms // 60_000 % 60:02d}"
