"""Each kind of evidence as observations for the solver: counts, a road's peers, and limits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from trajsim._support import Floats, Ints, row_of
from trajsim.data import Counts
from trajsim.planning.calibration.pool import STRETCH_M, Pool
from trajsim.planning.calibration.slices import Slices
from trajsim.planning.calibration.solver import KNEE, Observations

_LAGS = 12
_COUNTING_ERROR = 0.02  # of a count, however many days it averages
_LEAST_DEVIATION = 0.5
_SAMPLED_ROADS = 3000
_FIRMNESS = 5.0  # the routes can meet few of these observations at once, so each must pull harder than its error says
_LEAST_ERROR = 0.15  # of a road's flow by its peers
_WELL_FILLED = 0.4
_CAPACITY_ERROR = 0.1
_LIMIT_KNEE = 0.8  # a limit pulls far less than a count can, so it moves traffic that nobody counted


class Passes(NamedTuple):
    """Where some routes pass counted sites, as `Counts.passes` gives it."""

    routes: int  # how many there are
    route: Ints
    site: Ints
    lag_s: Floats


def of_counts(found: Passes, counts: Counts, passing: Callable[[Ints, Floats], Floats]) -> Observations:
    """Observe some `counts`, by the passes that were `found` and by the shares that `Slices.passing` gives.

    A count is as uncertain as its own days show, or else as chance makes it.
    """
    routes, route, site, lag_s = found
    # The time from a departure to a site falls into one of a few bins, each of which stands for its mean.
    lag = np.digitize(lag_s, np.linspace(0, np.quantile(lag_s, 0.99) if len(lag_s) else 1, _LAGS)[1:])
    lags_s = np.bincount(lag, lag_s, _LAGS) / np.bincount(lag, minlength=_LAGS).clip(1)
    ones = np.ones(len(route), np.float32)
    passes = csr_array((ones, (route, site * _LAGS + lag)), (routes, _LAGS * len(counts.sites)))
    times = np.column_stack([counts.begin_s, counts.end_s, counts.is_off])
    intervals, interval = np.unique(times, axis=0, return_inverse=True)
    shares = csr_array(passing(intervals, lags_s).reshape(len(intervals), -1).round(6))[interval.ravel()]
    columns = shares.indices + shares.shape[1] * counts.site[row_of(shares.indptr)]
    reading = csr_array((shares.data, columns, shares.indptr), (len(counts), len(counts.sites) * shares.shape[1]))
    of_a_day = np.where(np.isfinite(counts.spread), counts.spread**2 / counts.count.clip(1), 1).clip(1)
    deviation = np.sqrt(of_a_day / counts.days + _COUNTING_ERROR**2 * counts.count).clip(_LEAST_DEVIATION)
    return Observations(passes, reading, counts.count, counts.count, deviation, np.full(len(counts), KNEE))


def of_peers(pool: Pool, vehicles: Floats, error: float, usual: float) -> Observations:
    """Draw each stretch of road in a `pool` towards the `vehicles` of its roads' peers in all slices, unless NaN.

    Counted roads, which carry a `usual` number, stray from that by the share `error`.
    """
    stretches = pool.stretches
    vehicles = stretches.of_roads.T @ vehicles
    is_known = np.isfinite(vehicles)
    vehicles = np.nan_to_num(vehicles)
    weight = _FIRMNESS * stretches.length_m / STRETCH_M
    deviation = max(error, _LEAST_ERROR) * np.sqrt((vehicles + usual / 10) / weight)
    reading = csr_array(kron(eye_array(len(vehicles)), np.ones((1, pool.prior.shape[1]))))
    knee = np.full(len(vehicles), KNEE)
    return Observations(stretches.of_routes, reading, vehicles, vehicles, np.where(is_known, deviation, np.inf), knee)


def of_capacities(pool: Pool, prior: Floats, slices: Slices, most: Floats) -> Observations:
    """Keep the roads of a `pool` under the `most` an hour that they can carry, in each of some `slices`.

    That is a guess, so it is held loosely. It concerns the roads that the `prior` fills well, and a sample of the rest.
    """
    flow = (pool.roads.T @ prior * slices.peak).max(axis=1)
    is_sampled = np.arange(len(most)) % (1 + len(most) // _SAMPLED_ROADS) == 0
    roads = np.flatnonzero(pool.network.allowed & ((flow > _WELL_FILLED * most) | is_sampled))
    count = len(slices.peak)
    in_slices = np.tile(np.diag(slices.peak), (len(roads), 1))
    limit = np.repeat(most[roads], count)
    limits = of_limits(pool.roads, np.repeat(roads, count), in_slices, 0 * limit, limit)
    return limits._replace(deviation=_CAPACITY_ERROR * np.sqrt(count * (limit + 25)), knee=np.full(len(limit), KNEE))


def of_limits(passes: csr_array, place: Ints, in_slices: Floats, least: Floats, most: Floats) -> Observations:
    """Hold the trips at some places within limits, far more loosely than a count does.

    Args:
        passes: Which routes pass each place, as (routes, places).
        place: That of each limit.
        in_slices: The share of each slice's trips that each limit is about, as (limits, slices).
        least: The fewest vehicles of each.
        most: The most.

    Returns:
        The observations.
    """
    places, place = np.unique(place, return_inverse=True)
    slices = in_slices.shape[1]
    row, column = np.nonzero(in_slices)
    shape = len(most), slices * len(places)
    reading = csr_array((in_slices[row, column], (row, slices * place[row] + column)), shape)
    ones = np.ones(len(most))
    return Observations(csr_array(passes[:, places]), reading, least, most, ones, _LIMIT_KNEE * ones)
