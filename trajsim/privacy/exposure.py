"""The worst-exposed person. One copied person among hundreds moves no average, so each is judged alone.

A person's own traits are those that no other real person has: a pair of places, a route, or a pair of ends with the
second of departure. Their exposure says how unlikely it is that chance put those traits in the synthetic data, as the
number of zeros after the point of that probability.
"""

import math
from typing import Any

import numpy as np
from scipy.special import gammainc

from trajsim._support import Array, Bools, Floats, Ints
from trajsim.privacy.attacks import Records, hashed, owners_of, place_pairs, sequence_hashes

_FALSE_ALARMS = 0.003  # for each trait, over all the training people
_ABOVE_THE_CONTROLS = 1.5  # times the exposure of the worst of them
_MOST_EXPOSURE = 300.0


def worst_exposed(synthetic: Records, real: Records, person: Ints, member: Bools) -> dict[str, dict[str, Any]]:
    """Find the worst-exposed person among the training data's and among the control's.

    Args:
        synthetic: The records that an attacker holds.
        real: The training records and the held-out ones.
        person: Each real record's person, numbered from 0.
        member: Whether each real record is of the training data.

    Returns:
        For each kind of trait, the two exposures, the `threshold` for the first, and whether it `leaks`.
    """
    in_training = np.bincount(person, ~member) == 0
    is_control = np.bincount(person, member) == 0
    places = [place_pairs(records) for records in (real, synthetic)]
    seconds = [records.time_ms // 1000 for records in (real, synthetic)]
    by_ends = _chance_of_pairs(real.od, person, real.places)
    traits = {
        "home_and_work": (
            [hashed(*np.sort(each, axis=1).T) for each in places],
            2 * _chance_of_pairs(places[0], person, real.areas),
        ),
        "ends": ([hashed(*records.od.T) for records in (real, synthetic)], by_ends),
        "route": ([sequence_hashes(records) for records in (real, synthetic)], by_ends),
        "ends_and_time": (
            [hashed(*records.od.T, second) for records, second in zip((real, synthetic), seconds, strict=True)],
            by_ends * _chance_of_values(seconds[0], person, 86_400),
        ),
    }
    results = {}
    for name, (keys, chance) in traits.items():
        exposure = _exposures(keys[0], keys[1], chance, person, is_control)
        training, control = (float(exposure[side].max(initial=0)) for side in (in_training, is_control))
        threshold = max(math.log10(max(in_training.sum(), 1) / _FALSE_ALARMS), _ABOVE_THE_CONTROLS * control)
        figures = {"training": training, "control": control, "threshold": threshold}
        results[name] = {key: round(value, 1) for key, value in figures.items()} | {"leaks": training > threshold}
    return results


def _chance_of_values(values: Ints, person: Ints, possible: int) -> Floats:
    """For each record, give the chance that a stranger has its one of the `values`, by what other people have."""
    value = np.unique(values, return_inverse=True)[1]
    people = owners_of(value, person)
    unseen = (np.sum(people == 1) + 1) / (people.sum() + 1)  # Good and Turing
    return np.asarray((people[value] - 1) / people.sum() + max(unseen, 0.1) / max(possible, len(people)))


def _chance_of_pairs(od: Ints, person: Ints, possible: int) -> Floats:
    """For each record, give the chance that a stranger has both its ends, if those are chosen apart."""
    return _chance_of_values(od[:, 0], person, possible) * _chance_of_values(od[:, 1], person, possible)


def _exposures(real: Array, synthetic: Array, chance: Floats, person: Ints, is_control: Bools) -> Floats:
    """Give each person's exposure by one trait: many of their own values are matched, or one is matched often."""
    people = len(is_control)
    values, first, which = np.unique(real, return_index=True, return_inverse=True)
    is_own = owners_of(which, person) == 1
    values, owner, chance = (each[is_own] for each in (values, person[first], chance[first]))
    made, counts = np.unique(synthetic, return_counts=True)
    at = np.minimum(np.searchsorted(made, values), len(made) - 1)
    matches = counts[at] * (made[at] == values)
    expected = -np.expm1(-chance * len(made))
    # The controls show how much likelier a match is than that. With few matches among them, this stays cautious.
    of_controls = is_control[owner]
    factor = (np.count_nonzero(matches[of_controls]) + 1) / (expected[of_controls].sum() + 1)
    matched, mean, own = (np.bincount(owner, each, people) for each in (matches > 0, factor * expected, None))
    as_often = len(counts) - np.searchsorted(np.sort(counts), matches)  # so many synthetic values occur that often
    by_one = np.where(matches > 0, np.log(factor * chance * np.maximum(as_often, 1) * own[owner]), 0)
    by_many = np.where(matched > 0, gammainc(matched, mean), 1)  # the chance of so many or more, by Poisson
    log_chance = np.log(np.maximum(by_many, 10**-_MOST_EXPOSURE))
    np.minimum.at(log_chance, owner, by_one)
    return np.asarray(np.minimum(np.abs(log_chance) / math.log(10), _MOST_EXPOSURE))
