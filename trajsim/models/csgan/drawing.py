"""Draw whole days from a fitted CSGAN: each one's modality and first place, the rest of it, and its mode labels."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Floats, Ints, Margin, TrajsimError, by_rows, clock, fitted_to, log, worker_pool
from trajsim.data import Days, moves_of
from trajsim.models.csgan.parts import Parts, traits_of
from trajsim.models.options import DrawOptions, Mix
from trajsim.models.quotas import Trait, Traits

_REDRAWN = np.linspace(0.5, 0.1, 11)  # the share of the days, in each round
_FEWEST_AT_ONCE = 1000  # fewer days would all be made typical ones, so they are drawn among others
_AT_ONCE = 8192
_FITTING_ROUNDS = 5
_MOST_TRIES = 60
_NEGLIGIBLE = 0.005  # of the days, that a modality may lack
_MOST_LACKING = 0.05  # of a mix


def draw_days(parts: Parts, date: dt.date, options: DrawOptions) -> Days:
    """Draw each day's modality and first place, and then the rest of it.

    Args:
        parts: The fitted model.
        date: The local date of every day.
        options: Its `n`, `scale`, `mix`, `seed` and `scheduler` are used.

    Returns:
        The days.
    """
    frame = parts.frame
    is_off = None if options.date is None else bool(parts.days_off.include(np.array(clock.day_number(date))))
    people = parts.day_types.people_of_groups(is_off)
    count = options.count(people.sum()) if people.any() else 0
    if not people.any():
        log.info("There are no days on %s: nobody moves on the rest days of the data.", date)
    rng = np.random.default_rng([options.seed, 0])
    group = _systematic_sample(_shares(parts, people, options.mix), count, rng)
    start_ms = clock.from_local(np.full(count, clock.day_number(date) * clock.DAY_MS + frame.begin_ms), frame.timezone)
    ids = pc.binary_join_element_wise(f"s{options.seed}", pa.array(np.arange(count)).cast(pa.string()), "-")
    cells = np.zeros((count, frame.slots), parts.places.cells.dtype)
    provenance = parts.summary.get("origin", "synthetic")
    modality = parts.day_types.modality_of[group]
    days = Days(frame, ids, start_ms, cells, provenance, mode_names=parts.mode_names, modality=modality)
    if not count:
        return days
    with worker_pool(partial(_day_job, parts, options.mix is not None), options.scheduler) as run:
        shards = by_rows(run, group, rng.integers(2**63, size=count), size=_AT_ONCE)
    cells, modality, modes = (np.concatenate(column) for column in zip(*shards, strict=True))
    days = replace(days, cells=cells, modality=modality, modes=modes if len(parts.mode_names) > 1 else None)
    return days if parts.config.conditional else replace(days, modality=parts.modalities.assign(days))


def _day_job(parts: Parts, is_a_mix: bool) -> Callable[[tuple[Ints, ...]], tuple[Ints, Ints, Ints]]:
    """For `worker_pool`: from the groups and keys of some days to their cells, modalities and mode labels."""

    def job(shard: tuple[Ints, ...]) -> tuple[Ints, Ints, Ints]:
        count = len(shard[0])
        group = np.resize(shard[0], max(count, _FEWEST_AT_ONCE))
        rng = np.random.default_rng(shard[1][0])
        cells, modality = _cells(parts, group, rng)
        lacking = _lacking(parts.day_types.modality_of[group], modality, len(parts.modalities))
        if is_a_mix and lacking.max() > _MOST_LACKING * len(group):
            raise TrajsimError(
                f"The model can't make that many days of modality {lacking.argmax()}, as it has seen too few; "
                "give that a smaller share in `mix`, or train with a smaller `k`."
            )
        return cells[:count], modality[:count], _labels(parts, _unnamed(parts, cells), modality, rng)[:count]

    return job


def _modality(parts: Parts, days: Days, group: Ints) -> Ints:
    """Give the modality that each of `days` has turned out to be of, having been drawn for some `group`.

    Labels are drawn for the modality, so a day always fits one that was found by labels.
    """
    return parts.day_types.modality_of[group] if parts.modalities.method == "E" else parts.modalities.assign(days)


def _cells(parts: Parts, group: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw the cells of days, each of some `group`, so that they meet the model's quotas. Also give each modality."""
    conditional = parts.config.conditional
    first = np.zeros(len(group), np.int64)
    for each, starts in enumerate(parts.arrays["starts"]):
        first[group == each] = _systematic_sample(starts, int(np.sum(group == each)), rng)

    def draw(rows: Ints) -> tuple[Ints, Traits]:
        begun = np.repeat(first[rows, None], parts.frame.slots, axis=1)
        keys = rng.integers(2**63, size=len(rows))
        cells = parts.places.cells[parts.sampler.complete(begun, np.ones_like(rows), group[rows] * conditional, keys)]
        days = _unnamed(parts, cells)
        return cells, traits_of(days, days, _modality(parts, days, group[rows]))

    cells = parts.quotas.met_by(draw, group, _REDRAWN if conditional else ())
    modality = _modality(parts, _unnamed(parts, cells), group)
    if not conditional:
        return cells, modality
    # A modality with few real days is seldom drawn well, so the days that it still lacks are tried until they fit it.
    meant = parts.day_types.modality_of[group]
    for _ in range(_MOST_TRIES):
        lacking = _lacking(meant, modality, len(parts.modalities))
        rows = np.flatnonzero((lacking[meant] > 0) & (lacking[modality] < 0))
        if lacking.max() <= _NEGLIGIBLE * len(group) or not len(rows):
            break
        rows = rng.permutation(rows)[: lacking.max()]
        new_cells, traits = draw(rows)
        fits = traits[Trait.MODALITY] == meant[rows]
        cells[rows[fits]] = new_cells[fits]
        modality[rows[fits]] = meant[rows[fits]]
    return cells, modality


def _lacking(meant: Ints, modality: Ints, count: int) -> Ints:
    """For each of `count` modalities, give how many more days were `meant` to be of it than have that `modality`."""
    return np.bincount(meant, minlength=count) - np.bincount(modality, minlength=count)


def _unnamed(parts: Parts, cells: Ints) -> Days:
    """Give days that have nothing but these `cells`."""
    return Days(parts.frame, pa.nulls(len(cells), pa.string()), np.zeros(len(cells), np.int64), cells)


def _shares(parts: Parts, people: Floats, mix: Mix | None) -> Floats:
    """Give each group's weight: its real `people`, or its part of its modality's share in a `mix`."""
    if mix is None:
        return people
    modality_of = parts.day_types.modality_of
    people = people + 1e-12 * parts.arrays["share"]
    shares = np.bincount(modality_of, people)
    if not parts.config.conditional:
        raise TrajsimError("This model was trained without modalities as an input, so it takes no `mix`; drop it.")
    wanted = dict(mix) if isinstance(mix, Mapping) else dict(enumerate(mix))
    result = np.array([wanted.get(each, 0) for each in range(len(shares))], float)
    fits = wanted.keys() <= set(range(len(shares))) and (isinstance(mix, Mapping) or len(mix) == len(shares))
    if not (fits and (result >= 0).all() and 0 < result.sum() < np.inf):
        raise TrajsimError(
            f"`mix` needs {len(shares)} shares, or NUMBER=SHARE for modalities 0 to {len(shares) - 1}; correct it."
        )
    return np.asarray(result[modality_of] * (people / shares[modality_of]))


def _systematic_sample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Draw `count` indices of `weights` in random order, each as near to its share as `count` allows."""
    running = np.cumsum(weights, dtype=float)
    evenly = (rng.permutation(count) + rng.random()) / max(count, 1)
    return np.asarray(np.searchsorted(running[:-1], evenly * running[-1], side="right"))


def _labels(parts: Parts, days: Days, modality: Ints, rng: np.random.Generator) -> Ints:
    """Label the moves of `days` as often as the real days of their `modality` label moves of that length.

    The chances are then fitted so that each label has its real share, even if the lengths are a little off.
    A day has one random number for all its moves, so the way back has the mode of the way out.
    """
    counts = parts.arrays["labels"]
    of_any_modality = counts.sum(axis=0) + 1e-3 * (np.arange(len(parts.mode_names)) == 0)
    chance = _shares_of_rows(counts + _shares_of_rows(of_any_modality))
    moves = moves_of(days)
    kind = (modality[moves.day], moves.length_class(days))
    made = np.zeros(counts.shape[:2])
    np.add.at(made, kind, 1)
    wanted = made.sum(axis=1) @ _shares_of_rows(counts.sum(axis=1))
    margins = [
        Margin(np.arange(len(wanted)), wanted),
        Margin(np.arange(made.size).reshape(*made.shape, 1), made.ravel()),
    ]
    fitted = fitted_to(chance * made[:, :, None], margins * _FITTING_ROUNDS)
    # A length that no real move has stays without a label, even if all the real moves have one.
    chance = np.where(fitted.any(axis=2, keepdims=True), _shares_of_rows(fitted), chance)
    running = np.cumsum(chance, axis=2)[:, :, :-1]
    quantile = rng.random(len(days))[moves.day, None]
    label = (quantile >= running[kind]).sum(axis=1)
    modes = np.zeros(days.cells.shape, np.int16)
    move, slot = moves.steps()
    modes[moves.day[move], slot + 1] = label[move]
    return modes


def _shares_of_rows(table: Floats) -> Floats:
    """Scale a `table` so that it adds up to 1 along its last axis, wherever it has anything."""
    return np.asarray(table / table.sum(axis=-1, keepdims=True).clip(1e-12))
