"""What one run shows at each junction, for the vehicles that set out in a period."""

import numpy as np
import pandas as pd

from trajsim._support import Bools, Floats, Ints, offsets_of, row_cumsums, row_of
from trajsim.evaluation.discretion import people_in
from trajsim.evaluation.junctions.period import Period
from trajsim.loading import LinkFlows
from trajsim.loading.fleet_mix import source_types
from trajsim.loading.link_flows import overdue
from trajsim.loading.queue_engine import vehicles_of
from trajsim.loading.queues.lanes import FREE, Layout
from trajsim.loading.saturation import MANNER, saturation
from trajsim.loading.surroundings import Surroundings
from trajsim.network import RoadNetwork

FIGURES = ("flow_veh_h", "saturation", "delay_s", "queue_veh")
WHOLE_APPROACH = -1  # in place of the road onto which a movement leads
_SHORT_M = 30.0  # a queue for the end of such a road stands on the one before it
_QUEUED_S = 5.0  # of delay
_LASTING_S = 600.0  # a queue that stands for so long shows the capacity
_ALL_BUT_FULL = 0.99


def movements(run: LinkFlows, surroundings: Surroundings, is_inner: Bools, period: Period) -> pd.DataFrame:
    """Measure each movement that has traffic, and each approach as a whole.

    Args:
        run: What was driven.
        surroundings: The scenario that it was driven in.
        is_inner: For each road, whether it lies inside a junction, as those of a roundabout do.
        period: Only the vehicles that set out in it are counted, though a queue holds all.

    Returns:
        The `FIGURES` and the `people` who pass, indexed by the road that enters a junction and the one that leaves it.
    """
    trips = run.trips
    roads = len(trips.network)
    trip = row_of(trips.offsets)
    turn = run.turn_taken()
    is_counted = period.holds(trips)[trip]
    # A movement leads from one road outside the junctions to the next.
    outer = np.flatnonzero(~is_inner[trips.edges] & run.is_reached)
    entry, leaving = (each[np.diff(trip[outer]) == 0] for each in (outer[:-1], outer[1:]))
    own_s = delay_on_roads(run, turn)
    within_s = np.cumsum(own_s, dtype=float)
    delay_s = (_with_spillback(own_s, turn, run, is_inner)[entry] + within_s[leaving - 1] - within_s[entry]).clip(0)
    exit_s = ((trips.depart_ms - trips.depart_ms.min()) / 1000)[trip[entry]] + trips.exit_s[leaving - 1]
    passes = pd.DataFrame({"road": trips.edges[entry], "onto": trips.edges[leaving], "delay_s": delay_s})
    passes["estimate"] = _estimates(run, surroundings, np.where(is_counted, turn, -1), period)[entry]
    places = [passes["road"].to_numpy(np.int64) * roads + passes["onto"].to_numpy(), passes["road"].to_numpy(np.int64)]
    is_queued = delay_s > _QUEUED_S
    queue = np.zeros((2, len(entry)))
    for own, place in zip(queue, places, strict=True):
        own[is_queued] = overdue(place[is_queued], (exit_s - delay_s)[is_queued], exit_s[is_queued])
    passes["queue"], passes["whole_queue"] = queue
    passes["capacity"] = _discharge(
        places[0], exit_s - delay_s, exit_s, is_queued, min(_LASTING_S, 1800 * period.hours)
    )
    person = people_in(trips)
    passes["person"] = 0 if person is None else person[trip[entry]]
    passes = passes[is_counted[entry]]

    shared = {"flow_veh_h": ("delay_s", "size"), "delay_s": ("delay_s", "mean"), "people": ("person", "nunique")}
    table = passes.groupby(["road", "onto"]).agg(
        **shared, queue_veh=("queue", "max"), estimate=("estimate", "mean"), capacity=("capacity", "mean")
    )
    whole = passes.assign(onto=WHOLE_APPROACH).groupby(["road", "onto"]).agg(**shared, queue_veh=("whole_queue", "max"))
    # The run outranks the estimate: a lasting queue shows the capacity, and without one the demand was served.
    measured = table["flow_veh_h"] / period.hours / table["capacity"]
    table["saturation"] = np.where(measured > 1, measured, table["estimate"].clip(upper=_ALL_BUT_FULL))
    whole["saturation"] = table["saturation"].groupby("road").max().to_numpy()
    both = pd.concat([whole, table])[[*FIGURES, "people"]].astype(float)
    both["people"] = np.inf if person is None else both["people"]
    both["flow_veh_h"] /= period.hours
    return both


def delay_on_roads(run: LinkFlows, turn: Ints) -> Floats:
    """Give each pass of a `run` its delay, with the wait within the junction of the `turn` that follows it."""
    roads = len(run.trips.network)
    of_turns = pd.Series({road * roads + onto: each for (road, onto), each in run.inside_s.items()}, dtype=float)
    inside_s = of_turns.reindex(turn, fill_value=0.0).to_numpy()
    return np.asarray(run.delay_s + inside_s - np.roll(inside_s, 1))


def _with_spillback(delay_s: Floats, turn: Ints, run: LinkFlows, is_inner: Bools) -> Floats:
    """Add to the `delay_s` of each pass of a `run` that of the queue's tail, on the roads before and outside the map.

    A queue reaches back over a road that it fills, as far as no signal or giving way holds up the `turn` into it.
    `is_inner` tells the roads that lie inside junctions.
    """
    trips = run.trips
    network = trips.network
    fills = (delay_s > network.free_flow_s[trips.edges]) | (network.length_m[trips.edges] < _SHORT_M)
    is_tail = (turn >= 0) & ~np.isin(turn, _controlled(network)) & np.roll(fills, -1) & ~is_inner[trips.edges]
    delay_s = delay_s.astype(float)
    delay_s[trips.offsets[:-1]] += run.waiting_s
    return row_cumsums(delay_s, offsets_of(np.diff(np.flatnonzero(~is_tail), prepend=-1)))


def _controlled(network: RoadNetwork) -> Ints:
    """Give the turns of a `network` that have a signal or must give way."""
    layout = Layout.of(network)
    links = layout.links[(layout.links["rule"] != FREE) | (layout.links["signal"] >= 0)]
    return np.asarray(layout.lanes["road"][links["lane"]].astype(np.int64) * len(network) + links["to_road"])


def _estimates(run: LinkFlows, surroundings: Surroundings, turn: Ints, period: Period) -> Floats:
    """Give each pass of a `run` in some `surroundings` the saturation of its `turn` in a `period`; -1 is no turn."""
    trips = run.trips
    rows = np.flatnonzero(turn >= 0)
    estimates = np.zeros(len(turn))
    if len(rows):
        turns, which, count = np.unique(turn[rows], return_inverse=True, return_counts=True)
        types = surroundings.types | source_types(trips, surroundings.types)
        vehicles = vehicles_of(trips, types, surroundings.settings, 0)
        trip = row_of(trips.offsets)[rows]
        manner = {name: np.bincount(which, vehicles[name][trip]) / count for name in MANNER}
        estimates[rows] = saturation(surroundings, period.middle_s, turns, count / period.hours / 3600, manner)[which]
    return estimates


def _discharge(place: Ints, due_s: Floats, exit_s: Floats, is_queued: Bools, lasting_s: float) -> Floats:
    """Give each pass the vehicles an hour that left its `place` while its queue stood, or NaN if that soon cleared.

    A pass that `is_queued` stands from `due_s` to `exit_s`, and a queue counts if it lasts for `lasting_s`.
    """
    queued = pd.DataFrame({"place": place, "due_s": due_s, "exit_s": exit_s})[is_queued].sort_values(["place", "due_s"])
    cleared_s = queued.groupby("place")["exit_s"].cummax().groupby(queued["place"]).shift()
    spells = queued.groupby((~(queued["due_s"] < cleared_s)).cumsum())["exit_s"]
    span_s = spells.transform("max") - spells.transform("min")
    rate = (3600 * (spells.transform("size") - 1) / span_s).where(span_s >= lasting_s)
    return np.asarray(rate.reindex(range(len(place))), float)
