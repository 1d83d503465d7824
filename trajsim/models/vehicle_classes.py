"""The vehicle classes of a trip model besides its main one. A class with few trips borrows from the main class."""

from dataclasses import dataclass, replace

import numpy as np

from trajsim._support import Floats, stage
from trajsim.data import Trips
from trajsim.models.blur.routes import without_habits
from trajsim.models.demand.departures import Departures
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.routes import RouteDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.logit_fitting import fit_logit
from trajsim.models.options import FitOptions
from trajsim.models.route_choice import RouteChoice
from trajsim.models.travel_times import TravelTimes
from trajsim.network import RoadNetwork, Zones

_COST_ROUNDS = 20
_PRIOR_TRIPS = 3.0  # the main class's hours and places count as so many trips of another class
_BALANCING_ROUNDS = 1000


@dataclass(frozen=True)
class VehicleClass:
    """One class's share of the departures, and its own OD demand, route choice and travel times."""

    share: Floats  # of each of the model's rates of departure
    demand: ODDemand | RouteDemand
    route_choice: RouteChoice  # its network names the class
    travel_times: TravelTimes
    borrowed: float = 0.0  # the share of its trips whose ends are drawn from the main class's demand

    @property
    def vclass(self) -> str:
        """The SUMO class."""
        return self.route_choice.network.vclass

    @classmethod
    def fit(
        cls, trips: Trips, share: Floats, main: "VehicleClass", zones: Zones, options: FitOptions
    ) -> "VehicleClass":
        """Learn a class, starting from the costs and travel times of the main one.

        Args:
            trips: Its real trips, on the network as it sees that.
            share: Its share of the departures.
            main: The class with the most trips.
            zones: Those of its OD demand.
            options: How this run of training goes.

        Returns:
            The class.
        """
        network = trips.network
        start = LogitRouteChoice(network)
        start = start.with_costs(start.costs * _cost_factors(main.route_choice, network))
        route_choice = fit_logit(start, without_habits(trips, options.seed), _COST_ROUNDS, options.seed)
        with stage(f"Learning demand and travel times of the class {network.vclass}"):
            demand = ODDemand.fit(trips, zones, route_choice, options.seed, fit_lengths=options.zones is None)
            known = main.route_choice.network
            delay = np.where(known.allowed, main.travel_times.seconds / known.free_flow_s, 1)
            travel_times = TravelTimes.fit(trips, zones, prior_s=delay * network.free_flow_s)
        # Good and Turing: new pairs of ends are as likely as those that were seen once. A bus line has none.
        repeats = np.unique(trips.first_edge * np.int64(len(network)) + trips.last_edge, return_counts=True)[1]
        novelty = np.sum(repeats == 1) / len(trips)
        shares_roads = (main.demand.end_weight @ network.main_part > main.demand.end_weight.sum(axis=1) / 2).all()
        borrowed = novelty * shares_roads * _PRIOR_TRIPS / (len(trips) + _PRIOR_TRIPS)
        return cls(share, demand, route_choice, travel_times, float(borrowed))

    def departures(self, of_all: Departures) -> Departures:
        """Give this class's part of the departures `of_all` classes."""
        return replace(of_all, rate=of_all.rate * self.share)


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
    for _ in range(_BALANCING_ROUNDS):  # iterative proportional fitting
        shares /= shares.sum(axis=0)
        shares *= of_type / np.maximum((shares * profile).sum(axis=2, keepdims=True), 1e-12)
    return np.asarray(shares / shares.sum(axis=0))


def for_class(learned: RouteChoice, network: RoadNetwork) -> RouteChoice:
    """Give a `learned` route choice for the class of `network`. Where that drives other roads, it is a logit."""
    if network.drives_like(learned.network):
        return type(learned).from_checkpoint(replace(learned.to_checkpoint(), network=network))
    costs = LogitRouteChoice.free_flow_costs(network) * _cost_factors(learned, network)
    return LogitRouteChoice(network, costs, scale_s=getattr(learned, "scale_s", 3.0))


def _cost_factors(learned: RouteChoice, network: RoadNetwork) -> Floats:
    """For each turn of `network`, give its `learned` cost over its free-flow cost; 1 where that has no such turn."""
    known = learned.network
    turns = np.column_stack([network.graph.tail, network.graph.head]).ravel()
    arc = known.graph.arcs_along(turns, np.arange(0, len(turns) + 1, 2))[1::2]
    factor = learned.costs / LogitRouteChoice.free_flow_costs(known)
    return np.asarray(np.where(arc >= 0, factor[arc], 1))
