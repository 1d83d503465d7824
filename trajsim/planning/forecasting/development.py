"""A development: trips to and from its access, whose other ends are those of the model's own trips nearby."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, clock, row_sums
from trajsim.data import DAY_S
from trajsim.models.demand.calendar import SLOT_MS
from trajsim.models.demand.timed import TimedDemand
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segments import Segment
from trajsim.models.travel_times import TravelTimes
from trajsim.models.vehicle_classes import for_class, times_for_class
from trajsim.network import COMPASS, Names, Zones
from trajsim.planning.forecasting.growth import NO_ZONE, NewKey
from trajsim.planning.forecasting.sample import Sample
from trajsim.readers.future import Access

KEY = "development"  # the keys of its segments begin so, and go on with from or to
_WAYS = ("departures", "arrivals")  # by the end of the trip that lies at the access
_NEARBY_M = 500.0
_NEARBY_SHARE = 0.05  # of the model's trips end nearby at least
_OTHER_HOURS = 0.005  # the weight of a trip in another hour
_ONE_WAY_IN = 0.9  # of the trips; if so many are better served by a road's other direction, it is a cul-de-sac
_POOL = (4000, 40_000)  # the fewest and the most trips in the pool of one segment
_POOL_FOR_A_TRIP = 10
_LISTED = 5


class Development:
    """Makes the segments of one `access`, in a model with these `segments` and `samples` of their trips."""

    def __init__(self, access: Access, segments: Sequence[Segment], samples: Sequence[Sample]) -> None:
        self.access = access
        own = next((at for at, each in enumerate(segments) if each.vclass == access.vclass and not each.is_new), 0)
        self.like = segments[own]
        self.sample = samples[own]
        self.network = self.like.network.view(access.vclass)
        self.route_choice: RouteChoice = self.like.route_choice
        self.times: TravelTimes = self.like.travel_times
        if self.like.vclass != access.vclass:
            self.route_choice = for_class(self.route_choice, self.network)
            self.times = times_for_class(self.like, self.network)

    def segments(self, zones: Zones | None, new_key: NewKey, seed: int) -> tuple[list[Segment], list[dict[str, Any]]]:
        """Give its departures and arrivals, by `new_key` and a `seed`, and their spread by any `zones`."""
        segments, figures = [], []
        for end in np.flatnonzero(self.access.trips.any(axis=1)).tolist():
            demand, km, radius_m = self._demand(end, np.random.default_rng([seed, end]))
            slots = np.flatnonzero(demand.by_slot.any(axis=0))
            departures = self.like.departures
            departures = replace(
                departures,
                rate=demand.by_slot[departures.is_off],
                span_ms=np.array([slots[0], slots[-1] + 1]) * SLOT_MS,
            )
            edge = self.network.tables.edge_ids[self.access.roads[0]]
            key = new_key(f"{KEY}-{('from', 'to')[end]}-{edge}-{self.access.vclass}")
            segment = Segment(key, departures, demand, self.route_choice, self.times, provenance=self.like.provenance)
            segments.append(segment.derived(is_new=True))
            figures.append(self._spread(end, demand, km, zones) | {"like_trips_within_m": round(radius_m)})
        return segments, figures

    def _nearby(self, end: int) -> tuple[Ints, Ints, Floats, float]:
        """Find the trips whose `end` lies near the access, and move that end there.

        Returns:
            Their ends, periods and weights, and how near they were in metres.
        """
        sample = self.sample
        roads = np.array(self.access.roads)
        xy = self.network.centre_xy
        apart_m = np.linalg.norm(xy[sample.ends[end]] - xy[roads[0]], axis=1)
        radius_m = max(_NEARBY_M, float(np.quantile(apart_m, _NEARBY_SHARE)))
        rows = np.flatnonzero((apart_m <= radius_m) & ~np.isin(sample.ends[1 - end], roads))
        others, which = np.unique(sample.ends[1 - end, rows], return_inverse=True)
        pairs = [(np.full(len(others), road), others)[:: 1 - 2 * end] for road in roads]
        costs = np.array([self.route_choice.least_costs(*pair) for pair in pairs])[:, which]
        is_joined = np.isfinite(costs).any(axis=0) & self.network.allowed[others[which]]
        if not len(rows) or is_joined.mean() < 0.5:
            access = Names(self.network).with_id(roads[0])
            raise TrajsimError(
                f"No route for {self.access.vclass} leads {('from', 'to')[end]} {access} "
                f"for most of the {_WAYS[end]}; check its connections, or give the way in and the way out a row each."
            )
        rows, costs = rows[is_joined], costs[:, is_joined]
        best = costs.argmin(axis=0)
        if self.access.is_named and best.mean() < _ONE_WAY_IN:
            best = np.where(np.isfinite(costs[0]), 0, best)
        ends = sample.ends[:, rows]
        ends[end] = roads[best]
        return ends, sample.period[rows], sample.chance[rows] + 1e-9, radius_m

    def _demand(self, end: int, rng: np.random.Generator) -> tuple[TimedDemand, Floats, float]:
        """Draw the pool of trips with this `end` at the access, by `rng`. Give their lengths and the radius too."""
        access = self.access
        ends, periods, chance, radius_m = self._nearby(end)
        is_off, row = np.nonzero(access.on_days & (access.trips[end] > 0))
        trips = access.trips[end, row]
        sizes = np.ceil(np.clip(_POOL_FOR_A_TRIP * trips.sum(), *_POOL) * trips / trips.sum()).astype(np.int64)
        share = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
        is_off, row = np.repeat(is_off, sizes), np.repeat(row, sizes)
        time_s = access.begin_s[row] + share * (access.end_s - access.begin_s)[row]  # at the access
        period = (24 * is_off + time_s % DAY_S // 3600).astype(np.int64)
        picks = np.empty(len(period), np.int64)
        for each in np.unique(period):
            running = np.cumsum(chance * np.where(periods == each, 1, _OTHER_HOURS))
            count = np.sum(period == each)
            picks[period == each] = np.searchsorted(running, (rng.permutation(count) + 0.5) / count * running[-1])
        ends = ends[:, picks]
        paths = self.route_choice.routes(ends[0], ends[1], period, rng.integers(2**63, size=len(period)))
        if end:  # an arrival sets out earlier
            time_s = time_s - row_sums(self.times.expected(paths, period), paths.offsets)
        depart_ms = is_off * clock.DAY_MS + (1000 * time_s).astype(np.int64) % clock.DAY_MS
        order = np.argsort(depart_ms, kind="stable")
        demand = TimedDemand(
            ends[:, order], depart_ms[order], np.repeat(trips / sizes, sizes)[order], len(self.network)
        )
        return demand, row_sums(self.network.length_m[paths.nodes], paths.offsets)[order] / 1000, radius_m

    def _spread(self, end: int, demand: TimedDemand, km: Floats, zones: Zones | None) -> dict[str, Any]:
        """Say where the trips of a `demand` with this `end` at the access go, which are so many `km` long."""
        network = self.network
        ids = network.tables.edge_ids
        weight = demand.weight / demand.weight.sum()
        other = demand.ends[1 - end]

        def shares(group: Ints, names: Sequence[str]) -> dict[str, float]:
            sums = np.bincount(group, weight)
            return {names[at]: round(float(sums[at]), 3) for at in np.argsort(-sums, kind="stable") if sums[at] >= 5e-4}

        bearing = np.arctan2(*(network.centre_xy[other] - network.centre_xy[demand.ends[end]]).T)
        figures = {
            "trips": _WAYS[end],
            "class": self.access.vclass,
            "at": [{"edge": edge} for edge in shares(demand.ends[end], ids)],
            **{
                f"on_a_{day}": round(float(trips), 1)
                for day, trips in zip(("working_day", "day_off"), demand.by_slot.sum(axis=1), strict=True)
            },
            "mean_km": round(float(weight @ km), 2),
            "by_direction": shares(np.rint(bearing / (np.pi / 2)).astype(np.int64) % 4, COMPASS),
            "busiest_other_ends": [{"edge": edge, "share": each} for edge, each in shares(other, ids).items()][
                :_LISTED
            ],
        }
        if zones:
            figures["by_zone"] = shares(zones.holding[other] % (len(zones.names) + 1), [*zones.names, NO_ZONE])
        return figures
