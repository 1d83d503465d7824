"""The segments of a trip model, carried onto another network."""

from collections.abc import Sequence

import numpy as np

from trajsim._support import PERIODS, Floats, TrajsimError, log, stage
from trajsim.models.carrying.cordon import Cordon
from trajsim.models.carrying.costs import carried_costs, carried_times, signal_delay_s
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.segments import Baseline, Segment
from trajsim.network import Changes

_TRIAL_TRIPS = 5000


def carried_segments(segments: Sequence[Segment], changes: Changes) -> list[Segment]:
    """Give some `segments` on the new network of some `changes`.

    In a scheme each keeps the old one as its baseline. In a district it has what its trips do within the cordon.
    """
    road_map = changes.road_map
    if road_map.is_cut_out and any(each.kept for each in segments):
        raise TrajsimError("A forecast of fewer trips can't be cut to a district; cut out its base, and forecast that.")
    carried = []
    for number, segment in enumerate(segments):
        if road_map.is_cut_out and not changes.new.permits(segment.vclass):
            continue
        own = Changes(segment.network, changes.new.view(segment.vclass), road_map)
        with stage(f"Carrying the costs, times and demand of the class {segment.vclass}"):
            moved = _moved(segment, own)
        if not road_map.is_cut_out:
            carried.append(moved.derived(baseline=Baseline(segment, road_map)))
        elif within := Cordon(segment, moved, own, is_main=not number).segment():
            carried.append(within)
    if not carried:
        raise TrajsimError("None of the model's trips enters the new network; check `network`.")
    return carried


def _moved(segment: Segment, changes: Changes) -> Segment:
    signal_s = signal_delay_s(changes.old, segment.travel_times)
    costs = carried_costs(changes, segment.route_choice.costs, _turn_flows(segment), signal_s)
    if hasattr(segment.route_choice, "carried"):
        route_choice = segment.route_choice.carried(changes, costs)
    else:
        log.warning(
            "A %s cannot carry itself, so it becomes a logit over its costs.", type(segment.route_choice).__name__
        )
        route_choice = LogitRouteChoice(changes.new, costs)
    return segment.derived(
        demand=segment.demand.carried(changes),
        route_choice=route_choice,
        travel_times=carried_times(changes, segment.travel_times, signal_s),
        baseline=None,
        keeps_routes=True,
        kept=tuple(each.carried(changes) for each in segment.kept),
    )


def _turn_flows(segment: Segment) -> Floats:
    rng = np.random.default_rng(0)
    periods = rng.integers(PERIODS, size=_TRIAL_TRIPS)
    origins, destinations = segment.demand.draw(segment.route_choice, periods, rng)
    graph = segment.network.graph
    turns = graph.arcs_along(*segment.route_choice.routes(origins, destinations, periods, np.arange(_TRIAL_TRIPS)))
    return np.asarray(np.bincount(turns[turns >= 0], minlength=len(graph.head)), float)
