"""`CSGAN`: whole days by modality, and their trips on a road network."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Floats, Ints
from trajsim.days import Days, Frame
from trajsim.errors import TrajsimError
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.contract import Model, Time, TripStream, checked_count, checked_seed
from trajsim.models.csgan.clustering import Modalities
from trajsim.models.csgan.config import CSGANConfig
from trajsim.models.csgan.journeys import trips_of_days
from trajsim.models.csgan.places import ACTIONS, STAY, Places
from trajsim.models.csgan.sampling import Sampler
from trajsim.models.csgan.statistics import day_scores
from trajsim.models.devices import drawing_device
from trajsim.models.weights import Arrays, prefixed, unprefixed
from trajsim.network import RoadNetwork
from trajsim.workers import Run, by_rows, workers

Mix = Sequence[float] | Mapping[int, float]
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
        weights, plain = unprefixed("sampler", self.arrays), self.config.output == "plain"
        return Sampler.of(weights, self.places.xy, self.frame.slots, told, plain=plain)


class CSGAN(Model):
    """Whole days, by CSGAN. The keyword settings are those of `CSGANConfig`."""

    kind = "csgan"

    def __init__(self, **settings: Any) -> None:
        self.config = CSGANConfig(**settings)
        self._parts: Parts | None = None
        self._network: RoadNetwork | None = None

    @property
    def parts(self) -> Parts:
        return self.trained(self._parts)

    @property
    def has_network(self) -> bool:
        return self._network is not None

    @property
    def network(self) -> RoadNetwork:
        self.trained(self._parts)
        if self._network is None:
            raise TrajsimError("This model has no road network, so it gives days and no trips; name one with --net.")
        return self._network

    @property
    def nominal_date(self) -> dt.date:
        return clock.parse_date(self.parts.summary["data"]["nominal_date"])

    def on(self, network: RoadNetwork) -> Self:
        """The same model, with its days' trips on this network."""
        model = type(self)(**asdict(self.config))
        model._parts, model._network = self.parts, network.view(timezone=self.parts.frame.timezone)
        return model

    def fit(self, data: Days, *, seed: int = 0, device: str = "auto", network: RoadNetwork | None = None) -> Self:
        """Learn from real days, on `device` (auto, cpu or cuda). With a `network`, the model can give trips."""
        from trajsim.models.csgan.training import Lessons, Trainer
        from trajsim.models.torch_tools import choose_device

        if not isinstance(data, Days) or len(data) < _FEWEST_DAYS:
            raise TrajsimError(f"CSGAN learns from at least {_FEWEST_DAYS} whole days; give it GPS that covers them.")
        config, seed = self.config, checked_seed(seed)
        if network is not None:
            trips_of_days(data[:: len(data) // 200 + 1], network)  # a network of another city is refused now
        modalities = Modalities.fit(data, config.cluster, config.k, seed)
        modality, places = modalities.assign(data), Places(data.frame.grid, np.unique(data.cells))
        days, rows = places.index_of(data.cells), np.random.default_rng(seed).permutation(len(data))
        validation, training = np.split(rows, [int(np.clip(_VALIDATION[0] * len(data), 1, _VALIDATION[1]))])

        def score(drawn: Ints) -> float:
            return sum(day_scores(data[validation], replace(data, cells=places.cells[drawn])).values())

        lessons, chosen = Lessons(places, days, modality, training, validation, score), choose_device(device)
        weights, for_sampler, report = Trainer(lessons, config, seed, chosen).run()
        arrays = _tables(data, days, modality, places) | prefixed(generator=weights, sampler=for_sampler)
        arrays |= {"cells": places.cells, "centres": modalities.centres, "scale": modalities.scale}
        summary = _summary(data, modality) | {"training": {"seed": seed, "device": chosen.type, **report}}
        self._parts = Parts(config, data.frame, data.mode_names, arrays, summary)
        self._network = None if network is None else network.view(timezone=data.frame.timezone)
        return self

    def generate_days(
        self,
        n: int | None = None,
        *,
        seed: int = 0,
        date: dt.date | str | None = None,
        scale: float = 1.0,
        scheduler: str | None = None,
        device: str = "auto",
        mix: Mix | None = None,
    ) -> Days:
        """`n` people's days; by default as many as the data has on a day, times `scale`.

        `mix` gives the modalities' shares, as a list or by number. `trajsim info` describes the modalities.
        """
        parts, seed = self.parts, checked_seed(seed)
        count, frame, arrays = (
            checked_count(n, parts.summary["data"]["people_per_day"], scale),
            parts.frame,
            parts.arrays,
        )
        rng = np.random.default_rng([seed, 0])
        modality = _drawn(self._shares(mix), count, rng)
        days: Ints = np.zeros((count, frame.slots), np.int64)
        for each, starts in enumerate(arrays["starts"]):
            days[modality == each, 0] = _drawn(starts, int(np.sum(modality == each)), rng)
        day = clock.day_number(self.nominal_date if date is None else clock.parse_date(date))
        start_ms = clock.from_local(np.full(count, day * clock.DAY_MS + frame.begin_ms), frame.timezone)
        ids = pc.binary_join_element_wise(f"s{seed}", pa.array(np.arange(count)).cast(pa.string()), "-")
        made = Days(
            frame, ids, start_ms, parts.places.cells[days], "synthetic", mode_names=parts.mode_names, modality=modality
        )
        sampling = partial(_day_job, parts.sampler, frame.slots, drawing_device(device, count, scheduler))
        with workers(sampling, scheduler) as run:
            return self._completed(made, days[:, 0], modality, rng, run)

    def _completed(
        self, made: Days, first: Ints, modality: Ints, rng: np.random.Generator, run: Run[tuple[Ints, ...], Ints]
    ) -> Days:
        """Draw the days on from their first places."""
        parts, arrays, count = self.parts, self.parts.arrays, len(made)
        modes, waiting = np.zeros(made.cells.shape, np.int16), np.arange(count)
        room_for_still = np.ceil(count * arrays["still_share"][0])  # days without a move are all alike: allow no excess
        for _ in range(_DRAWS):  # a day that is not of its modality, or is unlike any real one, is drawn again
            told, keys = modality[waiting] * self.config.conditional, rng.integers(2**63, size=len(waiting))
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

    def stream(
        self,
        n: int | None = None,
        *,
        seed: int = 0,
        date: dt.date | str | None = None,
        begin: Time = "00:00",
        end: Time = "24:00",
        scale: float = 1.0,
        scheduler: str | None = None,
        device: str = "auto",
        mix: Mix | None = None,
        router: Model | None = None,
    ) -> TripStream:
        """See `Model.stream`; `n` counts people, and only their trips that depart from `begin` to `end` are kept.

        `router`, a TS-TrajGen model, chooses the routes and times of those who drive.
        """
        network = router.network if router is not None and not self.has_network else self.network
        days = self.generate_days(n, seed=seed, date=date, scale=scale, scheduler=scheduler, device=device, mix=mix)
        speed_kmh = self.parts.arrays["speed_kmh"][days.modality]
        trips = trips_of_days(
            days, network, router=router, speed_kmh=speed_kmh, seed=seed, scheduler=scheduler, device=device
        )
        first, last = clock.parse_time(begin), clock.parse_time(end)
        since = (clock.to_local(trips.depart_ms, trips.timezone) - first) % clock.DAY_MS
        kept = since < ((last - first) % clock.DAY_MS or clock.DAY_MS)
        left_out = trips.report["left_out"] | {"outside --begin and --end": int((~kept).sum())}
        return TripStream(iter([trips[kept]]), int(kept.sum()), {"people": len(days), "left_out": left_out})

    def _shares(self, mix: Mix | None) -> Floats:
        shares: Floats = self.parts.arrays["share"]
        if mix is None:
            return shares
        if not self.config.conditional:
            raise TrajsimError("This model was trained without modalities as an input, so it takes no --mix; drop it.")
        wanted = dict(mix) if isinstance(mix, Mapping) else dict(enumerate(mix))
        result = np.array([wanted.get(each, 0) for each in range(len(shares))], float)
        fits = wanted.keys() <= set(range(len(shares))) and (isinstance(mix, Mapping) or len(mix) == len(shares))
        if not (fits and (result >= 0).all() and 0 < result.sum() < np.inf):
            raise TrajsimError(
                f"--mix needs {len(shares)} shares, or NUMBER=SHARE for modalities 0 to {len(shares) - 1}; correct it."
            )
        return result

    def to_checkpoint(self) -> Checkpoint:
        parts = self.parts
        summary = parts.summary | {"frame": asdict(parts.frame), "mode_names": parts.mode_names}
        return Checkpoint(self.kind, asdict(self.config), summary, parts.arrays, self._network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        model, summary = cls(**checkpoint.settings), dict(checkpoint.summary)
        frame, names = Frame.from_dict(summary.pop("frame")), tuple(summary.pop("mode_names"))
        model._parts, model._network = Parts(model.config, frame, names, checkpoint.arrays, summary), checkpoint.network
        _ = model.parts.sampler  # so that weights which do not fit are reported now
        return model


def _day_job(sampler: Sampler, slots: int, device: str) -> Callable[[tuple[Ints, ...]], Ints]:
    """For `workers`: from first places, modalities and keys to days."""
    days_from = sampler.days_from
    if device != "cpu":
        from trajsim.models.csgan.lockstep import Lockstep
        from trajsim.models.torch_tools import choose_device

        days_from = Lockstep(sampler, choose_device(device)).days_from
    return lambda shard: days_from(shard[0], slots, shard[1], shard[2])


def _drawn(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Options in random order, each as near to its share as `count` allows."""
    running, evenly = np.cumsum(weights, dtype=float), (rng.permutation(count) + rng.random()) / max(count, 1)
    return np.asarray(np.searchsorted(running[:-1], evenly * running[-1], side="right"))


def _tables(data: Days, days: Ints, modality: Ints, places: Places) -> Arrays:
    classes, sizes = modality.max() + 1, np.bincount(modality)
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
    running, modes = (
        np.cumsum(counts / counts.sum(axis=2, keepdims=True), axis=2)[:, :, :-1],
        np.zeros(days.shape, np.int16),
    )
    for start in range(0, len(days), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        action = parts.places.actions(days[rows])[0]
        luck = np.take_along_axis(rng.random(action.shape), np.cumsum(action == STAY, axis=1) - 1, axis=1)
        modes[rows] = (luck[:, :, None] >= running[modality[rows, None], action]).sum(axis=2)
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
