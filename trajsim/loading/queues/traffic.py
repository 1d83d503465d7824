"""The queue model's kernel: each vehicle's way from stop line to stop line.

It rests on Newell's rule. A vehicle that is held up repeats the motion of the one ahead, one reaction time later and
one vehicle's room further back. That gives the headways of a queue that pulls away, and the length of one that stands.
So only the first vehicle of each lane is ever looked at, and only when it could leave.
"""

from typing import Any

import numpy as np

from trajsim._support import as_int64, inline_kernel
from trajsim.loading.queues.agenda import schedule, take_first
from trajsim.loading.queues.lanes import ALL_WAY_STOP, FREE, STOP, ZIPPER
from trajsim.loading.queues.motion import braking_s, cruising, run, slowed
from trajsim.loading.queues.right_of_way import HALT, gap_from_s, note_passing, rule_now, top_speed_at
from trajsim.loading.queues.room import (
    chosen_lane,
    leads_to_a_best_lane,
    look_ahead,
    make_room,
    room_from_s,
    stop_waiting,
    wait_for_room,
)
from trajsim.loading.queues.signals import hold_green, next_change_s
from trajsim.loading.queues.state import NONE, Traffic

_MOMENT_S = 0.01  # it decides who goes first, of two that could go at once
_DETECTOR_S = 2.0  # an actuated signal sees a vehicle so long before the stop line


@inline_kernel
def drive_all(traffic: Traffic, stuck_after_s: float, end_s: float) -> None:
    """Drive the `traffic` until `end_s`. A vehicle that is stuck for `stuck_after_s` is teleported."""
    agenda = traffic.agenda
    departed = as_int64(0)
    while departed < len(traffic.vehicles) or agenda.size[0]:
        now_s = agenda.due_s[1] if agenda.size[0] else np.inf
        if departed < len(traffic.vehicles) and traffic.vehicles[departed].depart_s <= now_s:
            _depart(traffic, departed)
            departed += 1
            continue
        if now_s > end_s:
            break
        number = take_first(agenda)
        vehicle = traffic.vehicles[number]
        stop_waiting(traffic, number)
        gives_up_s = vehicle.line_s + stuck_after_s
        if np.isnan(vehicle.entered_s):
            until_s = _try_to_enter(traffic, number, now_s)
        elif now_s < gives_up_s:
            until_s = min(_try_to_leave(traffic, number, now_s), gives_up_s)
        else:
            _teleport(traffic, number, now_s)
            continue
        if now_s < until_s < np.inf:
            schedule(agenda, number, until_s)


@inline_kernel
def _join(traffic: Traffic, line: Any, number: int) -> bool:
    """Put the vehicle with this `number` at the back of a `line`, and tell whether it is the first."""
    if line.vehicles:
        traffic.vehicles[line.last].behind = number
    else:
        line.first = number
    line.last = number
    line.vehicles += 1
    return bool(line.vehicles == 1)


@inline_kernel
def _depart(traffic: Traffic, number: int) -> None:
    """Line the vehicle with this `number` up outside the lane that suits it best."""
    vehicle = traffic.vehicles[number]
    look_ahead(traffic, vehicle)
    vehicle.lane = chosen_lane(traffic, vehicle.at, float(vehicle.room_m))
    if _join(traffic, traffic.outside[vehicle.lane], number):
        schedule(traffic.agenda, number, vehicle.depart_s)


@inline_kernel
def _try_to_enter(traffic: Traffic, number: int, now_s: float) -> float:
    """Put the vehicle with this `number` onto the network at `now_s`, or give the time until which it must wait."""
    vehicle = traffic.vehicles[number]
    lane = traffic.lanes[vehicle.lane]
    until_s: float = max(room_from_s(traffic, lane, 0.0, now_s), lane.entry_s + _MOMENT_S)
    if until_s > now_s:
        wait_for_room(traffic, number, vehicle.lane)
        return until_s
    outside = traffic.outside[vehicle.lane]
    outside.first = vehicle.behind
    outside.vehicles -= 1
    if outside.vehicles:
        schedule(traffic.agenda, outside.first, now_s)
    vehicle.entered_s = now_s
    speed = cruising(vehicle, lane.speed)
    lane.entry_s = now_s + max(vehicle.reaction_s + vehicle.room_m / speed, vehicle.entering_s)
    _enter(traffic, number, as_int64(vehicle.lane), now_s - min(vehicle.length_m, lane.length_m) / speed, speed)
    return now_s


@inline_kernel
def _enter(traffic: Traffic, number: int, onto: int, time_s: float, speed: float) -> None:
    """Let the vehicle with this `number` begin the lane `onto` at `time_s` and at some `speed`, and choose its link."""
    vehicle = traffic.vehicles[number]
    lane = traffic.lanes[onto]
    lane.room_m -= vehicle.room_m
    lane.taken_m += vehicle.room_m
    vehicle.lane = onto
    vehicle.link = NONE
    for each in range(lane.first_link, lane.stop_link if vehicle.at + 1 < vehicle.stop else 0):
        link = traffic.links[each]
        if link.to_road == traffic.routes[vehicle.at + 1] and (
            vehicle.link == NONE
            or (link.classes & vehicle.class_bit and leads_to_a_best_lane(traffic, link, vehicle.at + 1))
        ):
            vehicle.link = each
    seconds, speed = run(lane.length_m, speed, cruising(vehicle, lane.speed), vehicle.accel)
    if not lane.is_bay and traffic.choices[vehicle.at].dwell_s:  # its stops are taken to lie before any queue
        seconds += traffic.choices[vehicle.at].dwell_s + speed / (2 * vehicle.decel) + speed / (2 * vehicle.accel)
    vehicle.line_speed = speed
    if vehicle.link != NONE:
        link = traffic.links[vehicle.link]
        rule = link.rule if link.signal == NONE else FREE
        vehicle.line_speed = min(speed, cruising(vehicle, link.speed), top_speed_at(traffic, link, rule))
    vehicle.line_s = time_s + seconds + braking_s(speed, vehicle.line_speed, vehicle.decel)
    if _join(traffic, lane, number):
        _lead(traffic, number)


@inline_kernel
def _lead(traffic: Traffic, number: int) -> None:
    """Let the vehicle with this `number`, which is now the first of its lane, follow the last one to the stop line."""
    vehicle = traffic.vehicles[number]
    lane = traffic.lanes[vehicle.lane]
    follows_s = lane.exit_s
    speed = lane.exit_speed
    if lane.start_s > -np.inf:  # from where it stood in the queue, a slow vehicle falls behind the one ahead
        seconds, reached = run(lane.back_m, 0.0, cruising(vehicle, lane.speed), vehicle.accel)
        follows_s = max(follows_s, lane.start_s + seconds)
        speed = min(speed, reached)
    if follows_s > vehicle.line_s:
        unhindered = slowed(vehicle.line_speed, follows_s - vehicle.line_s, vehicle.decel)
        vehicle.line_speed = min(vehicle.line_speed, max(speed, unhindered))
        vehicle.line_s = follows_s
    if vehicle.link != NONE and traffic.links[vehicle.link].rule in (STOP, ALL_WAY_STOP):
        vehicle.line_s += vehicle.stop_s
    schedule(traffic.agenda, number, vehicle.line_s)


@inline_kernel
def _try_to_leave(traffic: Traffic, number: int, now_s: float) -> float:
    """Let the vehicle with this `number` pass its stop line at `now_s`, or give the time until which it must wait."""
    vehicle = traffic.vehicles[number]
    lane = traffic.lanes[vehicle.lane]
    if lane.last_bay != NONE and traffic.lanes[lane.last_bay].taken_m > traffic.lanes[lane.last_bay].length_m:
        wait_for_room(traffic, number, lane.last_bay)  # the queue in that bay reaches back over the line
        return np.inf
    speed = slowed(vehicle.line_speed, now_s - vehicle.line_s, vehicle.decel)
    if vehicle.link == NONE:
        traffic.exit_s[vehicle.at] = now_s
        _leave(traffic, vehicle, now_s, speed, cruising(vehicle, lane.speed))
        return now_s

    link = traffic.links[vehicle.link]
    entrance = traffic.lanes[link.to_lane]
    rule = rule_now(traffic, vehicle, link, speed, now_s)
    if rule == HALT:  # at the next green, those with fewer foes go first
        return next_change_s(traffic.signals, link) + _MOMENT_S * int(link.stop_foe - link.first_foe)
    top = cruising(vehicle, min(link.speed, entrance.speed))
    speed = min(speed, top_speed_at(traffic, link, rule))
    if rule == ZIPPER and entrance.entry_s == now_s:
        speed = min(vehicle.line_speed, entrance.entry_speed, traffic.habits.zipper_speed * np.sqrt(top))
    crossing_s = run(link.length_m + traffic.habits.body * vehicle.room_m, speed, top, vehicle.accel)[0]
    until_s: float = link.blocked_s
    if rule == ZIPPER:
        until_s = entrance.entry_s
    elif rule != FREE:
        until_s = max(until_s, gap_from_s(traffic, vehicle, link, crossing_s, now_s))
    if until_s > now_s:
        return until_s if link.signal == NONE else min(until_s, next_change_s(traffic.signals, link))
    onto = chosen_lane(traffic, vehicle.at + 1, 0.0) if link.bay == NONE else link.bay
    # One who gives way wants room beyond the junction, or at least as much as a short lane can have.
    junction_m = link.length_m if rule == FREE else min(link.length_m, max(3 * vehicle.room_m - entrance.length_m, 0))
    until_s = room_from_s(traffic, traffic.lanes[onto], junction_m, now_s)
    if until_s > now_s:
        wait_for_room(traffic, number, onto)
        return until_s + _MOMENT_S * (rule != FREE)  # the room goes to one who has the right of way

    note_passing(traffic, vehicle, rule, speed, crossing_s, now_s)
    _leave(traffic, vehicle, now_s, speed, top)
    lane.last_bay = link.bay
    if link.signal != NONE and not lane.is_bay:
        next_s = traffic.vehicles[lane.first].line_s if lane.vehicles else np.inf
        is_followed = next_s <= lane.exit_s + vehicle.reaction_s
        hold_green(traffic.signals, link, next_s - _DETECTOR_S if is_followed else now_s)
    if link.bay == NONE:
        entrance.entry_s = lane.exit_s
        entrance.entry_speed = lane.exit_speed
        traffic.exit_s[vehicle.at] = now_s
        vehicle.at += 1
    vehicle.has_changed = link.bay == NONE and not leads_to_a_best_lane(traffic, link, vehicle.at)
    seconds, speed = run(link.length_m, speed, top, vehicle.accel)
    _enter(traffic, number, as_int64(onto), now_s + seconds, speed)
    return now_s


@inline_kernel
def _leave(traffic: Traffic, vehicle: Any, now_s: float, speed: float, top: float) -> None:
    """Take a `vehicle` off its lane at `now_s`, at a `speed` that may rise to a `top`. The next one follows it."""
    lane = traffic.lanes[vehicle.lane]
    if speed == 0:
        lane.start_s = now_s
        lane.back_m = 0
    elif vehicle.line_s > lane.exit_s + vehicle.reaction_s:  # it did not follow, so the queue is over
        lane.start_s = -np.inf
    lane.start_s += vehicle.reaction_s
    lane.back_m += vehicle.room_m
    seconds, lane.exit_speed = run(vehicle.room_m, speed, top, vehicle.accel)
    lane.exit_s = now_s + vehicle.reaction_s + seconds + traffic.habits.changing_s * vehicle.has_changed
    make_room(traffic, vehicle, now_s)
    lane.first = vehicle.behind
    lane.vehicles -= 1
    if lane.vehicles:
        _lead(traffic, lane.first)
    else:
        lane.taken_m = 0  # without what rounding has left


@inline_kernel
def _teleport(traffic: Traffic, number: int, now_s: float) -> None:
    """Move the vehicle with this `number` on to the next road of its route that has room at `now_s`, as SUMO does."""
    vehicle = traffic.vehicles[number]
    vehicle.teleports += 1
    vehicle.stuck_s = now_s
    vehicle.stuck_on = traffic.routes[vehicle.at]
    _leave(traffic, vehicle, now_s, 0.0, float(vehicle.top_speed))
    traffic.exit_s[vehicle.at] = now_s
    while vehicle.at + 1 < vehicle.stop:
        vehicle.at += 1
        onto = chosen_lane(traffic, vehicle.at, 0.0)
        if room_from_s(traffic, traffic.lanes[onto], 0.0, now_s) <= now_s:
            _enter(traffic, number, as_int64(onto), now_s, 0.0)
            return
        traffic.exit_s[vehicle.at] = now_s
