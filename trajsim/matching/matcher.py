"""Match one shard of GPS tracks: find the waypoints, choose the roads, and cut the routes into timed trips."""

import threading
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from trajsim._support import Array, Bools, Floats, Ints, gather_rows, norms, ranges, row_of, take_rows
from trajsim.matching import cutting
from trajsim.matching.candidates import road_grid
from trajsim.matching.doubt import doubts, true_and_outer_m, unseen
from trajsim.matching.dwells import add_dwell_costs
from trajsim.matching.headings import heading_costs, is_standing, trusted_headings
from trajsim.matching.jitter import calmed
from trajsim.matching.map_edge import OnTheMap, on_the_map
from trajsim.matching.map_gaps import Losses
from trajsim.matching.pieces import Pieces
from trajsim.matching.road_fit import closeness_of
from trajsim.matching.standstills import Fixes
from trajsim.matching.steps import Steps, driven_steps
from trajsim.matching.stops import Timing, find_stops
from trajsim.matching.tally import Tally
from trajsim.matching.turning import Turns
from trajsim.matching.viterbi import Matched, Roads, best_routes
from trajsim.matching.waypoints import MOVING, Waypoints, hidden_moves, waypoints_of
from trajsim.network import RoadNetwork
from trajsim.routing import Paths, least_costs, split_into_legs

_MOVING_SHARE = 0.25  # of the usual speed limit; a gap that is crossed faster is a tunnel


class Tracks(NamedTuple):
    """Fixes as in `Traces`. Ids are left behind, so that they never reach a cluster."""

    lon: Floats
    lat: Floats
    time_ms: Ints
    speed: Floats | None
    heading: Floats | None
    offsets: Ints
    vclass: Array  # per track

    def take(self, rows: Ints) -> "Tracks":
        """Give the tracks at `rows`."""
        fixes, offsets = take_rows(self.offsets, rows)
        speed, heading = (None if column is None else column[fixes] for column in (self.speed, self.heading))
        return Tracks(self.lon[fixes], self.lat[fixes], self.time_ms[fixes], speed, heading, offsets, self.vclass[rows])


class Routes(NamedTuple):
    """The timed routes that one shard gives, in the order of their tracks."""

    track: Ints  # per route
    depart_ms: Ints
    quality: Floats
    paths: Paths
    exit_s: Floats
    tally: Tally
    losses: Losses

    @classmethod
    def merged(cls, parts: list["Routes"]) -> "Routes":
        """Join `parts` that are of different tracks."""
        track = np.concatenate([part.track for part in parts])
        order = np.argsort(track, kind="stable")
        paths = Paths.concat([part.paths for part in parts])
        return cls(
            track=track[order],
            depart_ms=np.concatenate([part.depart_ms for part in parts])[order],
            quality=np.concatenate([part.quality for part in parts])[order],
            paths=paths.take(order),
            exit_s=gather_rows(np.concatenate([part.exit_s for part in parts]), paths.offsets, order),
            tally=sum((part.tally for part in parts), Tally()),
            losses=Losses._make(map(np.concatenate, zip(*(part.losses for part in parts), strict=True))),
        )


class Matcher:
    """A job for `worker_pool`. It indexes the network once for each vehicle class that has roads of its own."""

    def __init__(self, network: RoadNetwork, radius_m: float, stop_s: float) -> None:
        self._network = network
        self._new_matcher = partial(_ClassMatcher, radius_m=radius_m, stop_s=stop_s)
        self._by_class = {network.vclass: self._new_matcher(network)}
        self._lock = threading.Lock()

    def __call__(self, tracks: Tracks) -> Routes:
        """Match the `tracks`, and give the routes that are long enough to be trips."""
        classes = sorted(set(tracks.vclass.tolist()))
        if len(classes) == 1:
            return self._matcher_for(classes[0]).match(tracks)
        parts = []
        for vclass in classes:
            rows = np.flatnonzero(tracks.vclass == vclass)
            routes = self._matcher_for(vclass).match(tracks.take(rows))
            parts.append(routes._replace(track=rows[routes.track]))
        return Routes.merged(parts)

    def _matcher_for(self, vclass: str) -> "_ClassMatcher":
        with self._lock:
            if vclass not in self._by_class:
                view = self._network.view(vclass)
                alike = [matcher for matcher in self._by_class.values() if matcher.network.drives_like(view)]
                self._by_class[vclass] = alike[0] if alike else self._new_matcher(view)
            return self._by_class[vclass]


class _ClassMatcher:
    """The matcher of one view of the network."""

    def __init__(self, network: RoadNetwork, radius_m: float, stop_s: float) -> None:
        self.network = network
        self.stop_s = stop_s
        self.grid = road_grid(network, radius_m)
        self.roads = Roads.of(network)
        self.moving = _MOVING_SHARE * float(np.median(network.speed[network.allowed]))

    def match(self, tracks: Tracks) -> Routes:
        network = self.network
        xy = np.nan_to_num(network.to_xy(tracks.lon, tracks.lat), posinf=1e12, neginf=1e12)
        time_s = tracks.time_ms / 1000
        is_spike, is_jump = cutting.find_spikes(xy, time_s, tracks.offsets)
        sound = np.flatnonzero(~is_spike)
        track = row_of(tracks.offsets)[sound]
        xy, time_s = xy.take(sound, axis=0), time_s[sound]
        step_m = norms(np.diff(xy, axis=0))
        is_new = np.diff(track) != 0
        is_lost = is_jump[sound[1:]] | cutting.ends_a_run(
            step_m, np.diff(time_s), stop_s=self.stop_s, moving=self.moving
        )
        standing = np.zeros(len(sound), np.bool_) if tracks.speed is None else is_standing(tracks.speed[sound], track)
        calm_xy = calmed(xy, np.searchsorted(sound, tracks.offsets))
        fixes = Fixes(calm_xy, time_s, np.append(True, is_new | is_lost), standing)

        points, parked = waypoints_of(fixes, self.stop_s)
        mapped = on_the_map(network, self.grid, points)
        add_dwell_costs(network, mapped)
        turns = Turns.of(mapped)
        if tracks.heading is not None:
            states, row = turns.mapped.states, turns.mapped.row
            direction = trusted_headings(tracks.heading[sound], fixes, points, track)[row]
            states.cost[:] += heading_costs(self.grid, states, direction * ((row >= 0) & ~turns.is_turn)[:, None])
        mapped, matched = best_routes(self.roads, turns)
        steps = driven_steps(network, mapped, matched)
        timing = find_stops(network, self.roads.cch, steps, track[steps.points.first], self.stop_s)
        pieces = Pieces.of(steps, timing)
        depart_s, paths, exit_s = pieces.timed(network, steps, timing)
        legs = split_into_legs(network, partial(least_costs, self.roads.cch), paths, exit_s)

        on_route = np.flatnonzero(matched.place >= 0)
        tried = np.cumsum(1 + mapped.after_a_gap)[on_route]
        status = _statuses(points, parked, mapped, matched, timing, pieces)
        statuses = Counter(dict(enumerate(np.bincount(status).tolist())))
        statuses[cutting.SPIKE] = int(is_spike.sum())
        route_m, outer_m = true_and_outer_m(network, steps, pieces)
        tally = Tally(
            statuses=statuses,
            waypoints=len(on_route),
            closeness=float(closeness_of(steps.off_m).sum()),
            route_m=route_m,
            outer_m=outer_m,
            doubts=doubts(steps, pieces) + unseen(points, track[points.first]),
            hidden_moves=hidden_moves(fixes, points),
        )
        return Routes(
            track=track[steps.points.first[pieces.first]][legs.route],
            depart_ms=np.rint(1000 * (depart_s[legs.route] + legs.start_s)).astype(np.int64),
            quality=pieces.quality(steps, tried).astype(np.float32)[legs.route],
            paths=legs.paths,
            exit_s=legs.exit_s,
            tally=tally,
            losses=_losses(mapped, on_route, steps, pieces),
        )


def _statuses(
    points: Waypoints, parked: Bools, mapped: OnTheMap, matched: Matched, timing: Timing, pieces: Pieces
) -> Ints:
    """Give each fix's status. A fix that is no waypoint shares the status of the waypoint before it."""
    on_route = np.flatnonzero(matched.place >= 0)
    run = np.cumsum(mapped.points.begins)
    is_cut_short = np.bincount(run, mapped.crosses)[run] > 0
    of_mapped = np.full(len(run), cutting.OUTLIER)
    of_mapped[on_route] = np.select(
        [timing.is_stop, is_cut_short[on_route]], [cutting.STOPPED, cutting.AT_THE_EDGE], cutting.STRANDED
    )
    in_a_trip = ranges(pieces.first, pieces.last - pieces.first + 1)[0]
    of_mapped[on_route[in_a_trip]] = cutting.USED
    of_point = np.full(len(points.first) + 1, cutting.OFF_ROAD)  # the last one stands for the added waypoints
    of_point[mapped.row] = of_mapped
    status = of_point[np.cumsum(np.bincount(points.first, minlength=len(parked))) - 1]
    stops = mapped.points.take(on_route[timing.is_stop | (of_mapped[on_route] == cutting.STRANDED)])
    status[ranges(stops.first + 1, (stops.last - stops.first - 1).clip(0))[0]] = cutting.PAUSED
    status[parked] = cutting.STOPPED
    return np.asarray(status)


def _losses(mapped: OnTheMap, on_route: Ints, steps: Steps, pieces: Pieces) -> Losses:
    """Find the pieces that end while their vehicle drives on."""
    last = pieces.last
    is_cut = np.append(steps.is_cut, False)[last]
    ends_run = np.append(steps.points.begins[1:], True)[last]
    left_the_map = ends_run & mapped.drives_off[on_route[last]] & (steps.points.kind[last] == MOVING)
    lost = last[is_cut | left_the_map]
    return Losses(steps.points.xy[lost], steps.roads[steps.place[lost]], left_the_map[is_cut | left_the_map])
