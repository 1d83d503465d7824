"""The pieces of matched routes between stops and cuts, with their times and their quality."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms, ranges, row_of
from trajsim.matching.steps import Steps
from trajsim.matching.stops import Timing
from trajsim.network import RoadNetwork
from trajsim.routing import Paths

_SHORTEST_TRIP_M = 100.0
_TOUCHED_M = 25.0
_LONG_ROAD_M = 200.0
_QUALITY_SCALE_M = 30.0
_SURE_M = 800.0  # of a longer step, the middle is a guess
_FASTEST = 55.0  # m/s


class Pieces(NamedTuple):
    """Piece `i` leads from the point `first[i]` to the point `last[i]`."""

    first: Ints
    last: Ints

    @classmethod
    def of(cls, steps: Steps, timing: Timing) -> "Pieces":
        """Join the driven `steps` between the stops of `timing`, and keep the pieces that are long enough."""
        goes_on = steps.driven[:-1] & steps.driven[1:] & ~timing.is_stop[1:-1]
        first = np.flatnonzero(steps.driven & ~np.append(False, goes_on))
        last = np.flatnonzero(steps.driven & ~np.append(goes_on, False)) + 1
        point, offsets = ranges(first, last - first + 1)
        piece = row_of(offsets)
        away_m = norms(steps.points.xy.take(point, axis=0) - steps.points.xy.take(first[piece], axis=0))
        gets_on = steps.along_m[last] - steps.along_m[first] >= _SHORTEST_TRIP_M / 2  # not so against a one-way street
        is_trip = (np.bincount(piece, away_m >= _SHORTEST_TRIP_M, len(first)) > 0) & gets_on
        return cls(first[is_trip], last[is_trip])

    def sum_of_steps(self, values: Floats) -> Floats:
        """Sum the `values`, of which each step has one, over each piece."""
        running = np.append(0, np.cumsum(values, dtype=float))
        return np.asarray(running[self.last] - running[self.first])

    def timed(self, network: RoadNetwork, steps: Steps, timing: Timing) -> tuple[Floats, Paths, Floats]:
        """Share the time of each step among its roads, by their free-flow times.

        Give each piece's departure in seconds since 1970, its roads, and for each of those when it is left.
        """
        # This clock runs only while the vehicle drives or waits in traffic.
        leave_s = np.cumsum(timing.wait_s + np.append(0, timing.drive_s))
        arrive_s = leave_s - timing.wait_s
        start, end = self._end_places(network, steps)
        place, offsets = ranges(start, end - start + 1)
        road_end_s = np.cumsum(network.free_flow_s[steps.roads], dtype=float)[place]
        if not len(place):
            return np.empty(0), Paths.empty(0), np.empty(0, np.float32)
        exit_s = np.interp(road_end_s, np.repeat(steps.along_s, 2), np.column_stack([arrive_s, leave_s]).ravel())
        exit_s[offsets[1:] - 1] = leave_s[self.last]
        exit_s -= np.repeat(arrive_s[self.first], np.diff(offsets))
        depart_s = steps.points.arrive_s[self.first + 1] - timing.drive_s[self.first] - timing.wait_s[self.first]
        return depart_s, Paths(steps.roads[place], offsets), np.round(exit_s.clip(0), 2).astype(np.float32)

    def _end_places(self, network: RoadNetwork, steps: Steps) -> tuple[Ints, Ints]:
        """Give the places of each piece's first and last road.

        The trips before and after a stop share its road, and each is taken to drive half of that. One that barely
        touches a long road leaves it to the other, if the middle of its next road is nearer. Where a piece is cut, a
        side street that it barely touches was never driven.
        """
        length_m = network.shape_length_m[steps.roads]
        start = steps.place[self.first]
        end = steps.place[self.last]
        at_a_cut = steps.crosses | np.append(steps.is_cut, False) | np.append(False, steps.is_cut)

        def is_spare(point: Ints, driven_share: Floats, inward: int, other_ends: Ints) -> Bools:
            place = steps.place[point]
            own_m = length_m[place]
            to_next_middle_m = driven_share * own_m + length_m[place + inward * (end > start)] / 2
            is_long_and_shared = (own_m > _LONG_ROAD_M) & np.isin(place, other_ends) & (end - start >= 3)
            leaves_it = is_long_and_shared & (to_next_middle_m < (0.5 - driven_share) * own_m)
            return np.asarray(
                leaves_it | (at_a_cut[point] & (driven_share * own_m < np.minimum(_TOUCHED_M, own_m / 4)))
            )

        spare_first = is_spare(self.first, 1 - steps.share[self.first], 1, end) & (end > start)
        spare_last = is_spare(self.last, steps.share[self.last], -1, start) & (end > start + spare_first)
        return start + spare_first, end - spare_last

    def quality(self, steps: Steps, tried: Ints) -> Floats:
        """Score each piece from 0 to 1: how close its waypoints lie, times the share of its length that is sure.

        `tried` has the waypoints before each point of the `steps`. Those that no route passes count as 0.
        """
        closeness = np.exp(-((steps.off_m / _QUALITY_SCALE_M) ** 2) / 2)
        near = (closeness[self.first] + self.sum_of_steps(closeness[1:])) / (tried[self.last] - tried[self.first] + 1)
        route_m = steps.route_m * steps.driven
        guessed_m = np.maximum(route_m - _SURE_M, 0)
        implausible_m = np.maximum(steps.detour_m, route_m - _FASTEST * steps.points.step_s.clip(1)) * steps.driven
        doubtful_m = np.maximum(guessed_m, implausible_m)
        return np.asarray(near * (1 - self.sum_of_steps(doubtful_m) / self.sum_of_steps(route_m))).clip(0, 1)
