"""Whether a vehicle at a stop line may go: by its light, and by the traffic to which it gives way.

A driver who gives way needs a gap since the last vehicle that had the right of way, where a real one needs it before
the next. The gaps are the same ones, so capacities and waits are too, and nobody has to look ahead.
"""

from typing import Any

import numpy as np

from trajsim._support import inline_kernel
from trajsim.loading.queues.lanes import ALL_WAY_STOP, FREE, GIVE_WAY, STOP
from trajsim.loading.queues.signals import GREEN, GREEN_GIVING_WAY, RED, STOP_AND_GO, YELLOW, light_at
from trajsim.loading.queues.state import NONE, Traffic

HALT = -1  # beside the rules of links
_IMPATIENT_AFTER_S = 180.0  # SUMO's default
_FORCING_AFTER_S = 30.0


@inline_kernel
def rule_now(traffic: Traffic, vehicle: Any, link: Any, speed: float, now_s: float) -> int:
    """Give the rule under which a `vehicle` may take its `link` at some `speed` at `now_s`, or else `HALT`."""
    if link.signal == NONE:
        return int(link.rule)
    light = light_at(traffic.signals, link, now_s)
    if traffic.lanes[vehicle.lane].is_bay:  # it is past the light, and clears the junction once the others have red
        return FREE if light in (GREEN, RED) else GIVE_WAY
    shown_s = now_s - traffic.signals.state[link.signal].begin_s
    if light == RED or (light == YELLOW and shown_s >= traffic.habits.yellow * speed / (2 * vehicle.decel)):
        return HALT
    if light == STOP_AND_GO:
        return STOP
    return GIVE_WAY if light == GREEN_GIVING_WAY and link.bay == NONE else FREE


@inline_kernel
def top_speed_at(traffic: Traffic, link: Any, rule: int) -> float:
    """Give the speed at which a driver may pass the stop line of a `link` under some `rule`."""
    if rule in (STOP, ALL_WAY_STOP):
        return 0.0
    looks = rule == GIVE_WAY and not traffic.lanes[link.lane].is_bay
    return float(traffic.habits.looking_speed * np.sqrt(link.sight_m)) if looks else np.inf


@inline_kernel
def gap_from_s(traffic: Traffic, vehicle: Any, link: Any, crossing_s: float, now_s: float) -> float:
    """Give the time from which a `vehicle` has a gap for the `crossing_s` of its `link`, as far as `now_s` shows."""
    habits = traffic.habits
    clear_s = -np.inf
    for number in traffic.foes[link.first_foe : link.stop_foe]:
        foe = traffic.links[number]
        if foe.bay != NONE:
            foe = traffic.links[traffic.lanes[foe.bay].first_link]
        braking_s = max(foe.passed_speed - habits.merged_speed, 0) / vehicle.decel * (foe.to_lane == link.to_lane)
        clear_s = max(clear_s, foe.clear_s + habits.merging * braking_s)
    if link.rule == ALL_WAY_STOP:
        return clear_s
    waited_s = now_s - vehicle.line_s
    patience = 1 - habits.impatience * min(waited_s / _IMPATIENT_AFTER_S, 1.0)
    gap_s: float = clear_s + patience * (crossing_s + habits.margin_s) * (
        1 if link.signal == NONE else habits.at_signals
    )
    if gap_s > now_s and waited_s < habits.hesitation_s:
        link.clear_s = now_s
    return gap_s


@inline_kernel
def note_passing(traffic: Traffic, vehicle: Any, rule: int, speed: float, crossing_s: float, now_s: float) -> None:
    """Let the others see that a `vehicle` takes its link at `now_s`: under a `rule`, at a `speed`, for `crossing_s`."""
    link = traffic.links[vehicle.link]
    link.passed_speed = speed
    link.clear_s = now_s + traffic.habits.all_way * crossing_s * (rule == ALL_WAY_STOP)
    waited_s = now_s - vehicle.line_s
    if rule in (GIVE_WAY, STOP) and waited_s > _FORCING_AFTER_S:
        blocked_s = now_s + traffic.habits.forcing * crossing_s * min(waited_s / _IMPATIENT_AFTER_S, 1.0)
        for foe in traffic.foes[link.first_foe : link.stop_foe]:
            traffic.links[foe].blocked_s = blocked_s
