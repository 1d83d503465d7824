"""The counts that have arrived, until they are too old to matter; and which of them can be believed."""

from collections import Counter

import numpy as np

from trajsim._support import Bools, Floats
from trajsim.data import Counts, Site
from trajsim.network import RoadNetwork
from trajsim.readers.counts.groups import Groups
from trajsim.readers.counts.screening import CODES, are_stuck

_MEMORY_S = 2700  # after its end, a count says nothing more about the present
_LONGEST_S = 3600  # of an interval
_UNLIKELY = 9.0  # what has a chance below e to minus this is a fault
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

    def add(self, counts: Counts, now_s: float) -> None:
        """Take in some `counts` at `now_s`. One that has been given before is replaced."""
        is_long = counts.end_s - counts.begin_s > _LONGEST_S
        is_late = ~is_long & (counts.end_s <= now_s - _MEMORY_S)
        self.tally.update({"of over an hour": int(is_long.sum()), "too late": int(is_late.sum())})
        counts = counts[~is_long & ~is_late]
        numbers = list(map(self._number, (counts.sites[each] for each in counts.site), counts.vclass))
        old = self.counts
        site = np.append(np.array(numbers, np.int64), old.site)
        begin_s, end_s = np.append(counts.begin_s, old.begin_s), np.append(counts.end_s, old.end_s)
        count = np.append(counts.count, old.count)
        rows = np.column_stack([site, begin_s, end_s, count])
        latest = np.unique(rows[:, :3], axis=0, return_index=True)[1]
        alike = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
        self._is_new = ~np.isin(alike[latest], alike[len(counts) :][~self._is_new])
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

    def take(self, now_s: float) -> tuple[Counts, Bools]:
        """Give the recent counts that have ended by `now_s`, by site and time, and which have not been given before."""
        is_recent = self.counts.end_s > now_s - _MEMORY_S
        self.tally["too late"] += int(np.sum(self._is_new & ~is_recent))
        self.counts, is_new = self.counts[is_recent], self._is_new[is_recent]
        has_ended = self.counts.end_s <= now_s
        self._is_new = is_new & ~has_ended
        return self.counts[has_ended], is_new[has_ended]

    def believed(self, counts: Counts, is_new: Bools, usual: Floats) -> Bools:
        """Tell which `counts` are sound, given the `usual` number of each, and tally each that `is_new`."""
        count = counts.count
        is_next = np.append(False, np.diff(counts.site) == 0)
        is_same = is_next & (count == np.roll(count, 1))
        runs = Groups(np.cumsum(~is_same) - 1, np.flatnonzero(~is_same))
        is_high = (count > _SURGE * usual) & ((count - usual) ** 2 > _UNLIKELY * (count + usual))
        is_code = np.isin(count, CODES) & (count > 2 * usual)
        # A surge is believed once its site has shown it with two different numbers.
        others = np.bincount(counts.site[runs.first], (is_high & ~is_code)[runs.first])[counts.site] - 1
        faults = {
            "of a dead detector": (count == 0) & (runs.sums(usual)[runs.of] > _UNLIKELY),
            "a code for a fault": is_code,
            "of a stuck detector": are_stuck(count, runs, is_next, _UNLIKELY),
            "a lone spike": is_high & (others < 1),
        }
        cause = np.select(list(faults.values()), list(faults), "used")
        self.tally.update(cause[is_new].tolist())
        return np.asarray(cause == "used")
