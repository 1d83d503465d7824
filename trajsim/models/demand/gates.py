"""`Gates`: the roads on which a fleet's vehicles leave the map, those on which they come back, and how soon."""

from dataclasses import dataclass

import numpy as np

from trajsim._support import Bools, Floats, Ints


@dataclass(frozen=True)
class Gates:
    """Pairs of an exit and an entry, in their order, each of which several vehicles have used."""

    exits: Ints  # roads
    entries: Ints
    count: Floats  # how often a vehicle left by the one and came back by the other
    away_s: Floats  # (pairs, strata): the mean of each equal share of those absences

    def join(self, roads: Ints) -> Bools:
        """Tell which pairs of `roads`, as (2, pairs), are an exit and an entry."""
        return np.isin(roads[0], self.exits) & np.isin(roads[1], self.entries)

    def back_on(self, roads: Ints, rng: np.random.Generator) -> Ints:
        """Draw by `rng` an entry for each of some `roads` that is an exit. The other roads stay as they are."""
        return self._partners(roads, self.exits, self.entries, rng)

    def way_out(self, roads: Ints, rng: np.random.Generator) -> Ints:
        """Draw by `rng` an exit for each of some `roads` that is an entry. The other roads stay as they are."""
        return self._partners(roads, self.entries, self.exits, rng)

    def _partners(self, roads: Ints, known: Ints, wanted: Ints, rng: np.random.Generator) -> Ints:
        partners = roads.copy()
        for gate in np.intersect1d(roads, known):
            rows = np.flatnonzero(roads == gate)
            weight = self.count * (known == gate)
            partners[rows] = rng.choice(wanted, len(rows), p=weight / weight.sum())
        return partners

    def by_way_out(self, weight: Floats) -> Floats:
        """Give a `weight` for each road with that of the entries moved to their exits."""
        moved = weight[self.entries] * self.count / np.bincount(self.entries, self.count)[self.entries]
        gained, lost = (np.bincount(roads, moved, len(weight)) for roads in (self.exits, self.entries))
        return np.asarray(weight + gained - lost)

    def absences_s(self, roads: Ints, rng: np.random.Generator) -> Floats:
        """Draw by `rng` how long vehicles are away between some of the pairs, which are given as (2, pairs) `roads`.

        The seconds come as (3, pairs), with those of each pair's shortest and longest stratum.
        """
        strata = self.away_s[np.searchsorted(self.exits << 32 | self.entries, roads[0] << 32 | roads[1])]
        drawn = strata[np.arange(len(strata)), rng.integers(strata.shape[1], size=len(strata))]
        return np.stack([drawn, strata[:, 0], strata[:, -1]])
