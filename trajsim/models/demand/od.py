"""The origins and destinations of trips: a pair of zones by hour and day type, then a road in each.

No real pair of roads is kept. Origin and destination are drawn apart from each other, the zones' table is smoothed,
and part of each road's count is spread to the roads around it. What too few people share is blurred first.
"""

from dataclasses import MISSING, dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from trajsim._support import PERIODS, Bools, Floats, Ints, TrajsimError, row_sums
from trajsim.data import Trips
from trajsim.models.blur.people import may_keep_habits, people_of
from trajsim.models.blur.places import blurred_ends, blurred_zones, length_jitter
from trajsim.models.checkpoint import arrays_of
from trajsim.models.demand.contract import Demand, require_table
from trajsim.models.demand.gates import Gates
from trajsim.models.demand.gravity import balanced, centres_of, distance_classes, smoothed_pairs
from trajsim.models.demand.tours import Tours
from trajsim.models.route_choice import RouteChoice
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.network import Changes, RoadNetwork, Zones, cluster
from trajsim.routing import Paths

_DISCOUNT = 0.5  # of a trip, taken from each count and given to its neighbours
_UNSEEN_ROAD = 0.01  # of a trip
_PRIOR_TRIPS = 5.0  # an hour's own pattern counts once it has more trips than this
PROPOSALS = 3  # of roads, among which the preference chooses
_DISTANCE_CLASSES = 16
_DETOUR_CLASSES = 6
_LENGTH_CLASSES = 40
_CALIBRATION_TRIPS = 40_000
_CALIBRATION_ROADS = 2_500_000  # passed; it bounds the time where trips are long
_FITTING_ROUNDS = 20
_REDRAWS = 500
_TRIAL_TRIPS = 4000
_STRONGEST_DETERRENCE = 4.0  # for each mean length of a trip
_MOST_DETERRED = 5.0  # mean lengths
_STRONGEST_ATTRACTION = 30.0  # the blurred ends of a few long trips lie all over the map
_BISECTIONS = 10

_STORED_AS = {"zone_factor": "zone_lift", "district_factor": "district_lift"}  # their names in model files


@dataclass(frozen=True)
class ODDemand(Demand):
    """An origin-destination (OD) matrix between zones, its change over the periods, and each road's share of its zone.

    A period is a local hour, plus 24 on a weekend. A district is a group of neighbouring zones. Only the matrix's
    proportions matter, as `Departures` says how many trips there are.
    """

    zone: Ints  # per road
    district: Ints  # per zone
    pairs: Floats  # (zones, zones): the all-day matrix
    zone_factor: Floats  # (2, PERIODS, zones): how much more a zone is an origin, and a destination, in a period
    district_factor: Floats  # (PERIODS, districts, districts): the same for pairs of districts
    end_weight: Floats  # (2, roads): as origins, and as destinations
    distance_bounds: Floats  # of the classes of straight-line distance between two roads
    detour_bounds: Floats  # per class of distance, those of the classes of cost per metre
    preference: Floats  # (distance classes, detour classes): the weight of a proposed pair of roads
    lender: "ODDemand | None" = None  # a class with few trips takes some of its ends from the main class's demand
    borrowed: float = 0.0  # the share of its trips that do so
    keeps_habits: bool = False  # whether it shows single people's; a model that has such a part is like-real
    tours: Tours | None = None  # how its legs are chained, if the data had whole vehicles

    kind: ClassVar[str] = "od"

    @classmethod
    def fit(
        cls,
        trips: Trips,
        zones: Zones,
        route_choice: RouteChoice,
        seed: int = 0,
        *,
        fit_lengths: bool = True,
        keep_habits: bool = False,
    ) -> "ODDemand":
        """Learn the demand of real trips, with the habits of single people blurred.

        Args:
            trips: The real trips.
            zones: The zones of the matrix.
            route_choice: The one that will drive the demand.
            seed: It starts the random numbers.
            fit_lengths: Whether to bend the matrix so that routes come out as long as the real ones. That suits
                small zones, whose own counts matter to nobody.
            keep_habits: Whether to leave the blurring out.

        Returns:
            The demand.
        """
        network = trips.network
        zone = zones.of_road
        count = len(zones.centre_xy)
        person = people_of(trips, keep_habits)
        blurring = np.random.default_rng([seed, 4])
        ends = blurred_ends(trips, person, seed)
        od_zones = zone[ends.roads]
        trip_ends = np.bincount(od_zones.ravel(), minlength=count).astype(float)
        district = cluster(zones.centre_xy, trip_ends, round(count**0.5), seed)[0]
        origin, destination = blurred_zones(od_zones, zones.centre_xy, person, blurring)
        seen = np.bincount(origin * count + destination, minlength=count**2).reshape(count, count)
        pairs = smoothed_pairs(seen, zones.centre_xy, district)
        counts = [_smoothed_counts(roads[~moved], network) for roads, moved in zip(*ends[:2], strict=True)]
        demand = cls.all_day(
            zone, pairs if person is None else balanced(pairs, od_zones), counts + ends.spread, district
        )
        demand = replace(demand, keeps_habits=may_keep_habits(trips, keep_habits))

        by_hour = partial(blurred_zones, person=person, rng=blurring, apart=trips.period)
        hourly_zones = np.concatenate([by_hour(each[None], zones.centre_xy) for each in od_zones])
        hourly_districts = by_hour(district[od_zones], centres_of(district, zones.centre_xy))
        for period in np.unique(trips.period):
            rows = trips.period == period
            demand._fit_factors(period, hourly_zones[:, rows], hourly_districts[:, rows])

        rng = np.random.default_rng(seed)
        most = min(_CALIBRATION_TRIPS, int(_CALIBRATION_ROADS / trips.sizes.mean()))
        sample = rng.permutation(len(trips))[:most]
        real = trips[sample]
        jitter = length_jitter(trips, person, blurring)[sample]
        periods = rng.choice(real.period, min(20 * len(real), most))
        demand = demand._with_preference(real, jitter, route_choice, periods, rng)
        if not fit_lengths:
            return demand

        od = demand.draw(route_choice, periods, rng)
        keys = np.random.default_rng(0).integers(2**63, size=len(periods))
        drawn_m = _lengths_m(route_choice.routes(od[0], od[1], periods, keys), network)
        real_m = jitter * _lengths_m(real.paths, network)
        bounds = _bounds(real_m, int(np.clip(len(real) // 200, 1, _LENGTH_CLASSES)))
        wanted = np.bincount(np.searchsorted(bounds, real_m), minlength=len(bounds) + 1) / len(real)
        pair_class = distance_classes(zones.centre_xy, seen)
        demand = demand.with_length_shares(wanted, 1 / len(real), pair_class, od, np.searchsorted(bounds, drawn_m))
        return demand.with_mean_length(
            real.distance_m.mean(), zones.centre_xy, route_choice, np.resize(periods, _TRIAL_TRIPS)
        )

    def with_mean_length(
        self, mean_m: float, centre_xy: Floats, route_choice: RouteChoice, periods: Ints, tolerance: float = 0.03
    ) -> "ODDemand":
        """Deter long trips, or short ones, until routes have a mean length.

        Legs that are short beside the zones, as those of a delivery round are, come out too long otherwise.

        Args:
            mean_m: The mean length.
            centre_xy: Each zone's position.
            route_choice: The one that will drive the demand.
            periods: Those of the trips that are drawn for each trial.
            tolerance: A demand that is off by no more than this share stays as it is.

        Returns:
            The demand with its matrix and its preference weighed.
        """
        apart = np.minimum(np.linalg.norm(centre_xy[:, None] - centre_xy, axis=2) / mean_m, _MOST_DETERRED)
        distance = np.append(self.distance_bounds, self.distance_bounds[-1:])
        rows = np.clip(np.arange(len(distance)) - 1, 0, len(self.detour_bounds) - 1)
        cost = (distance + 100)[:, None] * np.column_stack([self.detour_bounds, self.detour_bounds[:, -1]])[rows]
        cost = np.minimum(cost / np.median(cost), _MOST_DETERRED)

        def deterred(strength: float) -> ODDemand:
            pairs = self.pairs * np.exp(-strength * apart + min(strength, 0) * apart.max())
            return replace(self, pairs=pairs.astype(np.float32), preference=self.preference * np.exp(-strength * cost))

        def excess(strength: float) -> float:
            rng = np.random.default_rng(0)
            od = deterred(strength).draw(route_choice, periods, rng)
            paths = route_choice.routes(od[0], od[1], periods, rng.integers(2**63, size=len(periods)))
            return float(_lengths_m(paths, route_choice.network).mean() / mean_m - 1)

        if abs(at_first := excess(0)) <= tolerance:
            return self
        weakest, strongest = (0.0, _STRONGEST_DETERRENCE) if at_first > 0 else (-_STRONGEST_ATTRACTION, 0.0)
        for _ in range(_BISECTIONS):
            middle = (weakest + strongest) / 2
            weakest, strongest = (middle, strongest) if excess(middle) > 0 else (weakest, middle)
        return deterred((weakest + strongest) / 2)

    def with_length_shares(
        self, wanted: Floats, doubt: float, pair_class: Ints, od: Ints, length_class: Ints
    ) -> "ODDemand":
        """Weigh near and far pairs of zones so that routes have the wanted lengths.

        Args:
            wanted: The share of routes in each class of length.
            doubt: Shares below this count for little.
            pair_class: For each pair of zones, its class of distance.
            od: The origin and destination roads of some trips that were drawn from this demand, as (2, trips).
            length_class: The class of length of each of their routes.

        Returns:
            The demand with its matrix weighed.
        """
        classes = pair_class.max() + 1
        trip_class = pair_class[tuple(self.zone[od])]
        weight = np.ones(classes)
        doubt += 1 / len(length_class)
        for _ in range(_FITTING_ROUNDS // 4):
            drawn = np.bincount(length_class, weight[trip_class], len(wanted)) / weight[trip_class].sum()
            log_ratio = np.bincount(trip_class, np.log((wanted + doubt) / (drawn + doubt))[length_class], classes)
            weight = np.clip(weight * np.exp(log_ratio / (np.bincount(trip_class, minlength=classes) + 1)), 2 / 3, 1.5)
        return replace(self, pairs=(self.pairs * weight[pair_class]).astype(np.float32))

    def describe(self) -> dict[str, Any]:
        return {"zones": len(self.pairs)}

    def check(self) -> None:
        require_table("demand.pairs", self.pairs, (self.zone_factor.shape[-1],) * 2)
        require_table("demand.end_weight", self.end_weight, (2, len(self.zone)))

    def to_arrays(self) -> Arrays:
        arrays = {_STORED_AS.get(name, name): array for name, array in arrays_of(self).items()}
        if self.lender:
            arrays |= prefixed(lender=self.lender.to_arrays()) | {"borrowed": np.array([self.borrowed])}
        if self.tours:
            arrays |= prefixed(tours=arrays_of(self.tours), gates=arrays_of(self.tours.gates))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "ODDemand":
        tables: list[Any] = [
            arrays[_STORED_AS.get(each.name, each.name)] for each in fields(cls) if each.default is MISSING
        ]
        if lender := unprefixed("lender", arrays):
            tables += [ODDemand.from_arrays(lender), float(arrays["borrowed"][0])]
        if tours := unprefixed("tours", arrays):
            return replace(cls(*tables), tours=Tours(**tours, gates=Gates(**unprefixed("gates", arrays))))
        return cls(*tables)

    @classmethod
    def all_day(cls, zone: Ints, pairs: Floats, end_weight: Floats, district: Ints | None = None) -> "ODDemand":
        """Make demand that is the same in every hour, and prefers no pair of roads to another.

        Args:
            zone: Each road's zone.
            pairs: The OD matrix, as (zones, zones).
            end_weight: Each road's weight within its zone, as an origin and as a destination: (2, roads).
            district: Each zone's district. By default there is one.

        Returns:
            The demand.
        """
        district = np.zeros(len(pairs), np.int32) if district is None else district
        districts = district.max() + 1
        return cls(
            zone=zone,
            district=district,
            pairs=pairs.astype(np.float32),
            zone_factor=np.ones((2, PERIODS, len(pairs)), np.float32),
            district_factor=np.ones((PERIODS, districts, districts), np.float32),
            end_weight=end_weight.astype(np.float32),
            distance_bounds=np.empty(0),
            detour_bounds=np.empty((1, 0)),
            preference=np.ones((1, 1)),
        )

    def preferring_direct_trips(self, route_choice: RouteChoice, rng: np.random.Generator) -> "ODDemand":
        """Give the demand in which each class of detour weighs half as much as the one before.

        It serves where there are no real trips to learn from. The classes come from trips that `rng` draws, under
        the costs of `route_choice`.
        """
        origins, destinations = self.draw(route_choice, np.zeros(_CALIBRATION_TRIPS // 4, np.int64), rng)
        demand = self._with_classes(*_distance_and_detour(route_choice, origins, destinations))
        halving = 0.5 ** np.arange(demand.detour_bounds.shape[1] + 1)
        return replace(demand, preference=np.tile(halving, (len(demand.distance_bounds) + 1, 1)))

    def _with_classes(self, distance: Floats, detour: Floats) -> "ODDemand":
        """Set the bounds of the classes so that these pairs of roads fill them equally."""
        rows = int(np.clip(len(distance) // 200, 1, _DISTANCE_CLASSES))
        columns = int(np.clip(len(distance) // (30 * rows), 1, _DETOUR_CLASSES))
        by_distance = [_bounds(detour[group], columns) for group in np.array_split(np.argsort(distance), rows)]
        return replace(self, distance_bounds=_bounds(distance, rows), detour_bounds=np.stack(by_distance))

    def confined(self, end: int, roads: Bools) -> "ODDemand":
        weight = self.end_weight.copy()
        zones = len(self.pairs)
        weight[end] = (weight[end] + _UNSEEN_ROAD) * roads
        inside, whole = (np.bincount(self.zone, table[end], zones) for table in (weight, self.end_weight))
        # A zone where no trip began or ended takes its other ends from the whole city.
        pairs = (self.pairs, self.pairs.T)[end] + _UNSEEN_ROAD * self.pairs.sum(axis=end) / self.pairs.sum()
        pairs *= (inside / (whole + _UNSEEN_ROAD))[:, None]
        return replace(self, pairs=(pairs, pairs.T)[end], end_weight=weight, lender=None)

    def carried(self, changes: Changes) -> "ODDemand":
        # Each road's weight moves to the road that serves it. A zone that is left with none hands its trips on too.
        zones = len(self.pairs)
        zone = self.zone[changes.nearest_old]
        weights = []
        handed_on = []
        for weight, serving in zip(self.end_weight.astype(float), changes.serving, strict=True):
            weights.append(np.bincount(serving, weight, len(zone)))
            moves = np.bincount(self.zone * zones + zone[serving], weight, zones**2).reshape(zones, zones)
            handed_on.append(moves / moves.sum(axis=1, keepdims=True).clip(1e-12))
        pairs = np.einsum("ia,ib->ab", handed_on[0], np.einsum("ij,jb->ib", self.pairs, handed_on[1]))
        lender = self.lender and self.lender.carried(changes)
        return replace(
            self, zone=zone, pairs=pairs.astype(np.float32), end_weight=np.array(weights, np.float32), lender=lender
        )

    def likelihood(self, ends: Ints, periods: Ints) -> Floats:
        tables = (table / table.sum() for table in map(self.matrix, periods))
        return np.column_stack([table[tuple(self.zone[ends])] for table in tables])

    def matrix(self, period: int) -> Floats:
        """Give the OD matrix of one `period`, up to a factor."""
        by_district = self.district_factor[period][self.district][:, self.district]
        table: Floats = self.pairs * by_district * np.outer(*self.zone_factor[:, period])
        return table

    def _fit_factors(self, period: int, od_zones: Ints, od_districts: Ints) -> None:
        """Bend the all-day table towards the two ends of one period's trips, as far as their number warrants."""
        zones = len(self.pairs)
        districts = self.district_factor.shape[1]
        cell = self.district[:, None] * districts + self.district

        def factor(seen: Ints, group: Ints, groups: int) -> Floats:
            table = self.matrix(period)
            expected = np.bincount(np.broadcast_to(group, table.shape).ravel(), table.ravel(), groups)
            expected *= len(seen) / expected.sum()
            return (np.bincount(seen, minlength=groups) + _PRIOR_TRIPS) / (expected + _PRIOR_TRIPS)

        self.district_factor[period].flat = factor(od_districts[0] * districts + od_districts[1], cell, districts**2)
        self.zone_factor[0, period] = factor(od_zones[0], np.arange(zones)[:, None], zones)
        self.zone_factor[1, period] = factor(od_zones[1], np.arange(zones), zones)

    def _with_preference(
        self, real: Trips, jitter: Floats, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator
    ) -> "ODDemand":
        """Learn which of several proposed pairs of roads to prefer.

        Origins and destinations drawn apart make trips too long: real trips seldom begin on a road that faces the
        wrong way. The preference brings straight-line distance, and cost per metre of it, to their real shares.
        """
        distance, detour = _distance_and_detour(route_choice, real.first_edge, real.last_edge)
        distance = distance * jitter
        detour = detour * rng.permutation(jitter) ** 0.5 if (jitter != 1).any() else detour
        demand = self._with_classes(distance, detour)
        classes = (len(demand.distance_bounds) + 1) * (demand.detour_bounds.shape[1] + 1)
        wanted = (np.bincount(demand._class_of(distance, detour), minlength=classes) + 0.1) / len(real)
        _, od_class, reachable = demand._propose(route_choice, periods, rng)
        preference = np.ones(classes)
        for _ in range(_FITTING_ROUNDS):
            chance = preference[od_class] * reachable
            chance /= np.maximum(chance.sum(axis=1, keepdims=True), 1e-12)
            made = (np.bincount(od_class.ravel(), chance.ravel(), classes) + 0.1) / max(chance.sum(), 1)
            preference = np.clip(preference * wanted / made, 0.01, 100)
        return replace(demand, preference=preference.reshape(len(demand.distance_bounds) + 1, -1))

    def preference_for(self, route_choice: RouteChoice, origins: Ints, destinations: Ints) -> Floats:
        """Give the weight of each pair of `origins` and `destinations`; 0 if the `route_choice` finds no way."""
        distance, detour = _distance_and_detour(route_choice, origins, destinations)
        return np.asarray(self.preference.ravel()[self._class_of(distance, detour)] * np.isfinite(detour))

    def _class_of(self, distance: Floats, detour: Floats) -> Ints:
        """Give each pair's index into the flattened `preference`."""
        row = np.searchsorted(self.distance_bounds, distance, side="right")
        bounds = self.detour_bounds[np.clip(row - 1, 0, len(self.detour_bounds) - 1)]
        od_class: Ints = row * (bounds.shape[-1] + 1) + (detour[..., None] >= bounds).sum(axis=-1)
        return od_class

    @cached_property
    def _roads_by_zone(self) -> tuple[Ints, Floats]:
        """Roads in order of zone, and running weights in which zone `z` fills `z` to `z + 1`."""
        order = np.argsort(self.zone, kind="stable")
        zones = len(self.pairs)
        running = []
        for weight in self.end_weight.astype(float):
            total = np.bincount(self.zone, weight, zones)
            share = weight / np.maximum(total, 1e-12)[self.zone]
            running.append(np.cumsum(share[order]) + np.cumsum(total == 0)[self.zone[order]])
        return order, np.stack(running)

    def _propose(self, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
        """Draw a pair of zones for each trip, and propose some pairs of roads in it.

        Returns:
            The roads, as (2, trips, proposals). Then, for each proposal, its class and whether there is a way.
        """
        pair = np.empty(len(periods), np.int64)
        for each in np.unique(periods):
            rows = np.flatnonzero(periods == each)
            running = np.cumsum(self.matrix(each), dtype=float)
            pair[rows] = np.searchsorted(running, rng.random(len(rows)) * running[-1], side="right")
        order, running = self._roads_by_zone
        places = np.stack(np.divmod(pair, len(self.pairs)))[:, :, None]
        places = places + rng.uniform(1e-9, 1 - 1e-9, (2, len(periods), PROPOSALS))
        od = np.stack([order[np.searchsorted(running[end], places[end])] for end in (0, 1)])
        distance, detour = _distance_and_detour(route_choice, od[0].ravel(), od[1].ravel())
        od_class = self._class_of(distance, detour).reshape(-1, PROPOSALS)
        return od, od_class, np.isfinite(detour).reshape(od_class.shape).astype(float)

    def draw(self, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> Ints:
        od = self._joined_ends(route_choice, periods, rng)
        if self.lender and (borrows := rng.random(len(periods)) < self.borrowed).any():
            od[:, borrows] = self.lender.draw(route_choice, periods[borrows], rng)
        return od

    def _joined_ends(self, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> Ints:
        """Draw origins and destinations, as (2, trips), until there is a way between each pair."""
        drawn = np.empty((2, len(periods)), np.int32)
        waiting = np.arange(len(periods))
        for _ in range(_REDRAWS):
            od, od_class, reachable = self._propose(route_choice, periods[waiting], rng)
            running = np.cumsum(self.preference.ravel()[od_class] * reachable, axis=1)
            chosen = np.argmax(running > rng.random((len(waiting), 1)) * running[:, -1:], axis=1)
            drawn[:, waiting] = od[:, np.arange(len(waiting)), chosen]
            waiting = waiting[running[:, -1] == 0]
            if not len(waiting):
                return drawn
        raise TrajsimError("The network joins almost none of the places where trips begin and end; mend it.")


def _lengths_m(paths: Paths, network: RoadNetwork) -> Floats:
    return row_sums(network.length_m[paths.nodes], paths.offsets)


def _smoothed_counts(roads: Ints, network: RoadNetwork) -> Floats:
    """How often each road occurs, with part of each count moved to the roads just before and after it."""
    count = np.bincount(roads, minlength=len(network)).astype(float)
    graph = network.graph
    source = np.concatenate([graph.tail, graph.head])
    target = np.concatenate([graph.head, graph.tail])
    neighbours = np.bincount(source, minlength=len(count))
    spare = _DISCOUNT * ((count > 0) & (neighbours > 0))
    return np.asarray(count - spare + np.bincount(target, spare[source] / neighbours[source], len(count)))


def _distance_and_detour(route_choice: RouteChoice, origins: Ints, destinations: Ints) -> tuple[Floats, Floats]:
    """The straight-line distance between two roads, and the least cost per metre of it."""
    xy = route_choice.network.centre_xy
    distance = np.linalg.norm(xy[origins] - xy[destinations], axis=1)
    return distance, route_choice.least_costs(origins, destinations) / (distance + 100)


def _bounds(values: Floats, classes: int) -> Floats:
    """Bounds of equally filled classes, with one more class at each end for what real trips hardly do."""
    return np.quantile(values, np.linspace(0.003, 0.997, classes + 1)) + np.linspace(-1e-6, 1e-6, classes + 1)
