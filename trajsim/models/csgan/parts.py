"""What a fitted CSGAN consists of, and how that is learned."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trajsim._support import Floats, Ints, clock
from trajsim.data import LENGTH_CLASSES, Days, DaysOff, Frame, moves_of
from trajsim.models.blur.days import blurred_days
from trajsim.models.blur.people import may_keep_habits, people_of, require_enough
from trajsim.models.csgan.clustering import Modalities
from trajsim.models.csgan.config import CSGANConfig
from trajsim.models.csgan.day_types import DayTypes
from trajsim.models.csgan.places import Places
from trajsim.models.csgan.sampling import Sampler
from trajsim.models.options import FitOptions
from trajsim.models.quotas import Quotas, Trait, Traits, outline_of
from trajsim.models.totals import SKETCH, sketch_of
from trajsim.models.weights import Arrays, prefixed, unprefixed

_SHARED_STARTS = 2.0  # days' worth of the other modalities' first places that each modality borrows
_TIMES = 14  # of day, at which the days in each place are counted


@dataclass(frozen=True)
class Parts:
    """What a fitted model consists of.

    `arrays` holds the `cells` it knows; the `centres` of the modalities, and the `labels` of their moves by length;
    its `day_types/`; per group of those its `share`, `speed_kmh`, the `starts` of its days and its `quotas/`; and the
    weights, under `generator/` for torch and `sampler/` for drawing.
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
    def quotas(self) -> Quotas:
        return Quotas(**unprefixed("quotas", self.arrays))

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

    Places and hours are learned from the blurred days. Blurring also bends and stretches moves, so the modalities and
    the counts that name no place are those of the real days.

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
    real = data
    if person is not None:
        require_enough(person)
        data = blurred_days(data, person, options.network, options.seed)
    modalities = Modalities.fit(real, config.cluster, config.k, options.seed)
    modality = modalities.assign(real)
    day_types, group, calendar = DayTypes.fit(data, modality, options)
    with training():
        trainer = Trainer(data, group, config, options.seed, choose_device(options.device))
        weights, report = trainer.run()
    arrays = _tables(real, trainer.days, group, trainer.places) | weights | prefixed(day_types=day_types._asdict())
    arrays |= prefixed(quotas=Quotas.of(traits_of(real, data, modality), group)._asdict())
    arrays["labels"] = _label_counts(real, modality)
    arrays |= {"cells": trainer.places.cells, "centres": modalities.centres, "scale": modalities.scale}
    arrays[SKETCH] = sketch_of(real)
    summary: dict[str, Any] = _summary(real, modality) | {"calendar": calendar, "training": report} | origin
    summary["data"]["people_blurred"] = None if person is None else int(person.max()) + 1
    return Parts(config, data.frame, data.mode_names, arrays, summary)


def traits_of(outlined: Days, placed: Days, modality: Ints) -> Traits:
    """Give the traits of days of some `modality`: the places of `placed`, and all the others of `outlined`."""
    cells = placed.cells.astype(np.int64)
    ordered = np.sort(cells, axis=1)
    times = np.unique(np.linspace(0, placed.frame.slots - 1, _TIMES + 1).astype(int))[1:]
    return outline_of(outlined, modality) | {
        Trait.MODALITY: modality,
        Trait.PLACE: np.where(np.diff(ordered, axis=1, prepend=-1) != 0, ordered, -1),
        Trait.PLACE_AT_A_TIME: cells[:, times] * _TIMES + np.arange(len(times)),
        Trait.STAY: np.where(placed.step_m == 0, cells[:, 1:], -1),
    }


def _tables(data: Days, days: Ints, modality: Ints, places: Places) -> Arrays:
    """Count what drawing needs besides the generator. `days` holds the blurred places of the days of `data`."""
    classes = modality.max() + 1
    sizes = np.bincount(modality)
    starts = np.zeros((classes, len(places.cells)), np.float32)
    np.add.at(starts, (modality, days[:, 0]), 1)
    return {
        "share": sizes / len(data),
        "speed_kmh": np.bincount(modality, data.speed_kmh) / sizes,
        "starts": starts + _SHARED_STARTS * starts.sum(axis=0) / len(data),
    }


def _label_counts(days: Days, modality: Ints) -> Floats:
    """Count the moves of `days` by their day's `modality`, their class of length, and their label."""
    counts = np.zeros((modality.max() + 1, LENGTH_CLASSES, len(days.mode_names)), np.float32)
    moves = moves_of(days)
    np.add.at(counts, (modality[moves.day], moves.length_class(days), moves.main_label(days)), 1)
    return counts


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
