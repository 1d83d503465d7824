"""`Following`: the news from detectors, on its way from files and callers to an injector's supply of trips."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from trajsim import (
    Bools,
    CountFeed,
    CountOptions,
    Counts,
    DaysOff,
    DrawOptions,
    Model,
    PathLike,
    Report,
    TrajsimError,
    Trips,
    clock,
    progress,
    tours,
)
from trajsim_exporters.plans import is_of_a_plan
from trajsim_sumo.schedule import DAY_S
from trajsim_sumo.supply import Supply

_LOOK_S = 30.0  # how often a followed file is looked at


class Following:
    """Puts counts on the simulation's clock, and hands them to a supply. Times are the simulation's seconds.

    Args:
        supply: The trips that are to follow the counts.
        source: What it draws them from.
        drawing: How it draws them.
        days_off: They tell which counts are of a day like the simulation's.
        zero_s: The seconds since local midnight at second 0.
        end_s: When the simulation ends; infinite if that is open.
    """

    def __init__(
        self,
        supply: Supply,
        source: Model | Trips,
        drawing: DrawOptions,
        days_off: DaysOff,
        zero_s: float,
        end_s: float,
    ) -> None:
        self._supply = supply
        self._source = source
        self._drawing = drawing
        self._days_off = days_off
        self._zero_s = zero_s
        self._end_s = end_s
        self._feeds: list[CountFeed] = []
        self._read: list[tuple[float, Counts]] = []  # what the feeds gave, and when
        self._span_s = math.inf, -math.inf  # of all counts, since the first midnight
        self._next_look_s = -math.inf
        self._has_warned = False

    def observe(self, counts: Counts, now_s: float) -> None:
        """Take in some `counts` at `now_s`, and use those that have ended."""
        self._require_separate_trips()
        self._source.network.require_same(counts.network.fingerprint, "The table of `counts`")
        if (counts.days > 1).any():
            raise TrajsimError("These counts are the mean of several days; give today's alone, or `follow` their file.")
        self._hand_over(self._timed(counts, False, now_s), now_s)
        self._update(now_s)

    def follow(self, path: PathLike, options: CountOptions, now_s: float) -> None:
        """From `now_s` on, observe the counts in the file at `path`, which is read by some `options`."""
        self._require_separate_trips()
        date = None if self._drawing.date is None else clock.parse_date(self._drawing.date)
        feed = CountFeed(path, self._source.network, options, date)
        self._look_at(feed, now_s)
        self._feeds.append(feed)

    def step(self, now_s: float) -> None:
        """Look at the files and update the demand, as far as that is due at `now_s`."""
        if now_s >= self._next_look_s:
            self._next_look_s = now_s + _LOOK_S
            for feed in self._feeds:
                self._look_at(feed, now_s)
        if now_s >= self._supply.update_s:
            self._update(now_s)

    def resume(self, supply: Supply, now_s: float) -> None:
        """Go on with another `supply` from a saved state at `now_s`. It gets again what the files have given since."""
        self._supply = supply
        self._next_look_s = now_s
        for time_s, counts in self._read:
            if time_s >= now_s:
                self._hand_over(counts, now_s)
        self._read = [(min(time_s, now_s), counts) for time_s, counts in self._read]

    @property
    def report(self) -> Report:
        """What the follower has used and found, and how the files were read. A `note` says why nothing was followed."""
        figures = dict(self._supply.follower.report)
        for feed in self._feeds:
            left_out = Counter(figures["counts_left_out"]) + Counter(feed.report.get("left_out", {}))
            figures |= {name: each for name, each in feed.report.items() if name != "left_out"}
            figures["counts_left_out"] = dict(left_out)
        if not self._supply.has_followed:
            figures["note"] = f"No count has steered the demand. {self._cause(figures['counts_left_out'])}".strip()
        return Report(figures)

    def _cause(self, left_out: dict[str, int]) -> str:
        """Say why no count has been of use, given those that were `left_out`."""
        causes = [feed.trouble for feed in self._feeds if feed.trouble]
        if self._span_s[0] < math.inf:
            run_s = self._supply.first_s + self._zero_s, self._last_s + self._zero_s
            day_s = run_s[0] // DAY_S * DAY_S
            counts, trips = (" to ".join(_spelled(each - day_s) for each in span) for span in (self._span_s, run_s))
            causes.append(f"The counts are from {counts}, and the trips from {trips}.")
            causes.append("A count is used once its interval has ended, by the trips that come after that.")
        if left_out:
            causes.append(f"Left out: {', '.join(f'{count:,} {cause}' for cause, count in left_out.items())}.")
        return " ".join(causes)

    @property
    def _last_s(self) -> float:
        return min(self._end_s, self._supply.last_s)

    def _look_at(self, feed: CountFeed, now_s: float) -> None:
        """Take in what is new in a `feed` at `now_s`. Refuse it once it shows that it will never be of use."""
        if not (news := feed.news(now_s + self._zero_s)) or not len(news[0]):
            return
        counts = self._timed(*news, now_s)
        self._read.append((now_s, counts))
        self._hand_over(counts, now_s)
        if self._supply.has_followed or self._supply.update_s < self._last_s:
            return
        # Rows come in order of time. Only a file that is behind the run, or still on another date, may yet be of use.
        is_behind = counts.end_s.max() <= now_s + self._zero_s
        if is_behind or (news[1].any() and self._drawing.date is None):
            if not self._has_warned:
                progress.log.warning("%s The run goes on, as %s may still grow.", self.report["note"], feed.path)
            self._has_warned = True
        else:
            cause = self._cause(self.report["counts_left_out"])
            raise TrajsimError(f"No count in {feed.path} can steer the demand. {cause}")

    def _timed(self, counts: Counts, is_dated: Bools | bool, now_s: float) -> Counts:
        instant_ms = self._supply.feed.zero_ms + int(1000 * now_s)
        is_off = self._days_off.periods(np.array([instant_ms]), self._source.network.timezone)[0] >= 24
        counts = _on_the_clock(counts, is_dated, now_s + self._zero_s, bool(is_off))
        if len(counts):
            self._span_s = min(self._span_s[0], counts.begin_s.min()), max(self._span_s[1], counts.end_s.max())
        return counts

    def _hand_over(self, counts: Counts, now_s: float) -> None:
        self._supply.change(now_s, lambda supply: supply.observe(counts, now_s))

    def _update(self, now_s: float) -> None:
        self._supply.change(now_s, lambda supply: supply.update(now_s))

    def _require_separate_trips(self) -> None:
        """Refuse trips that depend on each other."""
        if isinstance(self._source, Trips):
            are_chained = tours.are_tours(self._source) or bool(is_of_a_plan(self._source).any())
        else:
            are_chained = self._drawing.tours or self._source.makes_days
        if are_chained:
            raise TrajsimError("Tours and people's days can't follow counts; inject a trip model's separate trips.")


def _spelled(time_s: float) -> str:
    """Spell a `time_s` since the midnight before the run, which may lie on another day."""
    if time_s == math.inf:
        return "no end"
    days = 0 if time_s == DAY_S else int(time_s // DAY_S)
    return clock.format_time(1000 * int(time_s - days * DAY_S)) + f" on day {days:+}" * bool(days)


def _on_the_clock(counts: Counts, is_dated: Bools | bool, now_s: float, is_off: bool) -> Counts:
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
