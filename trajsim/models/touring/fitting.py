"""Learn how real vehicles chain their legs. What fewer than three of them share is blurred, as in their trips."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from trajsim._support import Bools, Floats, Ints, clock, norms, row_of, row_sums
from trajsim.data import Trips, in_turn
from trajsim.models.blur.evidence import FEWEST_PEOPLE
from trajsim.models.blur.people import people_of
from trajsim.models.blur.places import blurred_ends
from trajsim.models.demand.gates import Gates
from trajsim.models.demand.od import ODDemand
from trajsim.models.demand.tours import LEGS, LONGEST, START, Tours
from trajsim.models.options import FitOptions
from trajsim.models.route_choice import RouteChoice
from trajsim.models.touring.gates import SAME_PLACE_M, are_usual, gates_of, means_of_shares
from trajsim.models.touring.places import Chains
from trajsim.models.touring.shifts import working_days

_JOINED = 0.7  # of the legs must set out where their vehicle's last one ended; a cab's fares alone do not
_FEWEST_DAYS = 8  # in a group
_MOST_HALVINGS = 7
_LEAST_SPREAD_S = 600.0  # of the starts of a blurred group
_STRATA = 24
_ROUNDS = 6
_TRIAL_LEGS = 10_000


def with_tours(demand: ODDemand, legs: Trips, route_choice: RouteChoice, options: FitOptions) -> ODDemand:
    """Give a `demand` the tours of its real `legs`, by a `route_choice` and `options`, if they join up."""
    legs = legs[np.array(legs.extras["person_id"].is_valid())]
    vehicle = np.array(pc.dictionary_encode(legs.extras["person_id"]).indices, np.int64)
    day, depart_ms = working_days(vehicle, clock.to_local(legs.depart_ms, legs.timezone))
    order, offsets = in_turn(vehicle << 20 | day, depart_ms)
    legs, depart_s = legs[order], depart_ms[order] / 1000
    first, last = offsets[:-1], offsets[1:] - 1
    stops = np.delete(np.arange(len(legs)), last)
    xy = legs.network.centre_xy
    person = people_of(legs, options.keep_habits)
    if len(stops) < _FEWEST_DAYS:
        return demand
    by_day = np.stack([legs.last_edge[stops], legs.first_edge[stops + 1]])
    stays = norms(np.subtract(*xy[by_day])) < SAME_PLACE_M
    if np.mean(stays | are_usual(by_day, None if person is None else person[stops])) < _JOINED:
        return demand
    gates = gates_of(legs, offsets, route_choice, person)
    by_night = np.stack([legs.last_edge[last], legs.first_edge[first]])
    returns = (last > first) & ((norms(np.subtract(*xy[by_night])) < SAME_PLACE_M / 2) | gates.join(by_night))
    groups = _groups_of(legs, depart_s, offsets, returns, gates, None if person is None else person[first])

    zones = len(demand.pairs)
    starts = blurred_ends(legs[first], None if person is None else person[first], options.seed)
    bases = starts.spread[0] + np.bincount(starts.roads[0][~starts.is_moved[0]], minlength=len(xy))
    destination = demand.zone[blurred_ends(legs, person, options.seed).roads[1]]
    wanted = np.bincount(np.delete(destination, last[returns]), minlength=zones)
    tours = Tours(
        **groups,
        bases=bases / bases.sum(),
        onward=(wanted + 0.5) / (np.bincount(destination, minlength=zones) + 0.5),
        leg_m=np.array([max(round(norms(xy[legs.first_edge] - xy[legs.last_edge]).mean(), -1), 10)]),
        gates=gates,
    )
    return replace(demand, tours=_balanced(demand, tours, route_choice, legs, wanted / wanted.sum(), options.seed))


def _groups_of(
    legs: Trips, depart_s: Floats, offsets: Ints, returns: Bools, gates: Gates, person: Ints | None
) -> dict[str, Any]:
    """Group the days of some `legs`, which `offsets` divides, and give what `Tours` holds of each group.

    Each leg has its `depart_s`. Each day `returns` or not, and has its `person` if it is to be blurred.
    An absence beyond the `gates` is no stop.
    """
    day = row_of(offsets)
    km = legs.distance_m / 1000
    count = np.diff(offsets)
    has_a_stop = np.diff(day, append=-1) == 0
    parked_s = np.where(has_a_stop, (np.diff(depart_s, append=0) - legs.duration_s).clip(0), -1)
    is_away = has_a_stop & np.isin(legs.last_edge, gates.exits)
    leg_s = legs.duration_s + is_away * parked_s
    away_s = row_sums(is_away * parked_s, offsets)
    parked_s[is_away] = -1
    has_a_stop &= ~is_away
    longest = np.lexsort((parked_s, day))[offsets[1:] - 1]
    before_it = (longest - offsets[:-1] + 0.5) / (count - 1).clip(1)
    start_s, end_s = depart_s[offsets[:-1]], depart_s[offsets[1:] - 1]
    traits = np.column_stack([start_s, count, parked_s[longest].clip(0), before_it, end_s])
    breaks_s = traits[:, LONGEST] + away_s
    has_a_stop[longest] = False
    is_off = legs.period[offsets[:-1]] // 24
    # On these scales the traits weigh about alike.
    plain = np.column_stack(
        [
            traits[:, START] / 3600,
            np.sqrt(count),
            np.sqrt(traits[:, LONGEST] / 600),
            2 * before_it * (count > 9),
            4 * np.log(row_sums(km, offsets) / count),
        ]
    )
    kinds = [np.flatnonzero(is_off == kind) for kind in (0, 1)]
    kinds = kinds if all(_is_enough(each, person) for each in kinds) else [np.arange(len(count))]
    rows = []
    surprises = []  # how each day's end and breaks differ from what its group, its start and its legs let one expect
    for days in (group for kind in kinds for group in _halved(kind, plain, person, _MOST_HALVINGS)):
        given = np.column_stack([np.ones(len(days)), start_s[days], count[days]])
        times_s = np.column_stack([end_s, breaks_s])[days]
        surprises.append(times_s - given @ np.linalg.lstsq(given, times_s)[0])
        own = np.isin(day, days)
        others = parked_s[own & has_a_stop] if (own & has_a_stop).any() else traits[days, LONGEST].mean(keepdims=True)
        covariance = np.cov(traits[days].T, bias=True)
        covariance[START, START] = max(covariance[START, START], (person is not None) * _LEAST_SPREAD_S**2)
        variances, directions = np.linalg.eigh(covariance)
        rows.append({
            "is_off": np.rint(is_off[days].mean()).astype(np.int64),
            "weight": float(len(days)),
            "mean": traits[days].mean(axis=0),
            "spread": directions * np.sqrt(variances.clip(0)),
            "returns": returns[days].sum() / max(np.sum(traits[days, LEGS] > 1), 1),
            "deterrence": np.log(km.mean() / km[own].mean()) * km.mean() ** 2 / max(km.var(), 0.2 * km.mean() ** 2),
            "leg_s": leg_s[own].mean() - is_away[own].mean() * others.mean(),  # an absence replaces a stop
            "dwell_s": means_of_shares(others, _STRATA),
        })  # fmt: skip
    groups = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return groups | {"keeps_time": _keeps_time(*np.concatenate(surprises).T)}


def _keeps_time(late_s: Floats, longer_breaks_s: Floats) -> Floats:
    """Give the share of a delay that days make up, from how `late_s` each ends and its `longer_breaks_s`.

    It is 0 if a day's end varies as its breaks and its other times do together, and 1 if they cancel out.
    """
    apart = longer_breaks_s.var() + (late_s - longer_breaks_s).var()
    return np.array([max(1 - (late_s.var() + 1) / (apart + 1), 0)]).round(2)


def _is_enough(days: Ints, person: Ints | None) -> bool:
    """Tell whether some `days` may be a group. If each has its `person`, several must share it, and none have most."""
    if len(days) < _FEWEST_DAYS or person is None:
        return len(days) >= _FEWEST_DAYS
    own = np.unique(person[days], return_counts=True)[1]
    return len(own) >= FEWEST_PEOPLE and 2 * own.max() <= len(days)


def _halved(days: Ints, traits: Floats, person: Ints | None, times: int) -> Iterator[Ints]:
    """Halve some `days` up to so many `times` by the widest of their `traits`, while each `person` stays hidden."""
    trait = traits[days, traits[days].std(axis=0).argmax()]
    halves = days[trait <= trait.mean()], days[trait > trait.mean()]
    if not all(_is_enough(half, person) for half in halves):
        halves = tuple(np.array_split(days[np.argsort(trait, kind="stable")], 2))  # type: ignore[assignment]
    if times and all(_is_enough(half, person) for half in halves):
        for half in halves:
            yield from _halved(half, traits, person, times - 1)
    else:
        yield days


def _balanced(
    demand: ODDemand, tours: Tours, route_choice: RouteChoice, legs: Trips, wanted: Floats, seed: int
) -> Tours:
    """Weigh some `tours` of a `demand` until they stop in each zone as is `wanted`, by a `seed`.

    Under the `route_choice`, their legs then lead as far as its separate ones do in the hours of the real `legs`.
    """
    rng = np.random.default_rng([seed, 8])
    periods = rng.choice(legs.period, 2 * _TRIAL_LEGS)
    xy = route_choice.network.centre_xy
    usual_m = norms(np.subtract(*xy[demand.draw(route_choice, periods, rng)])).mean()
    is_off = int(2 * tours.weight @ tours.is_off > tours.weight.sum())
    for done in range(_ROUNDS):
        gain = min(1, 2 / (done + 1))  # later rounds are averaged, so that the chance of no one trial stays
        timetable = tours.timetable(int(_TRIAL_LEGS / tours.legs_of_a_day(is_off)) + 1, is_off, rng)
        ends = Chains(demand, tours, route_choice).ends(timetable, rng)
        onward = np.delete(demand.zone[ends[1]], timetable.offsets[1:][timetable.returns] - 1)
        doubt = 20 / min(len(onward), len(legs))
        made = np.bincount(onward, minlength=len(wanted)) / len(onward)
        apart = norms(np.subtract(*xy[ends])) / usual_m
        step = np.log(apart.mean()) / max(apart.var(), 0.2)
        tours = replace(
            tours,
            onward=tours.onward * ((wanted + doubt) / (made + doubt)) ** (0.7 * gain),
            deterrence=(tours.deterrence + gain * step).clip(-2, 4),
        )
    return tours
