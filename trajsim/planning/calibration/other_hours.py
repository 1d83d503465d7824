"""The departures of the hours, and of the kind of day, that have no counts."""

from typing import Any

import numpy as np

from trajsim._support import Bools, Floats
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.demand.departures import Departures
from trajsim.planning.calibration.slices import PROFILE, SLOTS_AN_HOUR, Slices, spans

_DAY_OFF = 0.8  # of a working day's trips
_PRIOR_TRIPS = 3.0  # of a fleet in an hour; with few more, the usual profiles stand
_FULL = 0.6  # of a road's capacity; an hour without counts fills it no further, unless a counted hour does


def within_capacity(slices: Slices, flows: Floats, capacity: Floats) -> tuple[Floats, Bools]:
    """Lower the mix of some `slices` where the profile would overload roads, and give it and those slots.

    `flows` has each road's vehicles in each slice, and `capacity` the most that it can carry in an hour.
    """
    allowed = np.maximum(_FULL * capacity, 1.05 * (flows * slices.peak).max(axis=1))
    factor = np.ones(len(slices.mix))
    for slot in np.flatnonzero((slices.own < 0) & slices.mix.any(axis=1)):
        factor[slot] = min(1, (allowed / (flows @ slices.mix[slot] * SLOTS_AN_HOUR).clip(1e-9)).min())
    return slices.mix * factor[:, None], factor < 0.99


def with_both_days(mix: Floats, fleet: Departures | None = None, fleet_share: float = 0.0) -> Floats:
    """Fill in the kind of day for which a `mix` has no trips, from the other kind.

    In each hour the two differ as the usual profiles do. For its `fleet_share` of the traffic they differ as the days
    of a `fleet` do, if it was logged on both kinds.
    """
    days = mix.reshape(2, SLOTS, -1)
    if days.any(axis=(1, 2)).all():
        return mix
    known = int(days[1].any())
    usual = PROFILE.reshape(2, 24, -1).sum(axis=2) * [[1], [_DAY_OFF]]
    ratio = usual[1 - known] / usual[known]
    if fleet is not None:
        is_off = np.isin(np.arange(7), fleet.weekend)
        weekdays = [np.flatnonzero(fleet.weekday_seen & (is_off == kind)) for kind in (known, 1 - known)]
        if all(map(len, weekdays)):
            seen, other = (
                fleet.rate[fleet.weekday_type[each]].mean(axis=0).reshape(24, -1).sum(1) for each in weekdays
            )
            ratio += fleet_share * ((other + _PRIOR_TRIPS * ratio) / (seen + _PRIOR_TRIPS) - ratio)
    filled = days[known] * np.repeat(ratio, SLOTS_AN_HOUR)[:, None]
    return np.concatenate([filled, days[1]] if known else [days[0], filled])


def hours_of(is_counted: Bools, is_fitted: Bools, is_held: Bools) -> dict[str, Any]:
    """Say which slots `is_counted`, which others `is_fitted` to a matrix, and which `is_held` below the profile."""
    kinds = {
        "counted": is_counted,
        "from_the_matrix": is_fitted & ~is_counted,
        "from_the_daily_profile": ~is_fitted,
        "held_below_the_profile_by_capacity": is_held,
    }
    return {
        name: {kind: spans(np.split(slots, 2)[day]) for kind, slots in kinds.items()}
        for day, name in enumerate(("working_day", "day_off"))
        if np.split(is_fitted, 2)[day].any()
    }
