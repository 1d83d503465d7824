"""`CSGAN`: whole days by modality, and their trips on a road network."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import count, takewhile
from typing import Any, Self

from trajsim._support import Balance, Report, TrajsimError, clock
from trajsim.data import Days, DaysOff, Frame, Provenance, Trips, TripStream, provenance_named
from trajsim.models.checkpoint import Checkpoint
from trajsim.models.contract import Model, opened
from trajsim.models.csgan.carrying import carried_trips_of_days
from trajsim.models.csgan.config import CSGANConfig
from trajsim.models.csgan.drawing import draw_days
from trajsim.models.csgan.journeys import NO_LANES, trips_of_days
from trajsim.models.csgan.migration import migrated
from trajsim.models.csgan.parts import Parts, fit_parts
from trajsim.models.options import DrawOptions, FitOptions
from trajsim.models.weights import prefixed, unprefixed
from trajsim.network import Changes, RoadMap, RoadNetwork, network_arrays, network_of_arrays

_DAY_OPTIONS = ("n", "seed", "date", "scale", "scheduler", "mix")
_FEWEST_DAYS = 10


class CSGAN(Model):
    """Whole days, by CSGAN. Its settings are those of `CSGANConfig`."""

    kind = "csgan"
    learns_from = "days"
    config_type = CSGANConfig
    fit_options = ("seed", "device", "network", "keep_habits", "weekend", "holidays")
    draw_options = (*_DAY_OPTIONS, "begin", "end", "router")
    makes_days = True

    _parts: Parts | None = None
    _network: RoadNetwork | None = None
    _earlier: tuple[tuple[RoadNetwork, RoadMap], ...] = ()  # the networks that it was adapted from, each with its map

    @property
    def summary(self) -> dict[str, Any]:
        """What `trajsim train` and `trajsim info` show of the data, the modalities and the training."""
        return self.parts.summary

    @property
    def provenance(self) -> Provenance:  # type: ignore[override]
        """What its days and trips are called."""
        return provenance_named(self.summary.get("origin", "synthetic"))

    @property
    def frame(self) -> Frame:  # type: ignore[override]
        """The grid and the time slots of its days."""
        return self.parts.frame

    @property
    def parts(self) -> Parts:
        """What it has learned."""
        return self.trained(self._parts)

    @property
    def has_network(self) -> bool:  # type: ignore[override]
        """Whether it can give trips, and not only days."""
        return self._network is not None

    @property
    def network(self) -> RoadNetwork:
        """The network that its trips are on. A model that has none raises a `TrajsimError`."""
        self.trained(self._parts)
        if self._network is None:
            raise TrajsimError(
                "This model has no road network, so it gives days and no trips; name one with `network`."
            )
        return self._network

    @property
    def nominal_date(self) -> dt.date:
        """The date that an average day is given."""
        return clock.parse_date(self.summary["data"]["nominal_date"])

    @property
    def days_off(self) -> DaysOff:
        return self.parts.days_off

    def on(self, network: RoadNetwork) -> Self:
        """Give the same model, with its days' trips on `network`."""
        model = type(self)(self.config)
        model._parts = self.parts
        model._network = network.view(timezone=self.frame.timezone)
        return model

    def carried(self, changes: Changes, figures: Mapping[str, Any]) -> Self:
        model = self.on(changes.new)
        model._parts = replace(self.parts, summary=self.summary | {"adapted": figures})
        model._earlier = (*self._earlier, (self.network, changes.road_map))
        return model

    def _trips_of(self, days: Days, network: RoadNetwork, options: DrawOptions) -> Trips:
        """Route `days` on the model's first network, and carry the trips from there to its present one."""
        speed_kmh = self.parts.arrays["speed_kmh"][days.modality]
        if self._earlier:
            return carried_trips_of_days(days, self._earlier, network, speed_kmh, options)
        return trips_of_days(
            days, network, router=options.router, speed_kmh=speed_kmh, seed=options.seed, scheduler=options.scheduler
        )

    def learn(self, data: Days, options: FitOptions) -> None:
        """Learn from the whole days `data`, with the seed, device and network of `options`."""
        if not isinstance(data, Days) or len(data) < _FEWEST_DAYS:
            raise TrajsimError(f"CSGAN learns from at least {_FEWEST_DAYS} whole days; give it GPS that covers them.")
        if not data.step_m.any():
            raise TrajsimError("No day leaves its cell, so there is no travel to learn; check the GPS and its `hours`.")
        network = options.network
        if network is not None:
            trips_of_days(data[:: len(data) // 200 + 1], network)  # a network of another city is refused now
        self._parts = fit_parts(data, self.config, options)
        self._earlier = ()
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
        date = self.nominal_date if options.date is None else clock.parse_date(options.date)
        return draw_days(self.parts, date, options)

    def draw(self, options: DrawOptions) -> TripStream:
        """Draw days, and turn them into trips.

        Args:
            options: `n` counts people, and only their trips that depart from `begin` to `end` are kept. `router`, a
                trip model, chooses the routes and times of those who drive.

        Returns:
            The trips, in order of departure.
        """
        router = opened(options.router)
        network = router.network if router and not self.has_network else self.network
        days = self.generate_days(options=replace(options, begin=None, end=None, router=None))
        trips = self._trips_of(days, network, options)
        begin_ms, end_ms = options.window_ms()
        since_ms = (clock.to_local(trips.depart_ms, trips.timezone) - begin_ms) % clock.DAY_MS
        kept = trips[since_ms < ((end_ms - begin_ms) % clock.DAY_MS or clock.DAY_MS)]
        moves = trips.report.balances["trips"]
        left_out = {**moves.left_out, "outside the requested hours": len(trips) - len(kept)}
        figures = {"rest_day": str(options.date)} if options.date and not len(days) else {}
        figures |= {"ends_moved": trips.report.get("ends_moved", 0)}
        report = Report(figures, trips=Balance(moves.came_in, len(kept), left_out))
        return TripStream(
            [replace(kept, report=report)], len(kept), {"people": len(days), NO_LANES: trips.report[NO_LANES]}
        )

    def to_checkpoint(self) -> Checkpoint:
        """Give all that the model's file must hold."""
        parts = self.parts
        summary = parts.summary | {"frame": asdict(parts.frame), "mode_names": parts.mode_names}
        arrays = dict(parts.arrays)
        for number, (network, road_map) in enumerate(self._earlier):
            own = prefixed(network=network_arrays(network), map=road_map.to_arrays())
            arrays |= prefixed(**{f"earlier/{number}": own})
        return Checkpoint(self.kind, asdict(self.config), summary, arrays, self._network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """Open the model that `to_checkpoint` gave this `checkpoint` for."""
        model = cls(**checkpoint.settings)
        summary = dict(checkpoint.summary)
        frame = Frame.from_dict(summary.pop("frame"))
        names = tuple(summary.pop("mode_names"))
        arrays = {name: each for name, each in checkpoint.arrays.items() if not name.startswith("earlier/")}
        model._parts = Parts(model.config, frame, names, migrated(arrays), summary)
        model._network = checkpoint.network
        earlier = list(takewhile(bool, (unprefixed(f"earlier/{number}", checkpoint.arrays) for number in count())))
        networks = [network_of_arrays(unprefixed("network", each)) for each in earlier]
        for each, old, new in zip(earlier, networks, [*networks[1:], checkpoint.network], strict=False):
            model._earlier += ((old, RoadMap.from_arrays(unprefixed("map", each), old, new or old)),)
        _ = model.parts.sampler  # so that weights which do not fit are reported now
        return model
