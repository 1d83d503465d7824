"""Which lane a vehicle takes, and whether there is room on it.

The room that a vehicle leaves at the stop line travels back through the queue, by one reaction time for each vehicle.
Only then can the lane take another. That is how a queue grows backward, and blocks the junction behind it.
"""

from typing import Any

import numpy as np

from trajsim._support import inline_kernel
from trajsim.loading.queues.agenda import schedule
from trajsim.loading.queues.state import NONE, Traffic

_STANDING_S = 1.0  # a lane whose first vehicle is so long overdue is taken to stand


@inline_kernel
def look_ahead(traffic: Traffic, vehicle: Any) -> None:
    """Back from the end of the route of a `vehicle`, note the lanes that lead on, and the best of those."""
    habits = traffic.habits
    ahead_m = np.inf  # to the stop line that decides which lanes of the next road are best
    for at in range(vehicle.stop - 1, vehicle.at - 1, -1):
        is_last = at + 1 == vehicle.stop
        first = traffic.first_lane[traffic.routes[at]]
        leading_on = 0
        best = 0
        for number in range(first, traffic.first_lane[traffic.routes[at] + 1]):
            lane = traffic.lanes[number]
            if is_last and lane.classes & vehicle.class_bit:
                leading_on |= 1 << (number - first)
            for link in traffic.links[lane.first_link : 0 if is_last else lane.stop_link]:
                if link.to_road == traffic.routes[at + 1] and link.classes & vehicle.class_bit:
                    leading_on |= 1 << (number - first)
                    best |= leads_to_a_best_lane(traffic, link, at + 1) << (number - first)
        choice = traffic.choices[at]
        choice.leading_on = choice.best = max(leading_on, 1)
        if ahead_m < habits.foresight_m and 0 < best < leading_on:
            choice.best = best
            choice.worth_m = habits.foresight_queue_m * (habits.foresight_m / (ahead_m + 1) - 1)
        else:
            ahead_m = 0.0
        ahead_m += traffic.lanes[first].length_m


@inline_kernel
def leads_to_a_best_lane(traffic: Traffic, link: Any, at: int) -> int:
    """Give 1 if a `link` leads onto a lane that is among the best `at` some place of a route, and else 0."""
    bit: int = traffic.choices[at].best >> (link.to_lane - traffic.first_lane[link.to_road]) & 1
    return bit


@inline_kernel
def chosen_lane(traffic: Traffic, at: int, outside_m: float) -> int:
    """Give the lane with the shortest queue `at` some place of a route. Each who waits outside counts `outside_m`."""
    choice = traffic.choices[at]
    first: int = traffic.first_lane[traffic.routes[at]]
    chosen = first
    least_m = np.inf
    for number in range(first, traffic.first_lane[traffic.routes[at] + 1]):
        if choice.leading_on >> (number - first) & 1:
            queue_m = traffic.lanes[number].taken_m + choice.worth_m * (1 - (choice.best >> (number - first) & 1))
            if outside_m:
                queue_m += outside_m * traffic.outside[number].vehicles
            if queue_m < least_m:
                chosen = number
                least_m = queue_m
    return chosen


@inline_kernel
def room_from_s(traffic: Traffic, lane: Any, junction_m: float, now_s: float) -> float:
    """Give the time from which a `lane` has room. It is infinite until a vehicle has left.

    While the lane moves, vehicles also follow one another over the `junction_m` before it. Else they keep that clear.
    """
    if lane.room_m <= 0 and lane.vehicles and traffic.vehicles[lane.first].line_s < now_s - _STANDING_S:
        junction_m = 0.0
    while lane.room_m + junction_m <= 0:
        if lane.gaps_used == lane.gaps_made:
            return np.inf
        time_s: float = traffic.gaps[lane.first_gap + lane.gaps_used % lane.most_gaps].time_s
        if time_s > now_s:
            return time_s
        _use_a_gap(traffic, lane)
    return now_s


@inline_kernel
def _use_a_gap(traffic: Traffic, lane: Any) -> None:
    lane.room_m += traffic.gaps[lane.first_gap + lane.gaps_used % lane.most_gaps].metres
    lane.gaps_used += 1


@inline_kernel
def make_room(traffic: Traffic, vehicle: Any, now_s: float) -> None:
    """Send the room of a `vehicle` that leaves its lane at `now_s` to the entrance, and wake those who wait there."""
    lane = traffic.lanes[vehicle.lane]
    lane.taken_m -= vehicle.room_m
    if lane.gaps_made - lane.gaps_used == lane.most_gaps:
        _use_a_gap(traffic, lane)
    gap = traffic.gaps[lane.first_gap + lane.gaps_made % lane.most_gaps]
    gap.time_s = now_s + vehicle.reaction_s * lane.length_m / vehicle.room_m
    gap.metres = vehicle.room_m
    lane.gaps_made += 1
    waiter = traffic.lanes[_keeper_of_waiters(traffic, vehicle.lane)].waiter
    while waiter != NONE:
        schedule(traffic.agenda, waiter, now_s)
        waiter = traffic.vehicles[waiter].next_waiter


@inline_kernel
def _keeper_of_waiters(traffic: Traffic, lane: int) -> int:
    keeper: int = lane if traffic.lanes[lane].is_bay else traffic.first_lane[traffic.lanes[lane].road]
    return keeper


@inline_kernel
def wait_for_room(traffic: Traffic, number: int, lane: int) -> None:
    """Have the vehicle with this `number` woken when one leaves a `lane`, or any other lane of its road."""
    vehicle = traffic.vehicles[number]
    vehicle.waits_at = _keeper_of_waiters(traffic, lane)
    vehicle.next_waiter = traffic.lanes[vehicle.waits_at].waiter
    traffic.lanes[vehicle.waits_at].waiter = number


@inline_kernel
def stop_waiting(traffic: Traffic, number: int) -> None:
    """Take the vehicle with this `number` off any list of those who wait for room."""
    vehicle = traffic.vehicles[number]
    if vehicle.waits_at == NONE:
        return
    lane = traffic.lanes[vehicle.waits_at]
    vehicle.waits_at = NONE
    if lane.waiter == number:
        lane.waiter = vehicle.next_waiter
        return
    before = traffic.vehicles[lane.waiter]
    while before.next_waiter != number:
        before = traffic.vehicles[before.next_waiter]
    before.next_waiter = vehicle.next_waiter
