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
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EPOCH = dt.date(1970, 1, 1)
_QUARTER_MS = HOUR_MS // 4  # clocks change on a quarter of an hour


def zone(name: str) -> ZoneInfo:
    """Give the time zone called `name`, such as Europe/Berlin. An unknown name raises a `TrajsimError`."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TrajsimError(f"{name!r} is not a time zone; use a name such as Europe/Berlin or UTC.") from None


def zone_at(lon: float, lat: float) -> str:
    """Give the name of the time zone at the place `lon`, `lat`, or UTC if it has none."""
    import tzfpy

    return str(tzfpy.get_tz(lon, lat) or "UTC")


def to_local(instant_ms: Ints, timezone: str) -> Ints:
    """Give what the clocks in `timezone` show at each of `instant_ms`, in milliseconds since they showed 1970."""
    quarters, which = np.unique(instant_ms // _QUARTER_MS, return_inverse=True)
    city = zone(timezone)
    shifts = [dt.datetime.fromtimestamp(quarter * 900, city).utcoffset() for quarter in quarters.tolist()]
    return instant_ms + np.array(shifts, "timedelta64[ms]").astype(np.int64)[which]


def from_local(local_ms: Ints, timezone: str, *, fold: int = 0) -> Ints:
    """Find the instants at which a city's clocks show some times.

    Args:
        local_ms: The times, in milliseconds since the clocks showed 1970.
        timezone: The name of the city's time zone.
        fold: With 0, a time that occurs twice is the first of the two, and a time that is skipped falls an hour later.
            1 makes the other choice.

    Returns:
        The instants, in milliseconds since 1970 (UTC).
    """
    quarters, which = np.unique(local_ms // _QUARTER_MS, return_inverse=True)
    city = zone(timezone)
    start = dt.datetime(1970, 1, 1)
    shown = (start + dt.timedelta(minutes=15 * quarter) for quarter in quarters.tolist())
    shifts = [city.utcoffset(time.replace(fold=fold)) for time in shown]
    return local_ms - np.array(shifts, "timedelta64[ms]").astype(np.int64)[which]


def weekday(day: Ints) -> Ints:
    """For each `day`, counted from 1970, give its day of the week, from 0 for Monday."""
    return (day + 3) % 7  # 1970 began on a Thursday


def local_day(instant_ms: Ints, timezone: str) -> Ints:
    """Give the date in `timezone` of each of `instant_ms`, in days since 1970."""
    return to_local(instant_ms, timezone) // DAY_MS


def day_number(date: dt.date) -> int:
    """Give the number of days from the start of 1970 to `date`."""
    return date.toordinal() - _EPOCH.toordinal()


def date_of(day: int) -> dt.date:
    """Give the date that is `day` days after the start of 1970."""
    return _EPOCH + dt.timedelta(days=day)


def midnight_before(instant_ms: int, timezone: str) -> int:
    """Give the instant at which the day of `instant_ms` began in `timezone`."""
    return int(from_local(to_local(np.array([instant_ms]), timezone) // DAY_MS * DAY_MS, timezone)[0])


def iso_time(instant_ms: int, timezone: str) -> str:
    """Write `instant_ms` as ISO 8601 text in `timezone`, to the second."""
    return dt.datetime.fromtimestamp(instant_ms // 1000, zone(timezone)).isoformat()


def iso_times(instant_ms: Ints, timezone: str) -> list[str]:
    """Write each of `instant_ms` as ISO 8601 text in `timezone`, to the millisecond."""
    local = to_local(instant_ms, timezone)
    minutes, which = np.unique((local - instant_ms) // 60_000, return_inverse=True)
    shifts = np.array([("-" if each < 0 else "+") + format_time(abs(each) * 60_000) for each in minutes.tolist()], str)
    texts: list[str] = np.char.add(np.datetime_as_string(local.astype("datetime64[ms]")), shifts[which]).tolist()
    return texts


def parse_date(date: dt.date | str) -> dt.date:
    """Give `date`, which is a date or YYYY-MM-DD, as a date. It must be from 1970 to 2100."""
    try:
        parsed = dt.date.fromisoformat(date) if isinstance(date, str) else date
        if 1970 <= parsed.year <= 2100:
            return parsed
    except ValueError:
        pass
    raise TrajsimError(f"{date} is not a date from 1970 to 2100; write it as YYYY-MM-DD.")


def parse_time(time: dt.time | str) -> int:
    """Give `time`, which is a time of day or HH:MM[:SS] up to 24:00, in milliseconds since midnight."""
    text = time.strftime("%H:%M:%S") if isinstance(time, dt.time) else time
    if parts := re.fullmatch(r"(\d{1,2}):([0-5]\d)(?::([0-5]\d))?", text.strip()):
        hours, minutes, seconds = (int(part or 0) for part in parts.groups())
        total = 1000 * (3600 * hours + 60 * minutes + seconds)
        if total <= DAY_MS:
            return total
    raise TrajsimError(f"{text!r} is not a time of day; write it as HH:MM, from 00:00 to 24:00.")


def format_time(time_ms: int) -> str:
    """Write `time_ms`, in milliseconds since midnight, as HH:MM."""
    return f"{time_ms // HOUR_MS:02d}:{time_ms // 60_000 % 60:02d}"
