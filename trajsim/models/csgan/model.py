"""`CSGAN`: whole days by modality, and their trips on a road network."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Balance, Floats, Ints, Report, Run, TrajsimError, by_rows, clock, worker_pool
from trajsim.data import Days, Frame, TripStream
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.contract import Model
from trajsim.models.csgan.clustering import Modalities
from trajsim.models.csgan.config import CSGANConfig
from trajsim.models.csgan.journeys import trips_of_days
from trajsim.models.csgan.places import ACTIONS, STAY, Places
from trajsim.models.csgan.sampling import Sampler
from trajsim.models.csgan.statistics import day_scores
from trajsim.models.options import DrawOptions, FitOptions, Mix
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.network import RoadNetwork

_DAY_OPTIONS = ("n", "seed", "date", "scale", "scheduler", "mix")
_VALIDATION = (0.1, 1000)  # this share of the days, up to this many
_FEWEST_DAYS = 10
_SHARED_STARTS = 2.0  # days' worth of the other modalities' first places that each modality borrows
_DRAWS = 6
_AT_ONCE = 8192


@dataclass(frozen=True)
class Parts:
    """What a fitted model consists of.

    `arrays` holds the `cells` it knows; per modality its `centres`, `share`, `speed_kmh`, the `starts` of its days and
    the `labels` of each kind of move; and the weights, under `generator/` for torch and `sampler/` for drawing.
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
    def sampler(self) -> Sampler:
        told = len(self.modalities) if self.config.conditional else 1
        if self.arrays["starts"].shape != (len(self.arrays["share"]), len(self.places.cells)) or len(
            self.arrays["share"]
        ) != len(self.modalities):
            raise ValueError("the first places do not fit")
        weights = unprefixed("sampler", self.arrays)
        plain = self.config.output == "plain"
        return Sampler.of(weights, self.places.xy, self.frame.slots, told, plain=plain)


class CSGAN(Model):
    """Whole days, by CSGAN. Its settings are those of `CSGANConfig`."""

    kind = "csgan"
    learns_from = "days"
    config_type = CSGANConfig
    fit_options = ("seed", "device", "network")
    draw_options = (*_DAY_OPTIONS, "begin", "end", "router")

    _parts: Parts | None = None
    _network: RoadNetwork | None = None

    @property
    def summary(self) -> dict[str, Any]:
        return self.parts.summary

    @property
    def frame(self) -> Frame:
        """The grid and the time slots of its days."""
        return self.parts.frame

    @property
    def parts(self) -> Parts:
        """What it has learned."""
        return self.trained(self._parts)

    @property
    def has_network(self) -> bool:
        """Whether it can give trips, and not only days."""
        return self._network is not None

    @property
    def network(self) -> RoadNetwork:
        self.trained(self._parts)
        if self._network is None:
            raise TrajsimError(
                "This model has no road network, so it gives days and no trips; name one with `network`."
            )
        return self._network

    @property
    def nominal_date(self) -> dt.date:
        return clock.parse_date(self.parts.summary["data"]["nominal_date"])

    def on(self, network: RoadNetwork) -> Self:
        """The same model, with its days' trips on `network`."""
        model = type(self)(self.config)
        model._parts = self.parts
        model._network = network.view(timezone=self.parts.frame.timezone)
        return model

    def learn(self, data: Days, options: FitOptions) -> None:
        from trajsim.models.csgan.training import Trainer, TrainingDays
        from trajsim.models.torch_tools import choose_device

        if not isinstance(data, Days) or len(data) < _FEWEST_DAYS:
            raise TrajsimError(f"CSGAN learns from at least {_FEWEST_DAYS} whole days; give it GPS that covers them.")
        config = self.config
        seed = options.seed
        network = options.network
        if network is not None:
            trips_of_days(data[:: len(data) // 200 + 1], network)  # a network of another city is refused now
        modalities = Modalities.fit(data, config.cluster, config.k, seed)
        modality = modalities.assign(data)
        places = Places(data.frame.grid, np.unique(data.cells))
        days = places.index_of(data.cells)
        rows = np.random.default_rng(seed).permutation(len(data))
        validation, training = np.split(rows, [int(np.clip(_VALIDATION[0] * len(data), 1, _VALIDATION[1]))])

        def score(drawn: Ints) -> float:
            return sum(day_scores(data[validation], replace(data, cells=places.cells[drawn])).values())

        training_days = TrainingDays(places, days, modality, training, validation, score)
        chosen = choose_device(options.device)
        weights, for_sampler, report = Trainer(training_days, config, seed, chosen).run()
        arrays = _tables(data, days, modality, places) | prefixed(generator=weights, sampler=for_sampler)
        arrays |= {"cells": places.cells, "centres": modalities.centres, "scale": modalities.scale}
        summary = _summary(data, modality) | {"training": {"seed": seed, "device": chosen.type, **report}}
        self._parts = Parts(config, data.frame, data.mode_names, arrays, summary)
        self._network = None if network is None else network.view(timezone=data.frame.timezone)

    def generate_days(self, n: int | None = None, options: DrawOptions | None = None, **keywords: Any) -> Days:
        """Draw whole days of cells.

        Args:
            n: How many people's days. By default, as many as the data has on a day.
            options: What to draw.
            **keywords: The same options, one by one: `seed`, `date`, `scale` and `scheduler` as in `stream`, and
                `mix`, the modalities' shares as a list or by number. `trajsim info` describes the modalities.

        Returns:
            The days.
        """
        options = DrawOptions.of(options, n=n, **keywords)
        options.refuse_unused(_DAY_OPTIONS, "whole days, which have no trips until they are put on a `network`")
        parts = self.parts
        frame = parts.frame
        arrays = parts.arrays
        seed = options.seed
        count = options.count(parts.summary["data"]["people_per_day"])
        rng = np.random.default_rng([seed, 0])
        modality = _drawn(self._shares(options.mix), count, rng)
        days: Ints = np.zeros((count, frame.slots), np.int64)
        for each, starts in enumerate(arrays["starts"]):
            days[modality == each, 0] = _drawn(starts, int(np.sum(modality == each)), rng)
        day = clock.day_number(self.nominal_date if options.date is None else clock.parse_date(options.date))
        start_ms = clock.from_local(np.full(count, day * clock.DAY_MS + frame.begin_ms), frame.timezone)
        ids = pc.binary_join_element_wise(f"s{seed}", pa.array(np.arange(count)).cast(pa.string()), "-")
        made = Days(
            frame, ids, start_ms, parts.places.cells[days], "synthetic", mode_names=parts.mode_names, modality=modality
        )
        sampling = partial(_day_job, parts.sampler, frame.slots)
        with worker_pool(sampling, options.scheduler) as run:
            return self._completed(made, days[:, 0], modality, rng, run)

    def _completed(
        self, made: Days, first: Ints, modality: Ints, rng: np.random.Generator, run: Run[tuple[Ints, ...], Ints]
    ) -> Days:
        """Draw the days on from their first places."""
        parts = self.parts
        arrays = self.parts.arrays
        count = len(made)
        modes = np.zeros(made.cells.shape, np.int16)
        waiting = np.arange(count)
        room_for_still = np.ceil(count * arrays["still_share"][0])  # days without a move are all alike: allow no excess
        for _ in range(_DRAWS):  # a day that is not of its modality, or is unlike any real one, is drawn again
            told = modality[waiting] * self.config.conditional
            keys = rng.integers(2**63, size=len(waiting))
            drawn = np.concatenate(by_rows(run, first[waiting], told, keys, size=_AT_ONCE))
            made.cells[waiting] = parts.places.cells[drawn]
            if len(parts.mode_names) > 1:
                modes[waiting] = _labels(parts, drawn, modality[waiting], rng)
                made = replace(made, modes=modes)
            some = made[waiting]
            misfit = (parts.modalities.assign(some) != told) | (some.visits < arrays["visit_range"][0])
            still = ~misfit & (some.visits == 1)
            misfit |= still & (np.cumsum(still) > room_for_still)
            room_for_still -= np.count_nonzero(still & ~misfit)
            waiting = waiting[(misfit | (some.visits > arrays["visit_range"][1])) & self.config.conditional]
        return made if self.config.conditional else replace(made, modality=parts.modalities.assign(made))

    def draw(self, options: DrawOptions) -> TripStream:
        """`n` counts people, and only their trips that depart from `begin` to `end` are kept.

        `router`, a trip model, chooses the routes and times of those who drive.
        """
        router = options.router
        network = router.network if isinstance(router, Model) and not self.has_network else self.network
        days = self.generate_days(options=replace(options, begin=None, end=None, router=None))
        speed_kmh = self.parts.arrays["speed_kmh"][days.modality]
        trips = trips_of_days(
            days, network, router=router, speed_kmh=speed_kmh, seed=options.seed, scheduler=options.scheduler
        )
        begin_ms, end_ms = options.window_ms()
        since_ms = (clock.to_local(trips.depart_ms, trips.timezone) - begin_ms) % clock.DAY_MS
        kept = trips[since_ms < ((end_ms - begin_ms) % clock.DAY_MS or clock.DAY_MS)]
        moves = trips.report.balances["trips"]
        left_out = {**moves.left_out, "outside the requested hours": len(trips) - len(kept)}
        report = Report(trips=Balance(moves.came_in, len(kept), left_out))
        return TripStream([replace(kept, report=report)], len(kept), {"people": len(days)})

    def _shares(self, mix: Mix | None) -> Floats:
        shares: Floats = self.parts.arrays["share"]
        if mix is None:
            return shares
        if not self.config.conditional:
            raise TrajsimError("This model was trained without modalities as an input, so it takes no `mix`; drop it.")
        wanted = dict(mix) if isinstance(mix, Mapping) else dict(enumerate(mix))
        result = np.array([wanted.get(each, 0) for each in range(len(shares))], float)
        fits = wanted.keys() <= set(range(len(shares))) and (isinstance(mix, Mapping) or len(mix) == len(shares))
        if not (fits and (result >= 0).all() and 0 < result.sum() < np.inf):
            raise TrajsimError(
                f"`mix` needs {len(shares)} shares, or NUMBER=SHARE for modalities 0 to {len(shares) - 1}; correct it."
            )
        return result

    def to_checkpoint(self) -> Checkpoint:
        parts = self.parts
        summary = parts.summary | {"frame": asdict(parts.frame), "mode_names": parts.mode_names}
        return Checkpoint(self.kind, asdict(self.config), summary, parts.arrays, self._network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        model = cls(**checkpoint.settings)
        summary = dict(checkpoint.summary)
        frame = Frame.from_dict(summary.pop("frame"))
        names = tuple(summary.pop("mode_names"))
        model._parts = Parts(model.config, frame, names, checkpoint.arrays, summary)
        model._network = checkpoint.network
        _ = model.parts.sampler  # so that weights which do not fit are reported now
        return model


def _day_job(sampler: Sampler, slots: int) -> Callable[[tuple[Ints, ...]], Ints]:
    """For `worker_pool`: from first places, modalities and keys to days."""
    return lambda shard: sampler.days_from(shard[0], slots, shard[1], shard[2])


def _drawn(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Options in random order, each as near to its share as `count` allows."""
    running = np.cumsum(weights, dtype=float)
    evenly = (rng.permutation(count) + rng.random()) / max(count, 1)
    return np.asarray(np.searchsorted(running[:-1], evenly * running[-1], side="right"))


def _tables(data: Days, days: Ints, modality: Ints, places: Places) -> Arrays:
    classes = modality.max() + 1
    sizes = np.bincount(modality)
    starts = np.zeros((classes, len(places.cells)), np.float32)
    np.add.at(starts, (modality, days[:, 0]), 1)
    labels = np.zeros((classes, ACTIONS, len(data.mode_names)), np.float32)
    for rows in np.array_split(np.arange(len(days)), len(days) // _AT_ONCE + 1):
        if data.modes is not None:
            np.add.at(labels, (modality[rows, None], places.actions(days[rows])[0], data.modes[rows]), 1)
    return {
        "share": sizes / len(data),
        "speed_kmh": np.bincount(modality, data.speed_kmh) / sizes,
        "starts": starts + _SHARED_STARTS * starts.sum(axis=0) / len(data),
        "labels": labels,
        "still_share": np.array([np.mean(data.visits == 1)]),
        "visit_range": np.array([data.visits.min(), data.visits.max()]),
    }


def _labels(parts: Parts, days: Ints, modality: Ints, rng: np.random.Generator) -> Ints:
    """Mode labels as often as the modality's real days have them on each kind of move; one draw holds for a move."""
    counts = parts.arrays["labels"] + 1e-3 * (np.arange(len(parts.mode_names)) == 0)
    running = np.cumsum(counts / counts.sum(axis=2, keepdims=True), axis=2)[:, :, :-1]
    modes = np.zeros(days.shape, np.int16)
    for start in range(0, len(days), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        action = parts.places.actions(days[rows])[0]
        quantile = np.take_along_axis(rng.random(action.shape), np.cumsum(action == STAY, axis=1) - 1, axis=1)
        modes[rows] = (quantile[:, :, None] >= running[modality[rows, None], action]).sum(axis=2)
    return modes


def _summary(data: Days, modality: Ints) -> dict[str, Any]:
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
