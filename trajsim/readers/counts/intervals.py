"""When the numbers of a table were counted: each one's day, its kind of day, and its interval of local time."""

import numpy as np
import pandas as pd

from trajsim._support import Floats, Ints, TrajsimError, clock
from trajsim.data import DAY_S, DaysOff
from trajsim.readers.counts.clocks import instants, to_local
from trajsim.readers.counts.sources import Source, TooFewRows

NO_DAY = -1
_OWN_STEP = 3  # so many times show that a place has longer intervals than others in its file


def steps_of(labels: pd.DataFrame, time: Ints, place: Ints, source: Source) -> Floats:
    """Give the length of each place's intervals, where a table has none: the step between its times.

    Args:
        labels: What `labels_of` gave, as many for each distinct time as the table has times in its header.
        time: For each row of the table, its distinct time.
        place: For each row, its place.
        source: The file.

    Returns:
        The seconds for each place.
    """
    minute = np.rint(labels["at_s"].to_numpy() % DAY_S / 60) % 1440
    minute = np.where(labels["is_timed"] & np.isfinite(minute), minute, 1440).astype(np.int16)
    minute = minute.reshape(int(time.max()) + 1, -1)
    minutes, which = np.unique(minute, return_inverse=True)
    has = np.zeros((int(place.max()) + 1, len(minutes)), np.bool_)
    for column in which.reshape(minute.shape).astype(np.int16).T:
        has[place, column[time]] = True
    has = has[:, minutes < 1440]
    minutes = minutes[minutes < 1440].astype(np.int64)
    origin = minutes[has.argmax(axis=1)] if len(minutes) else 0
    own = np.gcd.reduce(has * (minutes - np.reshape(origin, (-1, 1))), axis=1)
    step = int(np.gcd.reduce(own)) or int(np.gcd.reduce(np.diff(minutes)))
    if not 0 < step <= 60 or step != np.diff(minutes).min() > step:
        raise (TrajsimError if step else TooFewRows)(
            f"{source} does not say how long its intervals are; give their minutes, as in "
            "`every_row={'minutes': '60'}`."
        )
    is_own = (has.sum(axis=1) >= _OWN_STEP) & (own <= 60)
    return np.asarray(60.0 * np.where(is_own, own, step))


def intervals_of(
    labels: pd.DataFrame, source: Source, timezone: str | None, days_off: DaysOff, *, daily: str | None
) -> pd.DataFrame:
    """Work out the intervals of local time.

    Args:
        labels: What `labels_of` gave, with every length that there is.
        source: The file. Its `begin` and `end` choose among the intervals, or are those of rows without times.
        timezone: The city's, if it is known.
        days_off: They tell the dates apart.
        daily: The column that says that the numbers are totals of a day, if one does.

    Returns:
        For each row: `day`, counted from 1970, or `NO_DAY`; `name`, that of a day without a date; `is_off`;
        `begin_s` and `end_s` since local midnight, and the `hours` between; `days`, how many it is the sum of;
        `is_twice`, whether the clocks
        show it twice; and `fault`, why it can't be used, or empty text.
    """
    is_timed = labels["is_timed"].to_numpy() & (daily is None)
    is_dated = labels["is_dated"].to_numpy()
    is_zoned = labels["is_zoned"].to_numpy()
    # An interval may be written with its last minute or second, as in 08:00 to 08:59.
    length, at_s = labels["length_s"].to_numpy(), labels["at_s"].to_numpy()
    length = np.rint(np.where(length % 300 == 240, length + 60, length + (length % 60 == 59)))
    at_s = np.where(labels["is_end"], np.where(at_s % 300 == 240, at_s + 60, at_s + (at_s % 60 == 59)) - length, at_s)
    at_s = np.where(length % 60 == 0, 60 * np.rint(at_s / 60), np.rint(at_s))
    local_s = to_local(at_s, is_zoned & is_timed, timezone, source)
    written_day = labels["day"].to_numpy()
    day = np.where(is_timed, np.fmin(written_day, local_s // DAY_S), written_day)  # a date may run on past 24:00
    first, last = source.options.window_s()
    if daily is None or last - first == DAY_S:
        source.take("begin"), source.take("end")
    else:
        source.idle |= dict.fromkeys(("begin", "end"), f"{daily!r} holds totals of a whole day")
        first, last = 0, DAY_S
    begin = np.where(is_timed, local_s % DAY_S, first)
    length = np.where(is_timed, length, last - first)
    is_readable = np.isfinite(begin + length) & (labels["name"] != "?").to_numpy()
    is_twice, is_skipped = np.zeros((2, len(labels)), np.bool_)
    if timezone and len(at := np.flatnonzero(is_dated & is_timed & is_readable)):
        early, late = instants(local_s[at], timezone)
        is_twice[at] = (early < late) | np.less(*instants(local_s[at] + length[at], timezone))
        is_skipped[at] = (early > late) & (length[at] <= 3600)
    faults = {
        "a total": labels["is_total"].to_numpy() & ~is_readable,
        "unreadable time": ~is_readable,
        "in the hour that the clocks skip": is_skipped,
        "outside the hours asked for": ((begin - first) % DAY_S + length > last - first) & (last - first < DAY_S),
    }
    days = np.maximum(np.nan_to_num(length) / DAY_S, 1)
    has_day = is_dated & np.isfinite(day)
    if has_day.any():
        source.days_by.add("dates")
    later = np.nan_to_num(day).astype(np.int64)
    name = labels["name"].to_numpy(object)
    intervals = pd.DataFrame({
        "day": np.where(has_day, later, NO_DAY),
        "name": np.where(has_day | (later <= 0) | (name != ""), name, later.astype(str)),
        "is_off": labels["is_off"].to_numpy() | (has_day & days_off.include(later)),
        "begin_s": np.nan_to_num(begin).astype(np.int64),
        "end_s": np.nan_to_num(begin + np.rint(length / days).clip(1)).astype(np.int64),
        "days": days,
        "is_twice": is_twice,
        "fault": np.select(list(faults.values()), list(faults), ""),
    })  # fmt: skip
    return intervals.assign(hours=(intervals["end_s"] - intervals["begin_s"]) / 3600)


def described(intervals: pd.DataFrame, labels: pd.DataFrame, what: str) -> str:
    """Say how long some `intervals` of `what` are, and how their `labels` were read."""
    used = intervals[intervals["fault"] == ""]
    lengths = sorted(set(used["end_s"] - used["begin_s"]))
    if not lengths:
        return ""
    if lengths == [DAY_S]:
        return f"It has {what} for whole days."
    spans = [f"{each // 3600}-hour" if each % 3600 == 0 else f"{each / 60:g}-minute" for each in lengths]
    span = " and ".join(spans) if len(spans) <= 3 else f"{spans[0]} to {spans[-1]}"
    hours = "-".join(clock.format_time(1000 * int(each)) for each in (used["begin_s"].min(), used["end_s"].max()))
    is_by_end = labels["is_end"].any()
    label = f", labelled by their {'end' if is_by_end else 'beginning'}" if labels["is_lone"].any() else ""
    label += ", in local time" * bool(labels["is_zoned"].any())
    has = f"{span} {what}" if what == "counts" else f"{what} for {span} intervals"
    return f"It has {has} within {hours}{label}."
