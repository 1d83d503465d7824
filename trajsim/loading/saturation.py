"""The degree of saturation of turns: their demand over what their lanes can carry, as a junction's designer has it.

A vehicle takes one headway of the time in which its link is open. That is its green, less what it loses by giving way.
A lane's degree adds up those of its links, and a turn with several lanes spreads until they are equally full.
"""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from trajsim._support import Floats, Ints
from trajsim.loading.capacity import following_s, stopping_s
from trajsim.loading.queues.lanes import ALL_WAY_STOP, STOP, ZIPPER, Layout
from trajsim.loading.queues.signals import GREEN, Cycles
from trajsim.loading.surroundings import Surroundings
from trajsim.network import class_bit

MANNER = ("reaction_s", "room_m", "dawdling", "accel", "stop_s")
_ROUNDS = 20
# These are fitted to the saturated junctions of `benchmarks/capacities.py`.
_FROM_A_QUEUE = 14.0  # m/s; a queue passes a signal no faster
_LOOKING = 7.5  # m/s, where one gives way
_GAP_S = 4.6  # that a vehicle with the right of way takes from the others
_STOP_GAP_S = 3.2
_ALL_WAY_GAP_S = 1.2
_ZIPPER_GAP_S = 2.1
_MERGING_S = 2.2  # more, where it has the lane that they join
_AFTER_THE_GREEN = 1.5  # vehicles that wait for a gap leave at the end of each green


def saturation(
    surroundings: Surroundings, time_s: float, turns: Ints, flow: Floats, manner: Mapping[str, Floats]
) -> Floats:
    """Estimate the degree of saturation of all the turns that have traffic.

    Args:
        surroundings: The network and its signal plans.
        time_s: The second of the day whose plans run.
        turns: For each, its first road times the number of roads, plus its second. They are sorted.
        flow: The vehicles a second that want to take each.
        manner: The mean of each of `MANNER` among those vehicles.

    Returns:
        The degree of each turn. It is 1 where the turn's lanes are full.
    """
    network = surroundings.network
    layout = Layout.of(network)
    links, lanes = layout.links, layout.lanes
    key = lanes["road"][links["lane"]].astype(np.int64) * len(network) + links["to_road"]
    turn = np.searchsorted(turns, key).clip(0, len(turns) - 1)
    is_used = (turns[turn] == key) & ~lanes["is_bay"][links["lane"]]
    is_usual = (links["classes"] & class_bit(network.vclass)) != 0
    is_used &= is_usual | (np.bincount(turn, is_used & is_usual, len(turns)) == 0)[turn]
    used = np.flatnonzero(is_used)
    own, turn = links[used], turn[used]
    # A link that leads through a bay gives way there.
    giving_way = np.where(own["bay"] >= 0, lanes["first_link"][own["bay"]], used)
    link, foe = layout.conflicts()
    rules = [links["rule"][link] == each for each in (STOP, ALL_WAY_STOP, ZIPPER)]
    gap_s = np.select(rules, [_STOP_GAP_S, _ALL_WAY_GAP_S, _ZIPPER_GAP_S], _GAP_S)
    gap_s += _MERGING_S * (links["to_lane"][link] == links["to_lane"][foe]) * (links["rule"][link] != ZIPPER)
    gaps_s = csr_array((gap_s, (link, foe)), (len(links),) * 2)[giving_way][:, used]

    cycles = surroundings.plans.cycles(layout.signal_ids, own, time_s)
    is_signal = own["signal"] >= 0
    yields = cycles.is_green & ((cycles.lights != GREEN) | ((own["bay"] >= 0) & ~is_signal)[:, None])
    manner = {name: each[turn] for name, each in manner.items()}
    limit = np.min([own["speed"], lanes["speed"][own["lane"]], lanes["speed"][own["to_lane"]]], axis=0)
    free_s = following_s(manner, np.where(is_signal, np.minimum(limit, _FROM_A_QUEUE), limit))
    is_stop = np.isin(own["rule"], (STOP, ALL_WAY_STOP)) & ~is_signal
    yielding_s = np.where(is_stop, stopping_s(manner), following_s(manner, np.minimum(limit, _LOOKING)))
    seconds = _phases_s(cycles, own["signal"], flow[turn] / np.bincount(turn)[turn] * free_s)
    cycle_s = seconds.sum(axis=1)
    green = seconds * cycles.is_green / cycle_s[:, None]
    last = _AFTER_THE_GREEN / cycle_s * (is_signal & yields.any(axis=1) & (green.sum(axis=1) < 1))

    degree = np.ones(len(used))
    share = np.ones(len(used))
    for _ in range(_ROUNDS):
        share = share / degree.clip(1e-6)
        share /= np.bincount(turn, share)[turn]
        demand = flow[turn] * share
        # No more vehicles cross than their own lanes let through.
        crossing = gaps_s @ ((demand / degree.clip(1) / green.sum(axis=1).clip(1e-6))[:, None] * cycles.is_green)
        rates = np.where(yields, np.exp(-crossing) / yielding_s[:, None], 1 / free_s[:, None])
        capacity = np.sum(green * rates, axis=1) + last
        degree = np.bincount(own["lane"], demand / capacity.clip(1e-4))[own["lane"]]
    return np.bincount(turn, share * degree, len(turns)).astype(float)


def _phases_s(cycles: Cycles, signal: Ints, busy: Floats) -> Floats:
    """Give the seconds of each phase of some `cycles`, as it would run if each link had all the green that it can get.

    Its own actuated phases then run to their end. The others take what the links of their `signal` need, which are
    `busy` for some share of the time.
    """
    needed = np.zeros((signal.max(initial=0) + 2, cycles.lights.shape[1]))
    np.maximum.at(needed, signal, busy[:, None] * cycles.is_green)
    needed_s = needed[signal] * cycles.most_s.sum(axis=1, keepdims=True)
    return np.where(cycles.is_green, cycles.most_s, np.minimum(np.maximum(needed_s, cycles.least_s), cycles.most_s))
