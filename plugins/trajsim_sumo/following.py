"""What an injector needs to follow counts: samples of its usual trips, the counts' times, and their report."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trajsim import Bools, CountFeed, Counts, DrawOptions, Floats, Model, Report, TrajsimError, Trips, tours
from trajsim_exporters.plans import is_of_a_plan
from trajsim_sumo.schedule import DAY_S


def require_separate_trips(source: Model | Trips, options: DrawOptions) -> None:
    """Refuse a `source` whose trips depend on each other, by itself or by the `options`."""
    if isinstance(source, Trips):
        are_chained = tours.are_tours(source) or bool(is_of_a_plan(source).any())
    else:
        are_chained = options.tours or source.makes_days
    if are_chained:
        raise TrajsimError("Tours and people's days can't follow counts; inject a trip model's separate trips.")


def of_finished_trips(
    trips: Trips, midnight_ms: int, scale: float, begin_s: int, end_s: int
) -> tuple[Trips, Floats, float]:
    """Give the `trips` that depart from `begin_s` to `end_s` after `midnight_ms`, their seconds, and the `scale`."""
    depart_s = (trips.depart_ms - midnight_ms) / 1000
    is_due = (depart_s >= begin_s) & (depart_s < end_s)
    return trips[is_due], depart_s[is_due], scale


def on_the_clock(counts: Counts, is_dated: Bools | bool, now_s: float, is_off: bool) -> Counts:
    """Give some `counts` their times since the first midnight, unless `is_dated` says that they have those.

    They are of the day that it is at `now_s`, but for those on the other side of a near midnight. Where they have both
    kinds of day, only those count that are like this one, which `is_off` or not.
    """
    is_dated = np.broadcast_to(is_dated, len(counts))
    end_s = counts.end_s + now_s // DAY_S * DAY_S
    days = now_s // DAY_S + (end_s < now_s - DAY_S / 2) - ((end_s > now_s + DAY_S * 7 / 8) & (now_s >= DAY_S))
    later_s = (DAY_S * days * ~is_dated).astype(np.int64)
    is_kept = is_dated | (counts.is_off == is_off) | np.all(counts.is_off != is_off)
    return replace(counts, begin_s=counts.begin_s + later_s, end_s=counts.end_s + later_s)[is_kept]


def with_the_readers(report: Report, feeds: Iterable[CountFeed]) -> Report:
    """Add to a follower's `report` what some `feeds` have read and left out."""
    figures = dict(report)
    for feed in feeds:
        left_out = Counter(figures["counts_left_out"]) + Counter(feed.report.get("left_out", {}))
        figures |= {name: each for name, each in feed.report.items() if name != "left_out"}
        figures["counts_left_out"] = dict(left_out)
    return Report(figures)
