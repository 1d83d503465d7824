"""Blur when trips depart."""

from dataclasses import replace

import numpy as np

from trajsim._support import Floats, Ints, clock
from trajsim.models.blur.evidence import FEWEST_PEOPLE, levels_of
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.departures import Departures

_FIRST_SLOT = 16  # cells count from 04:00, so that the largest hold the morning, the afternoon and the night
_WIDTHS = (1, 2, 4, 8, 16, 32, SLOTS)  # in slots
_ROUND_SLOTS = 8


def blurred_slots(cell: Ints, person: Ints, weight: Floats, types: int, rng: np.random.Generator) -> Floats:
    """Add up trips by type of day and slot. Those at times that too few people share go to the shared times nearby.

    Args:
        cell: Each trip's place in the flattened table.
        person: Each one's person.
        weight: What each counts for.
        types: The number of types of day.
        rng: The source of random numbers.

    Returns:
        The table, as (types, SLOTS). Each type keeps its total.
    """
    day_type, slot = np.divmod(cell, SLOTS)
    slot = (slot - _FIRST_SLOT) % SLOTS
    keys = [*(day_type * SLOTS + slot // width for width in _WIDTHS), 0 * slot]
    level = levels_of(keys, person, rng)
    table = np.zeros((types, SLOTS))
    for up, width in enumerate((*_WIDTHS, SLOTS)):
        shared = table if up < len(_WIDTHS) else np.tile(table.sum(axis=0), (types, 1))  # a type may lack the people
        added = np.zeros(table.shape)
        for key in np.unique(keys[up][level == up] if up < len(_WIDTHS) else day_type[level == up] * SLOTS):
            own_type, number = divmod(int(key), SLOTS)
            within = slice(number * width, (number + 1) * width)
            is_near = slot // width == number
            mass = weight[is_near & (day_type == own_type) & (level == up)].sum()
            first = slot[is_near].min() // _ROUND_SLOTS * _ROUND_SLOTS
            last = slot[is_near].max() // _ROUND_SLOTS * _ROUND_SLOTS + _ROUND_SLOTS
            evenly = np.isin(np.arange(SLOTS), range(first, last))[within]
            profile = shared[own_type, within] + max(mass - shared[own_type, within].sum(), 0) * evenly / evenly.sum()
            added[own_type, within] = mass * profile / max(profile.sum(), 1e-300)
        table += added
    return np.roll(table, _FIRST_SLOT, axis=1)


def blurred_departures(real: Departures, depart_ms: Ints, person: Ints, timezone: str, seed: int) -> Departures:
    """Blur the rates that were learned from some trips.

    Args:
        real: The rates.
        depart_ms: The departures of the trips that they count.
        person: Each one's person.
        timezone: The city's.
        seed: It starts the random numbers.

    Returns:
        Departures with the same trips on each type of day.
    """
    cell = real.cell_of(depart_ms, timezone)
    counts = np.bincount(cell, minlength=real.rate.size)
    weight = real.rate.ravel()[cell] / counts[cell]
    rate = blurred_slots(cell, person, weight, len(real.rate), np.random.default_rng([seed, 1]))
    # Slots that were never logged have a rate from the other days, and now get it from their blurred ones.
    borrowed = real.rate * (counts == 0).reshape(rate.shape)
    profile = rate.sum(axis=0) * np.where(borrowed > 0, 1, 1e-9)
    rate += borrowed.sum(axis=1, keepdims=True) * profile / profile.sum(axis=1, keepdims=True)
    rate[rate < 1e-6 * rate.max()] = 0

    time_ms = clock.to_local(depart_ms, timezone) % clock.DAY_MS
    first, last = np.flatnonzero(rate.any(axis=0))[[0, -1]] * SLOT_MS
    earliest, latest = (abs(_third(sign * time_ms, person)) for sign in (1, -1))
    start = earliest if first <= earliest < first + SLOT_MS else first
    stop = latest + 1 if max(last, start) <= latest < last + SLOT_MS else last + SLOT_MS
    return replace(real, rate=rate, span_ms=np.array([start, stop]))


def _third(values: Ints, person: Ints) -> int:
    """Give the least of some `values` that three people have reached."""
    order = np.argsort(values, kind="stable")
    firsts = np.sort(np.unique(person[order], return_index=True)[1])
    return int(values[order[firsts[:FEWEST_PEOPLE][-1]]])
