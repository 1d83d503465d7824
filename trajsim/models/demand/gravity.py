"""Smooth an origin-destination (OD) matrix towards a gravity model."""

import numpy as np

from trajsim._support import Array, Floats, Ints, Margin, fitted_to

_DISTANCE_CLASSES = 20
_BALANCING_ROUNDS = 10


def centres_of(district: Ints, centre_xy: Floats) -> Floats:
    """Give the middle of each district, from the `district` and the `centre_xy` of each zone."""
    sums = np.column_stack([np.bincount(district, axis) for axis in centre_xy.T])
    return np.asarray(sums / np.bincount(district).clip(1)[:, None])


def distance_classes(centres: Floats, pairs: Array) -> Ints:
    """Give each pair of zones a class by the distance between their `centres`.

    The classes hold about equally many of the trips in the OD matrix `pairs`.
    """
    distance = np.linalg.norm(centres[:, None] - centres, axis=2)
    levels = np.linspace(0, 1, int(np.clip(pairs.sum() // 100, 2, _DISTANCE_CLASSES)) + 1)[1:-1]
    bounds = np.quantile(distance, [*levels, 0.99], weights=pairs, method="inverted_cdf")
    return np.asarray(np.searchsorted(np.unique([0, *bounds]), distance))


def smoothed_pairs(pairs: Array, centres: Floats, district: Ints) -> Floats:
    """Estimate the trips to expect between each pair of zones.

    A gravity model gives each pair a prior mean. The counts are trusted beyond it only as far as they stray from it
    more than chance explains (a gamma-Poisson model), so a pair seen once is not simply drawn again.

    Args:
        pairs: The OD matrix that was seen, as (zones, zones).
        centres: Each zone's position.
        district: Each zone's district.

    Returns:
        The smoothed OD matrix.
    """
    from scipy.special import gammaln

    zones = np.arange(len(pairs))
    between_districts = district[:, None] * len(zones) + district
    groups = [(distance_classes(centres, pairs), 0.0), (between_districts, 2.0), (zones[:, None], 0.0), (zones, 0.0)]
    margins = [Margin.of(pairs, *each) for each in groups]
    mean = fitted_to(np.ones(pairs.shape), margins[2:] + 3 * margins)  # to origins and destinations first

    def likelihood(shape: float) -> float:
        terms = gammaln(pairs + shape) - gammaln(shape) + shape * np.log(shape) - (pairs + shape) * np.log(mean + shape)
        return float(terms.sum())

    shape = max(np.geomspace(0.01, 1000, 21), key=likelihood)
    return np.asarray(mean * (pairs + shape) / (mean + shape))


def balanced(pairs: Floats, od_zones: Ints) -> Floats:
    """Scale the rows and columns of the OD matrix `pairs` to the trips with these `od_zones`, which are (2, trips)."""
    leaving, arriving = (np.bincount(each, minlength=len(pairs)) for each in od_zones)
    zones = np.arange(len(pairs))
    margins = [Margin(zones[:, None], 1.0 * leaving), Margin(zones, 1.0 * arriving)]
    return fitted_to(pairs + 1e-3 * np.outer(leaving, arriving) / leaving.sum(), _BALANCING_ROUNDS * margins)
