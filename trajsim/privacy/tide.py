"""Fit a demand's ends in each part of the day to the noisy tables, with the solver of calibration."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack, kron

from trajsim._support import Floats
from trajsim.models.demand.od import ODDemand
from trajsim.planning.calibration.solver import Observations, Terms, solve
from trajsim.privacy.tables import BY_PART, OF_ROADS, PART_OF_PERIOD, PARTS, Estimate, Measurements, among
from trajsim.routing import Paths

_STEPS = 40
_DEVIATIONS = (1.0, 0.7, 0.7, 0.8)  # of the terms: the level, an origin's zone, a destination's, a pair of districts
_ALL_DAY, _ON_ANY_DAY = 0.1, 0.5  # the shares of a term's variance that all parts have in common, and the same hours
# How much more than by chance a sum of the drawn trips strays from the real one, as a factor on its variance.
_MISFIT = {"roads": 12.0, "ends": 2.0}
_KNEE = 4.0


class Tide(NamedTuple):
    """What changes in the course of a day."""

    demand: ODDemand
    hours: Floats  # the share of the trips that depart in each period


def tide_of(measured: Measurements, demand: ODDemand, drawn: Paths, flows: Estimate) -> Tide:
    """Give a `demand` that is the same all day the factors of its zones and districts in each part of the day.

    They weigh some trips `drawn` from it until those meet the `measured` tables, and the whole day's `flows`.
    """
    zones, districts = len(demand.pairs), demand.district.max() + 1
    origin, destination = demand.zone[drawn.origins], demand.zone[drawn.destinations]
    labels = (0 * origin, origin, destination, demand.district[origin] * districts + demand.district[destination])
    sizes = (1, zones, zones, districts**2)
    blocks = [eye_array(size, format="csr", dtype=np.float32)[label] for size, label in zip(sizes, labels, strict=True)]
    same_hours = np.tile(np.eye(PARTS // 2), (2, 2))
    correlation = _ALL_DAY + _ON_ANY_DAY * same_hours + (1 - _ALL_DAY - _ON_ANY_DAY) * np.eye(PARTS)
    deviation = np.repeat(_DEVIATIONS, sizes)
    terms = Terms(csr_array(hstack(blocks)), deviation, np.full(len(deviation), _KNEE), correlation, _DEVIATIONS[0])

    names = [name for name in ("origins", "destinations", *BY_PART) if name in measured.tables]
    estimates = {"flows": flows} | {name: measured.estimate(name) for name in names}
    kinds, floors = zip(*(_seen(measured, drawn, *each) for each in estimates.items()), strict=True)
    scale = drawn.rows / measured.total("hours")
    totals = drawn.rows * measured.parts
    ones = np.ones(PARTS)
    levels = Observations(blocks[0], eye_array(PARTS, format="csr"), totals, totals, ones, _KNEE * ones)
    floor = np.concatenate([*floors, (scale * measured.deviations["hours"]) ** 2 * np.bincount(PART_OF_PERIOD)])
    prior = np.tile(measured.parts.astype(np.float32), (drawn.rows, 1))
    weights, values, *_ = solve(prior, terms, Observations.together([*kinds, levels]), _STEPS, floor=floor)
    factors = np.exp(values[1:, PART_OF_PERIOD].T).astype(np.float32)
    *of_ends, of_pairs = np.split(factors, [zones, 2 * zones], axis=1)
    hours = measured.hours * (weights.sum(axis=0) / measured.parts)[PART_OF_PERIOD]
    demand = replace(demand, zone_factor=np.stack(of_ends), district_factor=of_pairs.reshape(-1, districts, districts))
    return Tide(demand, hours / hours.sum())


def _seen(measured: Measurements, drawn: Paths, name: str, estimate: Estimate) -> tuple[Observations, Floats]:
    """Give the `estimate` of the `measured` table called `name` as sums of the `drawn` trips, and their floors."""
    trip, place, amount, places = measured.visits(name, drawn)
    misfit = np.full(estimate.cells.shape, _MISFIT["roads" if name in OF_ROADS else "ends"])
    if name in BY_PART:
        rows, place = among(measured.centres[name].places, place)
        trip, amount, places = trip[rows], amount[rows], len(estimate.cells)
        misfit *= np.sqrt(measured.parts)
    passes = csr_array((amount.astype(np.float32), (trip, place)), (drawn.rows, places))
    reading = csr_array(kron(eye_array(places), eye_array(PARTS) if name in BY_PART else np.ones((1, PARTS))))
    scale = drawn.rows / measured.volume
    floor = (scale * estimate.deviation) ** 2 / misfit.ravel()
    sums = np.maximum(scale * estimate.cells.ravel(), -floor)
    return Observations(passes, reading, sums, sums, np.sqrt(misfit.ravel()), np.full(len(sums), _KNEE)), floor
