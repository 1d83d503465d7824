"""Between where trips go: a pair of zones by hour and day type, then a road in each.

No real pair of roads is kept. The two ends are drawn apart from each other, the zones' table is smoothed,
and part of each road's count is spread to the roads around it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trajsim.arrays import Bools, Floats, Ints
from trajsim.clock import PERIODS
from trajsim.errors import TrajsimError
from trajsim.models.zones import cluster, distance_classes, smoothed_pairs
from trajsim.network import RoadNetwork
from trajsim.network.hierarchy import Priced
from trajsim.network.routing import least_costs
from trajsim.ragged import row_sums
from trajsim.trips import Trips

_DISCOUNT = 0.5  # of a trip, taken from each count and given to its neighbours
_UNSEEN_ROAD = 0.01  # of a trip
_PRIOR_TRIPS = 5.0  # an hour's own pattern counts once it has more trips than this
_PROPOSALS = 3
_DISTANCE_CLASSES, _DETOUR_CLASSES = 16, 6
_LENGTH_CLASSES = 40
_CALIBRATION_TRIPS = 40_000
_FITTING_ROUNDS = 20
_REDRAWS = 500

RoutedMetres = Callable[[Ints, Ints], Floats]  # from ends (2, trips) and periods, the length of a drawn route


@dataclass(frozen=True)
class Demand:
    zone: Ints  # per road
    district: Ints  # per zone
    pairs: Floats  # (zones, zones)
    zone_lift: Floats  # (2, PERIODS, zones): how much more a zone is an origin, and a destination, in a period
    district_lift: Floats  # (PERIODS, districts, districts)
    end_weight: Floats  # (2, roads): as origins, and as destinations
    distance_bounds: Floats
    detour_bounds: Floats  # per class of distance
    preference: Floats  # (distance classes, detour classes)

    @classmethod
    def fit(
        cls, trips: Trips, zoning: tuple[Ints, Floats], priced: Priced, routed_m: RoutedMetres, seed: int
    ) -> "Demand":
        """`zoning` is from `zones_of`. `priced` and `routed_m` are of the route choice that will drive the demand."""
        network, ends = trips.network, np.stack([trips.first_edge, trips.last_edge])
        counts = np.stack([np.bincount(end, minlength=len(network)) for end in ends]).astype(float)
        zone, centres = zoning
        zones, (origin, destination) = len(centres), zone[ends]
        totals = np.stack([np.bincount(end, minlength=zones) for end in (origin, destination)]).astype(float)
        district = cluster(centres, totals.sum(axis=0), round(zones**0.5), seed)[0]
        pairs = np.bincount(origin * zones + destination, minlength=zones**2).reshape(zones, zones)
        weights = np.stack([_smoothed(count, network) for count in counts])
        demand = cls.all_day(zone, smoothed_pairs(pairs, centres, district), weights, district)
        for period in np.unique(trips.period):
            demand._fit_lifts(period, origin[trips.period == period], destination[trips.period == period])
        rng = np.random.default_rng(seed)
        real = trips[rng.permutation(len(trips))[:_CALIBRATION_TRIPS]]
        period = rng.choice(real.period, min(20 * len(real), _CALIBRATION_TRIPS))
        demand = demand._with_preference(real, priced, period, rng)
        ends = demand.draw(network, priced, period, rng)
        reach = distance_classes(centres, pairs)
        paths = real.paths.without_loops()
        real_m = row_sums(network.length_m[paths.nodes], paths.offsets)
        bounds = _bounds(real_m, int(np.clip(len(real) // 200, 1, _LENGTH_CLASSES)))
        wanted = np.bincount(np.searchsorted(bounds, real_m), minlength=len(bounds) + 1) / len(real)
        length = np.searchsorted(bounds, routed_m(ends, period))
        weight = length_weights(wanted, 1 / len(real), length, reach[tuple(zone[ends])], reach.max() + 1)
        return replace(demand, pairs=(demand.pairs * weight[reach]).astype(np.float32))

    @classmethod
    def all_day(cls, zone: Ints, pairs: Floats, end_weight: Floats, district: Ints | None = None) -> "Demand":
        """Demand that is the same in every hour, and prefers no pair of roads to another."""
        district = np.zeros(len(pairs), np.int32) if district is None else district
        lifts = (
            np.ones(shape, np.float32) for shape in ((2, PERIODS, len(pairs)), (PERIODS, *[district.max() + 1] * 2))
        )
        zone_lift, district_lift = lifts
        pairs, end_weight = pairs.astype(np.float32), end_weight.astype(np.float32)
        return cls(
            zone, district, pairs, zone_lift, district_lift, end_weight, np.empty(0), np.empty((1, 0)), np.ones((1, 1))
        )

    def facing_their_way(self, network: RoadNetwork, priced: Priced, rng: np.random.Generator) -> "Demand":
        """Without real trips to learn a preference from: each class of detour is half as welcome as the one before."""
        ends = self.draw(network, priced, np.zeros(_CALIBRATION_TRIPS // 4, np.int64), rng)
        demand = self._with_classes(*_measures(network, priced, ends[0], ends[1]))
        halving = 0.5 ** np.arange(demand.detour_bounds.shape[1] + 1)
        return replace(demand, preference=np.tile(halving, (len(demand.distance_bounds) + 1, 1)))

    def _with_classes(self, distance: Floats, detour: Floats) -> "Demand":
        rows = int(np.clip(len(distance) // 200, 1, _DISTANCE_CLASSES))
        columns = int(np.clip(len(distance) // (30 * rows), 1, _DETOUR_CLASSES))
        by_distance = [_bounds(detour[group], columns) for group in np.array_split(np.argsort(distance), rows)]
        return replace(self, distance_bounds=_bounds(distance, rows), detour_bounds=np.stack(by_distance))

    def confined(self, end: int, roads: Bools) -> "Demand":
        """The part of this demand whose origins (`end` 0) or destinations (1) are among `roads`."""
        weight, zones = self.end_weight.copy(), len(self.pairs)
        weight[end] = (weight[end] + _UNSEEN_ROAD) * roads
        inside, whole = (np.bincount(self.zone, table[end], zones) for table in (weight, self.end_weight))
        # A zone where no trip began or ended takes its other ends from the whole city.
        pairs = (self.pairs, self.pairs.T)[end] + _UNSEEN_ROAD * self.pairs.sum(axis=end) / self.pairs.sum()
        pairs *= (inside / (whole + _UNSEEN_ROAD))[:, None]
        return replace(self, pairs=(pairs, pairs.T)[end], end_weight=weight)

    def _pairs_in(self, period: int) -> Floats:
        by_district = self.district_lift[period][self.district][:, self.district]
        table: Floats = self.pairs * by_district * np.outer(*self.zone_lift[:, period])
        return table

    def _fit_lifts(self, period: int, origin: Ints, destination: Ints) -> None:
        """Bend the all-day table towards one period's trips, as far as their number warrants."""
        zones, districts = len(self.pairs), self.district_lift.shape[1]
        cell = self.district[:, None] * districts + self.district

        def lift(seen: Ints, group: Ints, groups: int) -> Floats:
            table = self._pairs_in(period)
            expected = np.bincount(np.broadcast_to(group, table.shape).ravel(), table.ravel(), groups)
            expected *= len(seen) / expected.sum()
            return (np.bincount(seen, minlength=groups) + _PRIOR_TRIPS) / (expected + _PRIOR_TRIPS)

        self.district_lift[period].flat = lift(cell[origin, destination], cell, districts**2)
        self.zone_lift[0, period] = lift(origin, np.arange(zones)[:, None], zones)
        self.zone_lift[1, period] = lift(destination, np.arange(zones), zones)

    def _with_preference(self, real: Trips, priced: Priced, period: Ints, rng: np.random.Generator) -> "Demand":
        """Learn which of several proposed pairs of roads to prefer.

        Ends drawn apart make trips too long: real trips seldom begin on a road that faces the wrong way.
        The preference brings straight-line distance, and cost per metre of it, to their real shares.
        """
        distance, detour = _measures(real.network, priced, real.first_edge, real.last_edge)
        demand = self._with_classes(distance, detour)
        classes = (len(demand.distance_bounds) + 1) * (demand.detour_bounds.shape[1] + 1)
        wanted = (np.bincount(demand._class_of(distance, detour), minlength=classes) + 0.1) / len(real)
        kind, reachable = demand._propose(real.network, priced, period, rng)[1:]
        preference = np.ones(classes)
        for _ in range(_FITTING_ROUNDS):
            chance = preference[kind] * reachable
            chance /= np.maximum(chance.sum(axis=1, keepdims=True), 1e-12)
            made = (np.bincount(kind.ravel(), chance.ravel(), classes) + 0.1) / max(chance.sum(), 1)
            preference = np.clip(preference * wanted / made, 0.01, 100)
        return replace(demand, preference=preference.reshape(len(demand.distance_bounds) + 1, -1))

    def _class_of(self, distance: Floats, detour: Floats) -> Ints:
        row = np.searchsorted(self.distance_bounds, distance, side="right")
        bounds = self.detour_bounds[np.clip(row - 1, 0, len(self.detour_bounds) - 1)]
        kind: Ints = row * (bounds.shape[-1] + 1) + (detour[..., None] >= bounds).sum(axis=-1)
        return kind

    @cached_property
    def _roads_by_zone(self) -> tuple[Ints, Floats]:
        """Roads in order of zone, and running weights in which zone `z` fills `z` to `z + 1`."""
        order, zones = np.argsort(self.zone, kind="stable"), len(self.pairs)
        running = []
        for weight in self.end_weight.astype(float):
            total = np.bincount(self.zone, weight, zones)
            share = weight / np.maximum(total, 1e-12)[self.zone]
            running.append(np.cumsum(share[order]) + np.cumsum(total == 0)[self.zone[order]])
        return order, np.stack(running)

    def _propose(
        self, network: RoadNetwork, priced: Priced, period: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Ints, Floats]:
        """For each trip a pair of zones, and in it some pairs of roads with their class and whether joined."""
        pair = np.empty(len(period), np.int64)
        for each in np.unique(period):
            rows, running = np.flatnonzero(period == each), np.cumsum(self._pairs_in(each), dtype=float)
            pair[rows] = np.searchsorted(running, rng.random(len(rows)) * running[-1], side="right")
        order, running = self._roads_by_zone
        places = np.stack(np.divmod(pair, len(self.pairs)))[:, :, None]
        places = places + rng.uniform(1e-9, 1 - 1e-9, (2, len(period), _PROPOSALS))
        ends = np.stack([order[np.searchsorted(running[end], places[end])] for end in (0, 1)])
        distance, detour = _measures(network, priced, ends[0].ravel(), ends[1].ravel())
        kind = self._class_of(distance, detour).reshape(-1, _PROPOSALS)
        return ends, kind, np.isfinite(detour).reshape(kind.shape).astype(float)

    def draw(self, network: RoadNetwork, priced: Priced, period: Ints, rng: np.random.Generator) -> Ints:
        """An origin and a destination road for each period, as (2, trips). There is a way between them."""
        drawn, waiting = np.empty((2, len(period)), np.int32), np.arange(len(period))
        for _ in range(_REDRAWS):
            ends, kind, reachable = self._propose(network, priced, period[waiting], rng)
            running = np.cumsum(self.preference.ravel()[kind] * reachable, axis=1)
            chosen = np.argmax(running > rng.random((len(waiting), 1)) * running[:, -1:], axis=1)
            drawn[:, waiting] = ends[:, np.arange(len(waiting)), chosen]
            waiting = waiting[running[:, -1] == 0]
            if not len(waiting):
                return drawn
        raise TrajsimError("The network joins almost none of the places where trips begin and end; mend it.")


def length_weights(wanted: Floats, doubt: float, length: Ints, reach: Ints, classes: int) -> Floats:
    """A weight for each class of distance between zones, under which routes' classes of length have the wanted shares.

    `length` and `reach` are the classes of some drawn trips. Shares below `doubt` count for little.
    """
    weight, doubt = np.ones(classes), doubt + 1 / len(length)
    for _ in range(_FITTING_ROUNDS // 4):
        made = np.bincount(length, weight[reach], len(wanted)) / weight[reach].sum()
        lack = np.bincount(reach, np.log((wanted + doubt) / (made + doubt))[length], classes)
        weight = np.clip(weight * np.exp(lack / (np.bincount(reach, minlength=classes) + 1)), 2 / 3, 1.5)
    return weight


def _smoothed(count: Floats, network: RoadNetwork) -> Floats:
    """Counts per road, with part of each moved to the roads just before and after it."""
    graph = network.graph
    giver, taker = np.concatenate([graph.tail, graph.head]), np.concatenate([graph.head, graph.tail])
    neighbours = np.bincount(giver, minlength=len(count))
    spare = _DISCOUNT * ((count > 0) & (neighbours > 0))
    return count - spare + np.bincount(taker, spare[giver] / neighbours[giver], len(count))


def _measures(network: RoadNetwork, priced: Priced, origins: Ints, destinations: Ints) -> tuple[Floats, Floats]:
    """The straight-line distance between two roads, and the least cost per metre of it."""
    distance = np.linalg.norm(network.centre_xy[origins] - network.centre_xy[destinations], axis=1)
    return distance, least_costs(priced, origins, destinations) / (distance + 100)


def _bounds(values: Floats, classes: int) -> Floats:
    """Bounds of equally filled classes, with one more class at each end for what real trips hardly do."""
    return np.quantile(values, np.linspace(0.003, 0.997, classes + 1)) + np.linspace(-1e-6, 1e-6, classes + 1)
