"""Quotas for whole days: how often real days have each trait, and a way to draw days that have them as often.

A day that is drawn step by step gathers small errors, and a sample of days has chance errors besides. So the days
whose traits are most in surplus are drawn again, and a new one is kept if the totals then lie nearer to the quotas.
Population synthesis knows this as combinatorial optimisation. Classes that are nearly met may still all err in one
direction, so the sums of the distances, moves, places and steps have quotas too.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, inline_kernel
from trajsim.data import Days, moves_of


class Trait(IntEnum):
    """The kinds of trait. Model files hold their numbers."""

    MISFIT = 0  # of which no day should have any
    VISITS = 1
    DISTANCE = 2
    SPEED = 3
    HOMECOMINGS = 4
    STEPS = 5
    MOVES = 6
    MOVE = 7  # by its length
    PLACE = 8
    PLACE_AT_A_TIME = 9
    STAY = 10  # one for each slot that is spent in a place
    MODALITY = 11
    TOTAL_METRES = 12  # the values of this and the later ones are added up, where those of the others are counted
    TOTAL_MOVES = 13
    TOTAL_VISITS = 14
    TOTAL_STEPS = 15


Traits = Mapping[Trait, Ints]  # each with one row of values for each day, where a negative value is none
_Rows = tuple[Ints, Floats]  # the position of each day's traits among the quotas, and their amounts

_WEIGHTS = np.array([1, 1, 1, 1, 1, 1, 2, 2, 0.3, 0.1, 0.1, 10, 40, 40, 40, 40])  # by kind; a day has many places
_PLACES = (Trait.PLACE, Trait.PLACE_AT_A_TIME, Trait.STAY)
_VALUE_BITS = 48
_OTHER = (1 << _VALUE_BITS) - 1  # the value that stands for all those of a kind that have no quota of their own
_CLASSES = 8  # of distance and speed, for each factor of e
_MOST_VALUES = 1024  # of one kind, within a modality
_FEWEST_TIMES = 3
_LEAST = 0.5


def outline_of(days: Days, modality: Ints | int = 0) -> dict[Trait, Ints]:
    """Give the traits of `days` that name no place. Those of distance and speed count within each `modality`."""
    within = np.broadcast_to(modality * _MOST_VALUES, len(days))
    moves = moves_of(days)
    trips = np.bincount(moves.day, minlength=len(days))
    steps = np.count_nonzero(days.step_m, axis=1)
    lengths = np.full(days.step_m.shape, -1)
    lengths[moves.day, moves.start] = within[moves.day] + moves.length_class(days)
    return {
        Trait.VISITS: within + days.visits,
        Trait.DISTANCE: within + (_CLASSES * np.log1p(days.distance_km)).astype(np.int64),
        Trait.SPEED: within + (_CLASSES * np.log1p(days.speed_kmh)).astype(np.int64),
        Trait.HOMECOMINGS: homecomings(days),
        Trait.STEPS: steps,
        Trait.MOVES: trips,
        Trait.MOVE: lengths,
        Trait.TOTAL_METRES: (1000 * days.distance_km).astype(np.int64),
        Trait.TOTAL_MOVES: trips,
        Trait.TOTAL_VISITS: days.visits,
        Trait.TOTAL_STEPS: steps,
    }


def homecomings(days: Days) -> Ints:
    """Give twice the number of times that each of `days` comes back to its first cell, plus 1 if it ends there."""
    at_home = days.cells == days.cells[:, :1]
    return np.asarray(2 * np.count_nonzero(at_home[:, 1:] & ~at_home[:, :-1], axis=1) + at_home[:, -1])


def keys_of(traits: Traits) -> Ints:
    """Pack the kind and the value of some `traits` into one number each, as (days, traits). No trait is -1."""
    columns = [
        np.where(values < 0, -1, (int(kind) << _VALUE_BITS) + (values if kind < Trait.TOTAL_METRES else _OTHER))
        for kind, values in traits.items()
    ]
    return np.column_stack(columns)


def _amounts(traits: Traits) -> Floats:
    """Give what each of some `traits` adds to its total, as (days, traits)."""
    columns = [np.ones_like(values) if kind < Trait.TOTAL_METRES else values for kind, values in traits.items()]
    return np.column_stack(columns).astype(np.float32)


class Quotas(NamedTuple):
    """How often a day of each group has each trait."""

    keys: Ints  # sorted
    per_day: Floats  # (groups, keys)

    @classmethod
    def of(cls, traits: Traits, group: Ints) -> "Quotas":
        """Count the `traits` of real days, each of some `group`.

        The rare values of a kind share one quota with those that never occur, as chance decides which are which.
        """
        own = keys_of(traits)
        keys, counts = np.unique(own[own >= 0], return_counts=True)
        others = keys_of({kind: np.array([_OTHER]) for kind in traits})[0]
        keys = np.union1d(keys[counts >= _FEWEST_TIMES], others)
        totals = np.zeros((group.max() + 1, len(keys) + 1), np.float32)
        np.add.at(totals, (group[:, None], _positions(keys, own)), _amounts(traits))
        return cls(keys, (totals[:, :-1] / np.bincount(group)[:, None]).astype(np.float32))

    def met_by(self, draw: Callable[[Ints], tuple[Ints, Traits]], group: Ints, shares: Iterable[float]) -> Ints:
        """Draw days whose totals lie near the quotas, in the sense of chi-squared.

        Args:
            draw: Given some rows, it draws a new day for each, and gives those with their traits.
            group: The group of each row.
            shares: The share of the days that is drawn again in each round.

        Returns:
            The day of each row.
        """
        wanted = np.bincount(group, minlength=len(self.per_day)) @ self.per_day
        # A day in a place that is expected less than once would always be in surplus, so such places are pooled.
        is_pooled = np.isin(self.keys >> _VALUE_BITS, _PLACES) & (wanted < _LEAST) & (self.keys & _OTHER != _OTHER)
        keys = self.keys[~is_pooled]
        wanted = np.bincount(_positions(keys, self.keys), wanted, len(keys) + 1).astype(float)
        kind = keys >> _VALUE_BITS
        unit = np.where(kind < Trait.TOTAL_METRES, 1, (wanted[:-1] + 1) / len(group))  # a total counts in mean days
        weight = np.append(_WEIGHTS[kind] / unit, 0) / (wanted + 1)
        days, traits = draw(np.arange(len(group)))
        held = _positions(keys, keys_of(traits))
        amounts = _amounts(traits)
        surplus = np.bincount(held.ravel(), amounts.ravel(), len(wanted)) - wanted
        for share in shares:
            excess = (weight[held] * amounts * (surplus[held] - amounts / 2)).sum(axis=1)
            rows = np.argsort(-excess)[: int(np.ceil(share * len(group)))]
            new_days, traits = draw(rows)
            offered = _positions(keys, keys_of(traits))
            new_amounts = _amounts(traits)
            is_better = np.zeros(len(rows), np.bool_)
            _swap((held[rows], amounts[rows]), (offered, new_amounts), surplus, weight, is_better)
            days[rows[is_better]] = new_days[is_better]
            held[rows[is_better]] = offered[is_better]
            amounts[rows[is_better]] = new_amounts[is_better]
        return days


def _positions(keys: Ints, own: Ints) -> Ints:
    """Find each of `own` among the `keys`, or else the other values of its kind, or else give the number of keys."""
    rows = np.flatnonzero(own >= 0)
    found = np.full(own.size, len(keys))
    for mask in (0, _OTHER):
        sought = own.ravel()[rows] | mask
        at = np.searchsorted(keys, sought).clip(max=len(keys) - 1)
        is_there = keys[at] == sought
        found[rows[is_there]] = at[is_there]
        rows = rows[~is_there]
    return found.reshape(own.shape)


@inline_kernel
def _swap(held: _Rows, offered: _Rows, surplus: Floats, weight: Floats, is_better: Bools) -> None:
    """Take each row of traits that is `offered` for the one `held`, if the weighted squares of `surplus` then fall."""
    for row in range(len(is_better)):
        is_better[row] = _count(held, row, -1, surplus, weight) + _count(offered, row, 1, surplus, weight) < 0
        if not is_better[row]:
            _count(offered, row, -1, surplus, weight)
            _count(held, row, 1, surplus, weight)


@inline_kernel
def _count(days: _Rows, row: int, sign: int, surplus: Floats, weight: Floats) -> float:
    """Add a `row` of `days` to the `surplus`, or take it off, and give the change in its weighted squares."""
    traits, amounts = days
    change = 0.0
    for column in range(traits.shape[1]):
        trait = traits[row, column]
        amount = sign * amounts[row, column]
        change += weight[trait] * amount * (2 * surplus[trait] + amount)
        surplus[trait] += amount
    return change
