"""Which vehicle is due next: a binary heap in which a vehicle's time can be changed."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, inline_kernel


class Agenda(NamedTuple):
    """The heap begins at place 1, and ends at `size`."""

    due_s: Floats  # by place
    vehicle: Ints  # by place
    place: Ints  # by vehicle; 0 for one that is not due
    size: Ints  # one number

    @classmethod
    def for_vehicles(cls, count: int) -> "Agenda":
        """Make an empty agenda for a `count` of vehicles."""
        return cls(np.zeros(count + 1), np.zeros(count + 1, np.int32), np.zeros(count, np.int32), np.zeros(1, np.int64))


@inline_kernel
def schedule(agenda: Agenda, vehicle: int, due_s: float) -> None:
    """Put a `vehicle` on the `agenda` at `due_s`, or bring it forward to then."""
    place = agenda.place[vehicle]
    if place == 0:
        agenda.size[0] += 1
        place = agenda.size[0]
    elif agenda.due_s[place] <= due_s:
        return
    while place > 1 and agenda.due_s[place // 2] > due_s:
        _put(agenda, place, agenda.vehicle[place // 2], agenda.due_s[place // 2])
        place //= 2
    _put(agenda, place, vehicle, due_s)


@inline_kernel
def take_first(agenda: Agenda) -> int:
    """Take the vehicle that is due first off the `agenda`."""
    first: int = agenda.vehicle[1]
    size = agenda.size[0] - 1
    agenda.size[0] = size
    due_s = agenda.due_s[size + 1]
    place = 1
    while 2 * place <= size:
        child = 2 * place + (2 * place < size and agenda.due_s[2 * place + 1] < agenda.due_s[2 * place])
        if agenda.due_s[child] >= due_s:
            break
        _put(agenda, place, agenda.vehicle[child], agenda.due_s[child])
        place = child
    _put(agenda, place, agenda.vehicle[size + 1], due_s)
    agenda.place[first] = 0
    return first


@inline_kernel
def _put(agenda: Agenda, place: int, vehicle: int, due_s: float) -> None:
    agenda.due_s[place] = due_s
    agenda.vehicle[place] = vehicle
    agenda.place[vehicle] = place
