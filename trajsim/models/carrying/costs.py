"""Costs and travel times on another network.

A turn's cost is its free-flow time, times what its features predict, times the road's own residual. A road that is
only cut up, joined or renamed keeps its whole cost. An added one has no residual.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph, csr_array

from trajsim._support import Floats, Ints, sums_in_order
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.route_choice import LEAST_COST_S
from trajsim.models.travel_times import TravelTimes
from trajsim.network import Changes, RoadNetwork

_LANE_EFFECT = (0.1, 0.4)  # costs fall with at least and at most this power of the number of lanes
_LANE_EFFECT_ON_TIME = 0.1
_SIGNAL_S = (8.0, 30.0)  # the least and the most that a signal is taken to delay
_USUAL_SIGNAL_S = 15.0  # where the old network has too few to show it
_FEWEST_SIGNALS = 10
_SPEED_BOUNDS = (9, 12, 15, 20, 25)  # m/s
_FASTEST = 0.8  # of the free-flow time
_STRAIGHT = 0.5  # radians
_APPROACH_M = 3000.0  # how far along a street an added stretch of it changes what drivers make of it
_UNUSED = 0.02  # of the weight of a turn with the mean flow


def signal_delay_s(network: RoadNetwork, times: TravelTimes) -> float:
    """Give what a signal adds to the time of the road before it, as the `times` on a `network` show it."""
    has_signal = network.tables.ends_at_signal[network.allowed]
    if min(has_signal.sum(), (~has_signal).sum()) < _FEWEST_SIGNALS:
        return _USUAL_SIGNAL_S
    delay_s = (times.seconds.mean(axis=0, dtype=float) - network.free_flow_s)[network.allowed]
    return float(np.clip(delay_s[has_signal].mean() - delay_s[~has_signal].mean(), *_SIGNAL_S))


def carried_costs(changes: Changes, costs: Floats, turn_flows: Floats, signal_s: float) -> Floats:
    """Give the cost of each new turn.

    Args:
        changes: From the old network to the new.
        costs: Those of the old turns.
        turn_flows: How often trips take each old turn. Turns that are used say more about what drivers feel.
        signal_s: What a signal delays.

    Returns:
        The costs. A turn that was closed by an infinite cost stays closed.
    """
    old = changes.old
    new = changes.new
    head = new.graph.head
    # A turn's cost is that of the cheapest way into its road, and an extra of its own.
    of_road = np.full(len(old), np.inf)
    np.minimum.at(of_road, old.graph.head, costs)
    is_entered = np.isfinite(of_road)
    weight = turn_flows / max(turn_flows.mean(), 1e-9) + _UNUSED
    is_open = np.isfinite(costs)
    log_ratio = np.log(np.where(is_open, costs, 1) / LogitRouteChoice.free_flow_costs(old))
    usual = float(np.exp(np.average(log_ratio[is_open], weights=weight[is_open])))
    of_road = np.where(is_entered, of_road, usual * old.free_flow_s)
    extra = np.append(costs - of_road[old.graph.head], 0)

    stretch = changes.along_new
    joins = changes.turns_between(changes.old_road[stretch[:-1]], changes.old_road[stretch[1:]])
    is_join = (np.diff(changes.new_road[stretch]) == 0) & (joins >= 0)
    within = np.bincount(changes.new_road[stretch[1:]][is_join], extra[joins[is_join]], len(new))
    ratio = np.where(changes.is_known, changes.carried(of_road) / changes.carried(old.free_flow_s).clip(1e-9), usual)

    predicted = np.full(len(head), np.log(usual))
    if changes.is_added.any() or changes.is_changed.any():
        predicted = _predicted(changes, log_ratio[is_open], weight[is_open], np.flatnonzero(is_open))
        lane_power = _lane_power(old, log_ratio[is_open], weight[is_open], old.graph.head[is_open])
        of_features = np.full(len(new), np.inf)
        np.minimum.at(of_features, head, predicted)
        residual = np.log(ratio) - np.where(np.isfinite(of_features), of_features, np.log(ratio))
        change = -np.log(changes.speed_factor) - lane_power * np.log(changes.lane_factor)
        # The residual fades as far as the road has changed, where it would otherwise work against the change.
        fading = residual * -np.expm1(-np.abs(change)) * (residual * change < 0)
        ratio = ratio * np.exp(-fading) * changes.lane_factor**-lane_power
        fresh = _approaches(changes) * np.where(np.isfinite(of_features), residual, 0).clip(0)
        ratio = ratio * np.exp(-fresh)
    turning = np.where(changes.old_turn >= 0, extra[changes.old_turn], usual * new.turn_penalty_s)
    carried = (ratio * new.free_flow_s + within)[head] + turning
    delay_s = usual * signal_s * changes.more_signals[head]
    carried = np.maximum(carried + delay_s, carried / 2)
    added = LogitRouteChoice.free_flow_costs(new) * np.exp(predicted)
    return np.asarray(np.maximum(np.where(changes.is_added[head], added, carried), LEAST_COST_S / 100), np.float32)


def _approaches(changes: Changes) -> Floats:
    """Give each new road a share from 1 to 0, by how soon it leads straight into an added road or on from one.

    Drivers shunned such a road while it led nowhere, so that much of its residual no longer holds.
    """
    new = changes.new
    straight = np.abs(new.turn_angle) < _STRAIGHT
    tail = new.graph.tail[straight]
    head = new.graph.head[straight]
    share = np.zeros(len(new))
    for source, target in ((tail, head), (head, tail)):
        links = csr_array((new.length_m[target], (source, target)), (len(new), len(new)))
        if changes.is_added.any():
            away_m = csgraph.dijkstra(links, indices=np.flatnonzero(changes.is_added), min_only=True, limit=_APPROACH_M)
            share = np.maximum(share, 1 - away_m / _APPROACH_M)
    return share


def _features(network: RoadNetwork) -> Floats:
    """Describe each turn by its angle, and by the two roads that it joins."""
    graph = network.graph
    of_road = np.column_stack([
        network.speed, network.lanes, np.diff(graph.first), network.tables.ends_at_signal,
    ])  # fmt: skip
    return np.column_stack([of_road[graph.head], of_road[graph.tail], network.length_m[graph.head], network.turn_angle])


def _predicted(changes: Changes, log_ratio: Floats, weight: Floats, turns: Ints) -> Floats:
    """Predict for each new turn the logarithm of its cost over its free-flow cost, from those of some old `turns`."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    trees = HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=15, early_stopping=False, random_state=0)
    with sums_in_order():
        trees.fit(_features(changes.old)[turns], log_ratio, sample_weight=weight)
        return np.asarray(trees.predict(_features(changes.new)))


def _lane_power(network: RoadNetwork, log_ratio: Floats, weight: Floats, road: Ints) -> float:
    """Give the power of the number of lanes with which costs fall, among roads of one speed."""
    design = np.column_stack([np.log(network.lanes[road]), np.log(network.speed[road]), np.ones(len(road))])
    slope = np.linalg.lstsq(design * np.sqrt(weight)[:, None], log_ratio * np.sqrt(weight))[0][0]
    return round(float(np.clip(-slope, *_LANE_EFFECT)), 3)


def carried_times(changes: Changes, times: TravelTimes, signal_s: float) -> TravelTimes:
    """Give the `times` on the new network of some `changes`, where a signal delays by `signal_s`.

    A known road keeps its delay beyond free flow. An added one is as much slower as the old roads of its speed.
    """
    old = changes.old
    new = changes.new
    old_class, new_class = (np.digitize(each.speed, _SPEED_BOUNDS) for each in (old, new))
    by_class = np.bincount(old_class, old.free_flow_s * old.allowed, len(_SPEED_BOUNDS) + 1)
    to_new_length = new.length_m / changes.carried(old.length_m).clip(1e-9)
    seconds = np.empty((len(times.seconds), len(new)), np.float16)
    for period, old_s in enumerate(times.seconds.astype(float)):
        delay_s = changes.carried(old_s - old.free_flow_s) * np.minimum(to_new_length, 1)
        known_s = (new.free_flow_s + delay_s) * changes.lane_factor**-_LANE_EFFECT_ON_TIME
        known_s += signal_s * changes.more_signals
        least_s = np.where(changes.is_changed, _FASTEST, 0.1) * new.free_flow_s
        slowness = np.bincount(old_class, old_s * old.allowed, len(by_class))
        slowness = np.where(by_class > 0, slowness / by_class.clip(1e-9), slowness.sum() / by_class.sum())
        added_s = new.free_flow_s * slowness[new_class]
        seconds[period] = np.clip(np.where(changes.is_known, np.maximum(known_s, least_s), added_s), 0.01, 60_000)
    return replace(times, seconds=seconds)
