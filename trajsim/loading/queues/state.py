"""What the queue model's kernel reads and changes, and the habits of its drivers."""

from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Array, Floats, Ints
from trajsim.loading.queues.agenda import Agenda
from trajsim.loading.queues.lanes import LANE, LINK
from trajsim.loading.queues.signals import Signals

NONE = -1  # in place of a vehicle, a lane or a link


class Habits(NamedTuple):
    """How SUMO's drivers behave, beyond what their types say. They are fitted to `benchmarks/capacities.py`."""

    # In each step a driver dawdles at random. These say what that does, for each m/s of it or for a `sigma` of 1.
    dawdling_reaction: float = 2.55  # times the seconds in which the driver brakes that much
    dawdling_accel: float = 0.38  # the share of the acceleration that is lost
    dawdling_stop_s: float = 1.75
    stop_s: float = 1.26  # at a stop line, with the time to move up to it
    entering_reactions: float = 1.5  # vehicles enter the network so many times `tau` apart, and so many steps
    entering_steps: float = 0.72
    looking_speed: float = 2.7  # where one may have to give way, times the root of the metres from which one sees
    zipper_speed: float = 4.4  # where lanes take turns, times the root of the speed limit
    yellow: float = 1.2  # times the braking distance; a driver who is nearer goes on
    # A gap must last until the junction and so many times the vehicle's room are crossed, and a margin longer.
    body: float = 1.4
    margin_s: float = 0.3
    at_signals: float = 0.87  # of that gap is enough, as the last of a green comes free of charge
    merging: float = 1.6  # one who joins a lane also leaves its traffic so many times the seconds to brake
    merged_speed: float = 2.3  # to this speed
    all_way: float = 0.76  # at an all-way stop, the next starts when so much of a crossing is over
    hesitation_s: float = 28.0  # for so long, one who waits for a gap also holds up those who give way to it
    impatience: float = 0.3  # the share by which the gap has shrunk after a long wait
    forcing: float = 4.3  # one who has waited that long holds up the other road for so many times the crossing
    changing_s: float = 0.5  # a vehicle that has had to change lanes leaves so much more headway behind it
    foresight_m: float = 300.0  # drivers look so far for the lanes that need no further change
    foresight_queue_m: float = 200.0  # half way there, they queue so much further back for such a lane


def _with(static: np.dtype[Any], *changing: tuple[str, str]) -> np.dtype[Any]:
    return np.dtype([*((name, static[name]) for name in static.names or ()), *changing], align=True)


# A line of vehicles is linked from its `first` to its `last` through each one's `behind`.
_LINE = ("first", "i4"), ("last", "i4"), ("vehicles", "i4")
OUTSIDE = np.dtype(list(_LINE))
RUNNING_LANE = _with(
    LANE,
    *_LINE,
    ("taken_m", "f4"),  # by its vehicles
    ("room_m", "f4"),  # at its entrance
    ("first_gap", "i4"),  # its part of `Traffic.gaps` is a ring: the room that is on its way back to the entrance
    ("most_gaps", "i4"),
    ("gaps_made", "i4"),
    ("gaps_used", "i4"),
    ("waiter", "i4"),  # who waits for room on its road or in this bay, linked through `next_waiter`
    ("last_bay", "i4"),  # the one that its last vehicle went into
    ("exit_speed", "f4"),  # how fast the next vehicle may pass its stop line, and when
    ("exit_s", "f8"),
    ("entry_s", "f8"),  # the same at its entrance
    ("entry_speed", "f4"),
    ("back_m", "f4"),  # where the next vehicle of a queue stood, and when it could start
    ("start_s", "f8"),
)
RUNNING_LINK = _with(
    LINK,
    ("passed_speed", "f4"),  # of its last vehicle
    ("clear_s", "f8"),  # from when those who give way to it count their gap
    ("blocked_s", "f8"),  # until when one who should have given way is in its way
)
GAP = np.dtype([("time_s", "f8"), ("metres", "f4")])
# For one road of a route: the bits of the lanes that lead on, and of those that need no change soon.
# Then the metres of queue that those are worth, and the time that the vehicle stands at stops there.
CHOICE = np.dtype([("leading_on", "u2"), ("best", "u2"), ("worth_m", "f4"), ("dwell_s", "f4")])
MOST_LANES = 16
VEHICLE = np.dtype(
    [
        ("at", "i8"),  # its place in the routes
        ("stop", "i8"),
        ("class_bit", "i8"),
        ("depart_s", "f8"),
        ("entered_s", "f8"),  # NaN while it waits outside
        ("line_s", "f8"),  # when it would pass the stop line, if nothing there held it up
        ("line_speed", "f4"),
        ("lane", "i4"),
        ("link", "i4"),
        ("behind", "i4"),
        ("waits_at", "i4"),  # the lane whose `waiter` it is among
        ("next_waiter", "i4"),
        ("length_m", "f4"),
        ("room_m", "f4"),  # its length and its gap in a queue
        ("reaction_s", "f4"),
        ("accel", "f4"),
        ("decel", "f4"),
        ("top_speed", "f4"),
        ("speed_factor", "f4"),
        ("dawdling", "f4"),  # m/s
        ("stop_s", "f4"),  # at a stop line
        ("entering_s", "f4"),  # the least headway after it, where it enters the network
        ("has_changed", "?"),  # lanes, on this road
        ("teleports", "i4"),
        ("stuck_s", "f4"),  # when it was last teleported, and from which road
        ("stuck_on", "i4"),
    ],
    align=True,
)


class Traffic(NamedTuple):
    """A network with its vehicles, at one moment."""

    habits: Habits
    lanes: Array
    links: Array
    foes: Ints
    signals: Signals
    first_lane: Ints  # of each road
    outside: Array  # for each lane, those who wait to enter the network on it
    gaps: Array
    vehicles: Array  # in order of departure
    agenda: Agenda
    routes: Ints  # the roads of all, end to end
    choices: Array  # for each of those, the lanes that suit what follows
    exit_s: Floats  # for each of those, when it is left
