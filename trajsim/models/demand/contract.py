"""`Demand`: the part of a segment that says between which roads its trips go."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from trajsim._support import Array, Bools, Floats, Ints, TrajsimError
from trajsim.models.route_choice import RouteChoice
from trajsim.models.weights import Arrays
from trajsim.network import Changes, RoadNetwork
from trajsim.routing import Paths

if TYPE_CHECKING:
    from trajsim.models.carrying.cordon import Cordon
    from trajsim.models.demand.departures import DepartureIntervals
    from trajsim.models.demand.ranges import FlowRanges
    from trajsim.models.travel_times import TravelTimes


class Proposal(NamedTuple):
    """The ends of some trips, and the routes that their demand has for them."""

    ends: Ints  # (2, trips): the origin and destination roads
    paths: Paths  # an empty one is left to the route choice
    keys: Ints  # the random key of each route, or -1 where the trip has its own


class DistrictTraffic(NamedTuple):
    """What some trips do within a cordon."""

    demand: "Demand"
    entering: Floats  # (2 * SLOTS, slots later): the entries for each trip that departs in a slot
    travel_times: "TravelTimes | None" = None  # if they were learned anew


@runtime_checkable
class Demand(Protocol):
    """Draws where trips begin and end. It must be picklable, so as to reach a cluster.

    A subclass gives `end_weight`, `draw`, `confined` and `carried`, and inherits the rest.

    Attributes:
        end_weight: Each road's weight as an origin and as a destination, as (2, roads).
        kind: To be saved, the name of the registered model whose `demand_type` it is.
        ranges: How well counts pin down each road's flow, if it was calibrated to some.
    """

    end_weight: Floats
    kind: ClassVar[str] = ""
    ranges: "FlowRanges | None" = None

    @abstractmethod
    def draw(self, route_choice: RouteChoice, periods: Ints, rng: np.random.Generator) -> Ints:
        """Draw where trips begin and end.

        Args:
            route_choice: Its costs say which roads are joined, and how directly.
            periods: The local hour of each departure, plus 24 on a day off.
            rng: The only source of random numbers.

        Returns:
            The origin and destination roads, as (2, trips). A trip with no way between them is counted and left out.
        """

    @abstractmethod
    def confined(self, end: int, roads: Bools) -> "Demand":
        """Give the demand of a surge, whose origins (`end` 0) or destinations (1) are among some `roads`."""

    @abstractmethod
    def carried(self, changes: Changes) -> "Demand":
        """Give the same demand on the new network of some `changes`. Their `serving` gives each end its new road."""

    def departing(self, intervals: "DepartureIntervals", count: int, *seed: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Draw `count` departures in some `intervals`, in order, by a `seed`.

        Yields:
            Some trips' departures, their periods, and a pick for each that `propose` is given later.
        """
        for depart_ms, periods in intervals.shards(count, *seed):
            yield depart_ms, periods, np.full(len(periods), -1)

    def propose(
        self, route_choice: RouteChoice, periods: Ints, picks: Ints | None, rng: np.random.Generator
    ) -> Proposal:
        """Give trips their ends, as `draw` does with a `route_choice`, `periods` and `rng`, and any routes of its own.

        The `picks` are those that `departing` gave, or None if the departures came from elsewhere.
        """
        return Proposal(self.draw(route_choice, periods, rng), Paths.empty(len(periods)), np.full(len(periods), -1))

    def in_district(self, cordon: "Cordon") -> DistrictTraffic | None:
        """Give its traffic within a `cordon`, or None if it has none. By default that is learned from a sample."""
        return cordon.learned()

    def likelihood(self, ends: Ints, periods: Ints) -> Floats:
        """Say how likely each pair of `ends` is in each of some `periods`, beside the others: (pairs, periods)."""
        return np.ones((ends.shape[1], len(periods)))

    @property
    def rate(self) -> Floats | None:
        """The trips in each quarter of an hour of a working day and of a day off, if it was calibrated."""
        return None

    def describe(self) -> dict[str, Any]:
        """Give figures for the model's summary."""
        return {}

    def check(self) -> None:
        """Raise a `TrajsimError` if it would give nonsense."""

    def to_arrays(self) -> Arrays:
        """Give its arrays, under the names that a model file has for them."""
        raise TrajsimError(f"A {type(self).__name__} can't be saved; give it the methods to_arrays and from_arrays.")

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Demand":
        """Open the demand that `to_arrays` gave these `arrays` for."""
        raise TrajsimError(f"A {cls.__name__} can't be opened; give it the method from_arrays.")


def lies_on(demand: Demand, network: RoadNetwork) -> bool:
    """Tell whether most trips of a `demand` begin and end where the class of a `network` can drive."""
    return bool((demand.end_weight @ network.main_part > demand.end_weight.sum(axis=1) / 2).all())


def require_table(name: str, table: Array, shape: tuple[int, int], *, may_be_zero: bool = False) -> None:
    """Refuse the `table` called `name` unless it has this `shape`, and holds amounts. All `may_be_zero` or not."""
    if np.shape(table) != shape:
        raise TrajsimError(f"The model's {name} has the shape {np.shape(table)}; make it {shape}.")
    if not (np.min(table) >= 0 and np.max(table) < np.inf and (may_be_zero or np.any(table))):
        raise TrajsimError(f"The model's {name} must hold finite numbers, none negative and not all 0; correct it.")
