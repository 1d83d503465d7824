"""The vehicle classes of a trip model besides its main one. A class with few trips borrows from the main class."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from trajsim._support import Floats, Margin, TrajsimError, fitted_to, stage
from trajsim.data import Provenance, Trips
from trajsim.models.blur.routes import without_habits
from trajsim.models.demand.contract import Demand, lies_on
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.logit_fitting import fit_logit
from trajsim.models.options import FitOptions
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segments import PARTS, Segment
from trajsim.models.travel_times import TravelTimes
from trajsim.network import RoadNetwork, Zones

_COST_ROUNDS = 20
_PRIOR_TRIPS = 3.0  # the main class's hours and places count as so many trips of another class
_BALANCING_ROUNDS = 1000


@dataclass(frozen=True)
class VehicleClass:
    """A further segment of a model, given by its share of all the departures."""

    share: Floats  # of each of the model's rates of departure
    demand: Demand
    route_choice: RouteChoice  # its network names the class
    travel_times: TravelTimes
    key: str | None = None  # of its segment; by default, the class

    @classmethod
    def of(cls, segment: Segment, of_all: Departures) -> "VehicleClass":
        """Give a `segment` by its share of the departures `of_all`. Where there are none, its daily share stands in."""
        rate = segment.departures.rate
        share = np.divide(rate, of_all.rate, np.full(rate.shape, rate.sum() / of_all.rate.sum()), where=of_all.rate > 0)
        return cls(share, segment.demand, segment.route_choice, segment.travel_times, segment.key)

    def segment(self, of_all: Departures, earlier: Mapping[str, Segment], provenance: Provenance | None) -> Segment:
        """Make its segment of the departures `of_all`, with a `provenance`, from any `earlier` one with its key."""
        key = self.vclass if self.key is None else self.key
        parts = dict(
            zip(PARTS, (self.departures(of_all), self.demand, self.route_choice, self.travel_times), strict=True)
        )
        make: Callable[..., Segment] = earlier[key].replace if key in earlier else partial(Segment, key)
        return make(**parts, provenance=provenance)

    @property
    def vclass(self) -> str:
        """The SUMO class."""
        return self.route_choice.network.vclass

    def departures(self, of_all: Departures) -> Departures:
        """Give this class's part of the departures `of_all` classes."""
        if np.shape(self.share) != np.shape(of_all.rate):
            raise TrajsimError(f"The share of the class {self.vclass} must have the shape of departures.rate.")
        return replace(of_all, rate=of_all.rate * self.share)


def fit_class(
    trips: Trips, departures: Departures, main: Segment, lender: ODDemand, zones: Zones, options: FitOptions
) -> Segment:
    """Learn a further class, starting from the costs and travel times of the main one.

    Args:
        trips: Its real trips, on the network as it sees that.
        departures: Its departures.
        main: The segment of the class with the most trips.
        lender: The demand from which it borrows ends, if it has few trips.
        zones: Those of its OD demand.
        options: How this run of training goes.

    Returns:
        Its segment, whose key is the class.
    """
    network = trips.network
    keep_habits = options.keep_habits
    start = LogitRouteChoice(network)
    start = start.with_costs(start.costs * _cost_factors(main.route_choice, network))
    route_choice = fit_logit(start, without_habits(trips, options.seed, keep_habits), _COST_ROUNDS, options)
    with stage(f"Learning demand and travel times of the class {network.vclass}"):
        demand = ODDemand.fit(
            trips, zones, route_choice, options.seed, fit_lengths=options.zones is None, keep_habits=keep_habits
        )
        delay = np.where(main.network.allowed, main.travel_times.seconds / main.network.free_flow_s, 1)
        travel_times = TravelTimes.fit(trips, zones, prior_s=delay * network.free_flow_s, keep_habits=keep_habits)
    # Good and Turing: new pairs of ends are as likely as those that were seen once. A bus line has none.
    repeats = np.unique(trips.first_edge * np.int64(len(network)) + trips.last_edge, return_counts=True)[1]
    novelty = np.sum(repeats == 1) / len(trips)
    if novelty and lies_on(lender, network):
        demand = replace(demand, lender=lender, borrowed=float(novelty * _PRIOR_TRIPS / (len(trips) + _PRIOR_TRIPS)))
    return Segment(network.vclass, departures, demand, route_choice, travel_times, provenance=main.provenance)


def class_shares(departures: Departures, counts: Floats) -> Floats:
    """Share a model's rates of departure among classes, so that each keeps its trips on each type of day.

    Args:
        departures: Those of all classes.
        counts: The real trips, as (classes, day types, slots).

    Returns:
        Each class's share of each rate, as (classes, day types, slots).
    """
    rate = departures.rate
    of_type = (counts.sum(axis=2, keepdims=True) + 1e-9) / (counts.sum(axis=(0, 2))[:, None] + 1e-9 * len(counts))
    profile = rate / np.maximum(rate.sum(axis=1, keepdims=True), 1e-12)
    shares = (counts + _PRIOR_TRIPS * profile + 1e-9) * of_type / (counts.sum(axis=2, keepdims=True) + _PRIOR_TRIPS)
    weight = profile + 1e-12  # a slot without departures has shares too
    by_slot = Margin(np.arange(rate.size).reshape(rate.shape), weight.ravel())
    by_class = Margin(
        np.arange(of_type.size).reshape(of_type.shape), (of_type * weight.sum(axis=1, keepdims=True)).ravel()
    )
    shares = fitted_to(shares * weight, _BALANCING_ROUNDS * [by_slot, by_class])
    return np.asarray(shares / shares.sum(axis=0))


def for_class(learned: RouteChoice, network: RoadNetwork) -> RouteChoice:
    """Give a `learned` route choice for the class of `network`. Where that drives other roads, it is a logit."""
    if network.drives_like(learned.network):
        return type(learned).from_checkpoint(replace(learned.to_checkpoint(), network=network))
    costs = LogitRouteChoice.free_flow_costs(network) * _cost_factors(learned, network)
    return LogitRouteChoice(network, costs, scale_s=getattr(learned, "scale_s", 3.0))


def times_for_class(segment: Segment, network: RoadNetwork) -> TravelTimes:
    """Give the travel times of a `segment` for the class of `network`, as much slower as that is at free flow."""
    slower = np.where(segment.network.allowed, network.free_flow_s / segment.network.free_flow_s, 1)
    seconds = (segment.travel_times.seconds * slower).clip(0.01, 60_000)
    return replace(segment.travel_times, seconds=seconds.astype(np.float16))


def _cost_factors(learned: RouteChoice, network: RoadNetwork) -> Floats:
    """For each turn of `network`, give its `learned` cost over its free-flow cost; 1 where that has no such turn."""
    known = learned.network
    arc = known.graph.arcs_between(network.graph.tail, network.graph.head)
    factor = learned.costs / LogitRouteChoice.free_flow_costs(known)
    return np.asarray(np.where(arc >= 0, factor[arc], 1))
