"""What a fitted CSGAN consists of, how that is learned, and how days are drawn from it."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Floats, Ints, Run, TrajsimError, by_rows, clock, log, worker_pool
from trajsim.data import Days, DaysOff, Frame
from trajsim.models.blur.days import blurred_days
from trajsim.models.blur.people import may_keep_habits, people_of, require_enough
from trajsim.models.csgan.clustering import Modalities
from trajsim.models.csgan.config import CSGANConfig
from trajsim.models.csgan.day_types import DayTypes
from trajsim.models.csgan.places import ACTIONS, STAY, Places
from trajsim.models.csgan.sampling import Sampler
from trajsim.models.options import DrawOptions, FitOptions, Mix
from trajsim.models.weights import Arrays, prefixed, unprefixed

_SHARED_STARTS = 2.0  # days' worth of the other modalities' first places that each modality borrows
_DRAWS = 6
_AT_ONCE = 8192


@dataclass(frozen=True)
class Parts:
    """What a fitted model consists of.

    `arrays` holds the `cells` it knows; the `centres` of the modalities; its `day_types/`; per group of those its
    `share`, `speed_kmh`, the `starts` of its days and the `labels` of each kind of move; and the weights, under
    `generator/` for torch and `sampler/` for drawing.
    """

    config: CSGANConfig
    frame: Frame
    mode_names: tuple[str, ...]
    arrays: Arrays
    summary: dict[str, Any]

    @cached_property
    def places(self) -> Places:
        return Places(self.frame.grid, self.arrays["cells"])

    @cached_property
    def modalities(self) -> Modalities:
        return Modalities(self.config.cluster, self.mode_names, self.arrays["centres"], self.arrays["scale"])

    @cached_property
    def day_types(self) -> DayTypes:
        return DayTypes.of(self.arrays, self.summary["data"]["people_per_day"])

    @property
    def days_off(self) -> DaysOff:
        return DaysOff(tuple(self.day_types.weekend.tolist()), tuple(self.day_types.holidays.tolist()))

    @cached_property
    def sampler(self) -> Sampler:
        k = len(self.day_types.modality_of)
        if self.arrays["starts"].shape != (k, len(self.places.cells)) or len(self.arrays["share"]) != k:
            raise ValueError("the first places do not fit")
        weights = unprefixed("sampler", self.arrays)
        conditions = k if self.config.conditional else 1
        return Sampler.of(weights, self.places.xy, self.frame.slots, conditions, plain=self.config.output == "plain")


def fit_parts(data: Days, config: CSGANConfig, options: FitOptions) -> Parts:
    """Blur the habits of single people, find the modalities, and train the generator.

    Args:
        data: The real days.
        config: The model's settings.
        options: The seed and device of this run, and whether habits are kept.

    Returns:
        All that the model has learned.
    """
    from trajsim.models.csgan.training import Trainer  # these load torch, which drawing does without
    from trajsim.models.torch_tools import choose_device, training

    person = people_of(data, options.keep_habits)
    origin = {"origin": "like-real"} if may_keep_habits(data, options.keep_habits) else {}
    if person is not None:
        require_enough(person)
        data = blurred_days(data, person, options.network, options.seed)
    modalities = Modalities.fit(data, config.cluster, config.k, options.seed)
    modality = modalities.assign(data)
    day_types, group, calendar = DayTypes.fit(data, modality, options)
    with training():
        trainer = Trainer(data, group, config, options.seed, choose_device(options.device))
        weights, report = trainer.run()
    arrays = _tables(data, trainer.days, group, trainer.places) | weights | prefixed(day_types=day_types._asdict())
    arrays |= {"cells": trainer.places.cells, "centres": modalities.centres, "scale": modalities.scale}
    summary: dict[str, Any] = _summary(data, modality) | {"calendar": calendar, "training": report} | origin
    summary["data"]["people_blurred"] = None if person is None else int(person.max()) + 1
    return Parts(config, data.frame, data.mode_names, arrays, summary)


def _tables(data: Days, days: Ints, modality: Ints, places: Places) -> Arrays:
    """Count what drawing needs besides the generator. `days` holds the places of the cells of `data`."""
    classes = modality.max() + 1
    sizes = np.bincount(modality)
    starts = np.zeros((classes, len(places.cells)), np.float32)
    np.add.at(starts, (modality, days[:, 0]), 1)
    labels = np.zeros((classes, ACTIONS, len(data.mode_names)), np.float32)
    if data.modes is not None:
        for rows in np.array_split(np.arange(len(days)), len(days) // _AT_ONCE + 1):
            np.add.at(labels, (modality[rows, None], places.actions(days[rows])[0], data.modes[rows]), 1)
    return {
        "share": sizes / len(data),
        "speed_kmh": np.bincount(modality, data.speed_kmh) / sizes,
        "starts": starts + _SHARED_STARTS * starts.sum(axis=0) / len(data),
        "labels": labels,
        "still_share": np.array([np.mean(data.visits == 1)]),
        "visit_range": np.array([data.visits.min(), data.visits.max()]),
    }


def _summary(data: Days, modality: Ints) -> dict[str, Any]:
    """Describe the real days and each of their modalities, for `trajsim info`."""
    dates = clock.to_local(data.start_ms, data.frame.timezone) // clock.DAY_MS
    described: dict[str, dict[str, Any]] = {}
    for each in range(modality.max() + 1):
        days = data[modality == each]
        described[str(each)] = {
            "share": round(len(days) / len(data), 3),
            **{name: round(float(getattr(days, name).mean()), 1) for name in ("speed_kmh", "distance_km", "visits")},
        }
        if days.modes is not None and days.modes.any():
            described[str(each)]["commonest_label"] = data.mode_names[np.bincount(days.modes.ravel())[1:].argmax() + 1]
    learned_from = {
        "days": len(data),
        "people_per_day": round(len(data) / len(np.unique(dates))),
        "nominal_date": clock.date_of(int(np.sort(dates)[len(dates) // 2])).isoformat(),
    }
    return {"data": learned_from, "modalities": described}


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
    modality = parts.day_types.modality_of[group]
    first = np.zeros(count, np.int64)
    for each, starts in enumerate(parts.arrays["starts"]):
        first[group == each] = _systematic_sample(starts, int(np.sum(group == each)), rng)
    start_ms = clock.from_local(np.full(count, clock.day_number(date) * clock.DAY_MS + frame.begin_ms), frame.timezone)
    ids = pc.binary_join_element_wise(f"s{options.seed}", pa.array(np.arange(count)).cast(pa.string()), "-")
    cells = np.zeros((count, frame.slots), parts.places.cells.dtype)
    provenance = parts.summary.get("origin", "synthetic")
    days = Days(frame, ids, start_ms, cells, provenance, mode_names=parts.mode_names, modality=modality)
    if not count:
        return days
    with worker_pool(partial(_day_job, parts.sampler), options.scheduler) as run:
        return _completed(parts, days, first, group, rng, run)


def _completed(
    parts: Parts, days: Days, first: Ints, group: Ints, rng: np.random.Generator, run: Run[tuple[Ints, ...], Ints]
) -> Days:
    """Draw the cells and mode labels of `days`, on from their `first` places."""
    conditional = parts.config.conditional
    fewest_visits, most_visits = parts.arrays["visit_range"]
    modes = np.zeros(days.cells.shape, np.int16)
    waiting = np.arange(len(days))
    # Days without a move are all alike, so no more than their real share is allowed.
    room_for_still = np.ceil(len(days) * parts.arrays["still_share"][0])
    for _ in range(_DRAWS):  # a day that is not of its modality, or is unlike any real one, is drawn again
        condition = group[waiting] * conditional
        keys = rng.integers(2**63, size=len(waiting))
        drawn = np.concatenate(by_rows(run, first[waiting], condition, keys, size=_AT_ONCE))
        days.cells[waiting] = parts.places.cells[drawn]
        if len(parts.mode_names) > 1:
            modes[waiting] = _labels(parts, drawn, group[waiting], rng)
            days = replace(days, modes=modes)
        some = days[waiting]
        misfit = (parts.modalities.assign(some) != parts.day_types.modality_of[condition]) | (
            some.visits < fewest_visits
        )
        still = ~misfit & (some.visits == 1)
        misfit |= still & (np.cumsum(still) > room_for_still)
        room_for_still -= np.count_nonzero(still & ~misfit)
        waiting = waiting[(misfit | (some.visits > most_visits)) & conditional]
    return days if conditional else replace(days, modality=parts.modalities.assign(days))


def _day_job(sampler: Sampler) -> Callable[[tuple[Ints, ...]], Ints]:
    """For `worker_pool`: from first places, modalities and keys to days."""

    def job(shard: tuple[Ints, ...]) -> Ints:
        first, modality, keys = shard
        days = np.repeat(first[:, None], len(sampler.slot), axis=1)
        return sampler.complete(days, np.ones_like(first), modality, keys)

    return job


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


def _labels(parts: Parts, days: Ints, modality: Ints, rng: np.random.Generator) -> Ints:
    """Draw mode labels as often as the modality's real days have them on each kind of move, one for a move."""
    counts = parts.arrays["labels"] + 1e-3 * (np.arange(len(parts.mode_names)) == 0)
    running = np.cumsum(counts / counts.sum(axis=2, keepdims=True), axis=2)[:, :, :-1]
    modes = np.zeros(days.shape, np.int16)
    for start in range(0, len(days), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        action = parts.places.actions(days[rows])[0]
        quantile = np.take_along_axis(rng.random(action.shape), np.cumsum(action == STAY, axis=1) - 1, axis=1)
        modes[rows] = (quantile[:, :, None] >= running[modality[rows, None], action]).sum(axis=2)
    return modes
