"""How much of a day's distance its slots lose, and the slot that is short enough for some days."""

import numpy as np

from trajsim._support import Floats, TrajsimError

_SLOT_MINUTES = (15, 10, 5, 3, 2, 1)
_MOST_SLOTS = 288
_STREETS = 1.3  # times the straight line; a route from slot to slot brings back so much of the way
_MOST_LOST = 0.075  # a city's cabs lose as much again within the minutes


def fitting_slots(hours: str, length_ms: int, slot_minutes: float | None) -> list[int]:
    """Give the slots in milliseconds that some `hours` of `length_ms` can be cut into, the longest first.

    With `slot_minutes`, only that one is tried.
    """
    tried = (round(each * 60_000) for each in ([slot_minutes] if slot_minutes else _SLOT_MINUTES))
    fitting = [each for each in tried if length_ms % each == 0 and 2 <= length_ms // each <= _MOST_SLOTS]
    if not fitting:
        slots = f"{slot_minutes or _SLOT_MINUTES[0]:g} minutes"
        raise TrajsimError(
            f"{hours} is not 2 to {_MOST_SLOTS} whole slots of {slots}; change `hours` or `slot_minutes`."
        )
    return fitting


def share_within_slots(xy: Floats, slot_ms: int) -> float:
    """Give the share of the distance that is errands within one slot of `slot_ms`, which no trip brings back.

    `xy` has some days' position in each minute, as (days, minutes, 2).
    """
    running_m = np.cumsum(np.linalg.norm(np.diff(xy, axis=1, prepend=xy[:, :1]), axis=2), axis=1)
    last = np.append(0, np.arange(slot_ms, xy.shape[1] * 60_000 + 1, slot_ms) // 60_000 - 1)
    lost_m = np.diff(running_m[:, last]) - _STREETS * np.linalg.norm(np.diff(xy[:, last], axis=1), axis=2)
    return float(lost_m.clip(0).sum() / max(running_m[:, -1].sum(), 1))


def slot_for(xy: Floats, slots_ms: list[int]) -> int:
    """Give the first of `slots_ms` that loses little of some days, whose position in each minute is `xy`."""
    for slot_ms in slots_ms:
        if (lost := share_within_slots(xy, slot_ms)) <= _MOST_LOST:
            return slot_ms
    raise TrajsimError(
        f"Even {slot_ms // 60_000}-minute slots lose {lost:.0%} of the distance or more, as the GPS turns back within "
        "them; use a trip model, or fewer `hours`, which allow shorter slots, or accept the loss with `slot_minutes`."
    )
