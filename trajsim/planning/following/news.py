"""The counts that have arrived, until they are too old to matter; and which of them can be believed."""

from collections import Counter

import numpy as np

from trajsim._support import Array, Bools, Floats
from trajsim.data import Counts, Site
from trajsim.network import RoadNetwork
from trajsim.readers.counts.groups import Groups, grouped
from trajsim.readers.counts.screening import CODES

_MEMORY_S = 2700  # after its end, a count says nothing more about the present
_LONGEST_S = 3600  # of an interval
_HISTORY = 8  # intervals, in which a detector shows whether it is stuck
_FEWEST_SITES = 3  # that show the level of the whole day
_UNLIKELY = 8.0  # what has a chance below e to minus this is a fault
_SURGE = 3.0  # times the usual


class News:
    """The counts on a `network`. Their times are seconds since the first midnight.

    Attributes:
        counts: Those that are recent or yet to come. A site keeps its number for good, and has one class.
        classes: The class that each site counts.
        tally: The counts that were used, and those that were left out by each cause.
    """

    def __init__(self, network: RoadNetwork) -> None:
        nothing = np.empty(0, np.int64)
        self.counts = Counts(network, [], nothing, nothing, nothing, np.empty(0), np.empty(0, object), nothing > 0)
        self.classes: list[str] = []
        self.tally = Counter[str]()
        self._numbers: dict[tuple[tuple[tuple[int, int], ...], str], int] = {}
        self._is_new: Bools = np.empty(0, np.bool_)
        self._usual: Floats = np.empty(0)  # NaN until a count has ended

    def add(self, counts: Counts, now_s: float) -> None:
        """Take in some `counts` at `now_s`. Each replaces any of its site that begins or ends when it does."""
        is_long = counts.end_s - counts.begin_s > _LONGEST_S
        is_late = ~is_long & (counts.end_s <= now_s - _MEMORY_S)
        self.tally.update({"of over an hour": int(is_long.sum()), "too late": int(is_late.sum())})
        counts = counts[~is_long & ~is_late]
        numbers = list(map(self._number, (counts.sites[each] for each in counts.site), counts.vclass))
        old = self.counts
        site = np.append(np.array(numbers, np.int64), old.site)
        begin_s, end_s = np.append(counts.begin_s, old.begin_s), np.append(counts.end_s, old.end_s)
        count = np.append(counts.count, old.count)
        latest = np.sort(np.unique(np.column_stack([site, end_s]), axis=0, return_index=True)[1])
        latest = latest[np.unique(np.column_stack([site, begin_s])[latest], axis=0, return_index=True)[1]]
        alike = np.unique(np.column_stack([site, begin_s, end_s, count]), axis=0, return_inverse=True)[1].ravel()
        self._is_new = ~np.isin(alike[latest], alike[len(counts) :][~self._is_new])
        self._usual = np.append(np.full(len(counts), np.nan), self._usual)[latest]
        vclass = np.array(self.classes, object)[site]
        self.counts = Counts(old.network, old.sites, site, begin_s, end_s, count, vclass, site < 0)[latest]

    def _number(self, site: Site, vclass: str) -> int:
        if (site.links, vclass) not in self._numbers:
            self._numbers[site.links, vclass] = len(self.classes)
            self.counts.sites.append(site)
            self.classes.append(vclass)
        return self._numbers[site.links, vclass]

    @property
    def next_s(self) -> float:
        """When the first count that has not been used ends; infinite if there is none."""
        return float(self.counts.end_s[self._is_new].astype(float).min(initial=np.inf))

    def _are_current(self, now_s: float) -> Bools:
        return np.asarray((self.counts.end_s > now_s - _MEMORY_S) & (self.counts.end_s <= now_s))

    def current(self, now_s: float) -> Counts | None:
        """Give the recent counts that have ended by `now_s`, by site and time, if any of them is new."""
        counts = self.counts
        is_old = counts.end_s <= now_s - _MEMORY_S
        self.tally["too late"] += int(np.sum(self._is_new & is_old))
        kept = ~is_old | (~self._is_new & (counts.end_s > now_s - _HISTORY * (counts.end_s - counts.begin_s)))
        self.counts, self._is_new, self._usual = counts[kept], self._is_new[kept], self._usual[kept]
        is_current = self._are_current(now_s)
        return self.counts[is_current] if self._is_new[is_current].any() else None

    def believed(self, now_s: float, usual: Floats) -> tuple[Bools, Bools]:
        """Judge the counts that are `current` at `now_s`, given the `usual` number of each.

        Give which are sound, and which were new. Those are tallied.
        """
        is_current = self._are_current(now_s)
        self._usual[is_current] = usual
        has_ended = self.counts.end_s <= now_s
        cause = _faults(self.counts[has_ended], np.nan_to_num(self._usual[has_ended]))[is_current[has_ended]]
        is_new = self._is_new[is_current]
        self._is_new &= ~is_current
        self.tally.update(cause[is_new].tolist())
        return np.asarray(cause == "used"), is_new


def _faults(counts: Counts, usual: Floats) -> Array:
    """Name the fault of each of some `counts`, which are by site and time and have a `usual` number, or say "used"."""
    count = counts.count
    is_next = np.append(False, np.diff(counts.site) == 0)
    is_same = is_next & (count == np.roll(count, 1))
    runs = Groups(np.cumsum(~is_same) - 1, np.flatnonzero(~is_same))
    # Two counts of n random arrivals are equal once in √(4πn) times. Where most are equal, they are no such counts.
    are_random = 2 * np.sum(is_same & (count > 0)) <= np.sum(is_next & (count > 0))
    surprise = (runs.sums()[runs.of] - 1) * np.log(4 * np.pi * count.clip(1e-9)) / 2
    # Today's level is that of the sites which count anything, so that it holds even if most are dead.
    times = grouped(counts.end_s)
    level = times.medians(np.where(count > 0, (count + 1) / (usual + 1), np.nan))
    today = usual * np.where(times.sums(count > 0) >= _FEWEST_SITES, level, 1)[times.of]
    # A high count is borne out by most other sites at its time, or by another number of its own site.
    expected = np.maximum(usual, today)
    is_high = (count > _SURGE * expected) & ((count - expected) ** 2 > _UNLIKELY * (count + expected))
    is_code = np.isin(count, CODES) & (count > 2 * expected)
    others = np.bincount(counts.site[runs.first], (is_high & ~is_code)[runs.first])[counts.site] - 1
    faults = {
        "of a time or place without usual trips": usual == 0,
        "of a dead detector": (count == 0) & (runs.sums(np.minimum(usual, today))[runs.of] > _UNLIKELY),
        "a code for a fault": is_code,
        "of a stuck detector": (surprise > _UNLIKELY) & (are_random | is_high),
        "a lone spike": is_high & (others < 1),
    }
    return np.select(list(faults.values()), list(faults), "used")
