"""Growth: by one factor, or by factors for the origins and destinations of each zone.

A pair of zones loses trips only if one of the two shrinks. The rest of each zone's target is met by new trips, which
Furness's method spreads over the pairs that have trips already.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import PERIODS, Floats, Margin, TrajsimError, fitted_to
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.demand.pair_weights import PairWeights
from trajsim.models.demand.weighted import WeightedDemand
from trajsim.models.segments import Baseline, Segment
from trajsim.network import Zones
from trajsim.planning.forecasting.sample import Sample

NO_ZONE = "in no zone"
_ROUNDS = 300
_MET = 0.02  # of a zone's trips
NewKey = Callable[[str], str]  # it makes a key that no other segment has


def grown(segments: Sequence[Segment], factor: float, new_key: NewKey) -> list[Segment]:
    """Give some `segments`, and after them any that `new_key` names, with `factor` times as many trips."""
    if factor >= 1:
        more = [_copy(each.scaled(factor - 1), new_key(_key_of(each))) for each in segments if factor > 1]
        return [*segments, *more]
    kept = PairWeights(np.zeros((2, len(segments[0].network)), np.int32), np.full((1, 1), factor))
    return [each.derived(kept=(*each.kept, kept), share_kept=each.share_kept * factor) for each in segments]


def grown_by_zone(
    segments: Sequence[Segment], samples: Sequence[Sample], zones: Zones, factors: Floats, new_key: NewKey
) -> tuple[list[Segment], dict[str, Any]]:
    """Let the trips of each zone grow by its own factors.

    Args:
        segments: Those of the model.
        samples: The trips of each.
        zones: The zones.
        factors: Those of their origins and of their destinations, as two rows. NaN leaves a zone free.
        new_key: It names the new segments.

    Returns:
        The segments with the new ones after them, and the figures.
    """
    names = [*zones.names, NO_ZONE]
    zone = np.tile(np.where(zones.holding < 0, len(zones.names), zones.holding), (2, 1))
    factors = np.column_stack([factors, [np.nan, np.nan]])
    trips = np.zeros((len(names),) * 2)
    for sample in samples:
        np.add.at(trips, tuple(zone[0, sample.ends]), sample.weight * sample.chance)
    kept, added = _balanced(trips, factors, names)
    old, new = [], []
    for segment, sample in zip(segments, samples, strict=True):
        declining, growing = (PairWeights(zone, each.astype(np.float32)) for each in (kept, added))
        share = _share(sample, declining)
        is_whole = share > 1 - 1e-6
        old.append(
            segment
            if is_whole
            else segment.derived(kept=(*segment.kept, declining), share_kept=segment.share_kept * share)
        )
        if (sample.chance * growing.of(sample.ends)).any():
            new.append(_increment(segment, sample, growing, new_key(_key_of(segment))))
    before, after = _ends_of(trips), _ends_of(trips * (kept + added))
    reached = after / before.clip(1e-9)
    rows = [
        {"zone": name, "origins_a_day": round(before[0, at]), "destinations_a_day": round(before[1, at])}
        | {
            f"{side}_{how}": None
            if np.isnan(table[end, at]) or not before[end, at]
            else round(float(table[end, at]), 3)
            for end, side in enumerate(("origins", "destinations"))
            for how, table in (("asked", factors), ("reached", reached))
        }
        for at, name in enumerate(names)
        if before[:, at].any() or np.isfinite(factors[:, at]).any()
    ]
    within = [float(np.trace(each) / max(each.sum(), 1e-9)) for each in (trips, trips * added)]
    figures = {
        "zones": rows,
        "without_a_factor": [names[at] for at in np.flatnonzero(np.isnan(factors[0]) & before.any(axis=0))],
        "without_a_trip_to_grow": [names[at] for at in np.flatnonzero(((factors > 1) & (before == 0)).any(axis=0))],
        "balanced": bool((np.abs(reached - factors) > _MET)[before > 0].any()),
        "share_within_a_zone": {"of_the_base": round(within[0], 3), "of_the_new_trips": round(within[1], 3)},
    }
    return [*old, *new], figures


def _ends_of(trips: Floats) -> Floats:
    return np.stack([trips.sum(axis=1), trips.sum(axis=0)])


def _balanced(trips: Floats, factors: Floats, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Give the share of a matrix of `trips` that stays, and the share that is added, by the `factors` of its zones.

    A zone without factors takes whatever the others send it. If the origins and the destinations then grow by
    different totals, both are brought to their mean. `names` are those of the zones.
    """
    origins, destinations = np.nan_to_num(factors, nan=1)
    before = _ends_of(trips)
    targets = np.where(np.isnan(factors), [trips @ destinations, origins @ trips], factors * before)
    kept = np.minimum(np.minimum.outer(origins, destinations), 1)
    wanted = (targets - _ends_of(trips * kept)).clip(0)
    totals = wanted.sum(axis=1, keepdims=True)
    if totals.sum() < 1e-9 * trips.sum():
        return kept, 0 * kept
    balanced = wanted * np.minimum(totals.mean() / totals.clip(1e-9), 1)
    balanced += (totals.mean() - totals).clip(0) * before / trips.sum()
    seed = trips * (np.add.outer(origins, destinations) / 2 - kept + 1e-6)
    groups = np.arange(len(trips))[:, None], np.arange(len(trips))
    # Where the zones without a factor can't keep their share of the new trips, they take any number.
    for aims, is_free in ((balanced, np.zeros(factors.shape, np.bool_)), (wanted, np.isnan(factors))):
        margins = [
            Margin(group, aim, floor=free * trips.sum() * 1e9)
            for group, aim, free in zip(groups, aims, is_free, strict=True)
        ]
        added = fitted_to(seed, _ROUNDS * margins)
        missed = (np.abs(_ends_of(added) - aims) * ~is_free - _MET * before).max(axis=0)
        if missed.max() <= 0:
            return kept, added / trips.clip(1e-30)
    raise TrajsimError(
        f"The factor of the zone {names[missed.argmax()]} can't be met, as the zones that it shares trips with "
        "have no room for them; leave the zones that may take their other ends out of `growth`."
    )


def _share(sample: Sample, weights: PairWeights) -> float:
    made = sample.weight * sample.chance
    return float(made @ weights.of(sample.ends) / made.sum()) if made.any() else 1.0


def _increment(segment: Segment, sample: Sample, added: PairWeights, key: str) -> Segment:
    """Make the segment with this `key` of the trips that are `added` to a `segment`, which has this `sample`."""
    weight = added.of(sample.ends)
    of_period = np.bincount(sample.period, weight, PERIODS) / np.bincount(sample.period, minlength=PERIODS).clip(1)
    departures = segment.departures
    rate = departures.rate * np.repeat(of_period, 2 * SLOTS // PERIODS).reshape(2, SLOTS)[departures.is_off]
    share_kept = float(np.average(sample.chance, weights=weight * sample.weight))
    return _copy(segment.derived(departures=replace(departures, rate=rate), share_kept=share_kept), key, added)


def _copy(segment: Segment, key: str, weights: PairWeights | None = None) -> Segment:
    """Give a new `segment` its own `key`, and its demand any `weights`, on every network that it has been on."""
    baseline = segment.baseline
    if baseline:
        earlier = weights and weights.before(segment.before_any_scheme()[1][-1])
        baseline = Baseline(_copy(baseline.segment, key, earlier), baseline.road_map)
    demand = WeightedDemand(segment.demand, weights) if weights else segment.demand
    return segment.derived(key=key, place=None, is_new=True, demand=demand, baseline=baseline)


def _key_of(segment: Segment) -> str:
    return "-".join(filter(None, ["growth", segment.key]))
