"""What every model does: `fit`, `generate`, `save` and `load`."""

import datetime as dt
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, TypeVar

import pyarrow as pa

from trajsim._support import Array, Ints, Options, PathLike, Registry, TrajsimError, open_parquet
from trajsim.data import Days, DaysOff, Frame, Provenance, Trips, TripStream, stream_trips
from trajsim.models.checkpoint import Checkpoint, read_checkpoint, reporting_damage, write_checkpoint
from trajsim.models.options import DrawOptions, FitOptions
from trajsim.models.route_choice import RouteChoice
from trajsim.models.segments import Segment
from trajsim.models.shards import segment_numbers
from trajsim.models.travel_times import TravelTimes
from trajsim.network import Changes, Places, RoadNetwork
from trajsim.readers.routes.opening import read_trips, route_reader_for

Fitted = TypeVar("Fitted")


class Model(ABC):
    """A generative model. Its settings go to the constructor, and the work is done in `fit`.

    Args:
        config: The settings, as an instance of the model's `config_type`.
        **settings: The same settings, one by one.
    """

    kind: ClassVar[str]  # its name in the registry, and in its files
    learns_from: ClassVar[Literal["trips", "days"]] = "trips"
    config_type: ClassVar[type[Options]] = Options  # each field is also a flag of `trajsim train`
    fit_options: ClassVar[Collection[str]] = ("seed",)  # the `FitOptions` that it acts on; any other is refused
    draw_options: ClassVar[Collection[str]] = ("n", "seed")  # the same of `DrawOptions`
    makes_days: ClassVar[bool] = False  # whether it has `generate_days`, and a `frame` for those

    provenance: Provenance = "synthetic"  # of the trips that it draws
    segments: Sequence[Segment] = ()  # its kinds of traffic, if it is a trip model
    has_network = True  # a model of days may have none
    frame: Frame

    def __init__(self, config: Options | None = None, **settings: Any) -> None:
        self.config: Any = self.config_type.of(config, **settings)

    # What a subclass provides

    @abstractmethod
    def learn(self, data: Any, options: FitOptions) -> None:
        """Learn from real `data`. `fit` calls this, once it has checked the `options`."""

    @abstractmethod
    def draw(self, options: DrawOptions) -> TripStream:
        """Draw trips in order of departure. `stream` calls this, once it has checked the `options`."""

    @property
    @abstractmethod
    def network(self) -> RoadNetwork:
        """The network that the model's trips drive on."""

    @property
    @abstractmethod
    def nominal_date(self) -> dt.date:
        """The date that an average day is given."""

    @abstractmethod
    def to_checkpoint(self) -> Checkpoint:
        """All that the model's file must hold."""

    @classmethod
    @abstractmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """The model that `to_checkpoint` gave this `checkpoint` for."""

    @property
    def summary(self) -> dict[str, Any]:
        """What `trajsim train` and `trajsim info` show of the data and the training."""
        return {}

    @property
    def route_choice(self) -> RouteChoice | None:
        """The choice of routes between given ends, if this kind of model has one. Detours follow it."""
        return None

    @property
    def travel_times(self) -> TravelTimes | None:
        """The times by road and hour, if this kind of model learns them. Observed speeds follow them."""
        return None

    @property
    def days_off(self) -> DaysOff:
        """The days on which `route_choice` and `travel_times` are those of a weekend."""
        return DaysOff()

    def has_learned_from(self, trips: Trips) -> bool:
        """Tell whether many of `trips` are known to be among the model's training data."""
        return False

    @property
    def needs_observed_speeds(self) -> bool:
        """Whether calibration found that its map lacks what slows the traffic, so that SUMO needs speed signs."""
        return bool(self.summary.get("calibration", {}).get("needs_observed_speeds"))

    def why_at_rest(self, date: dt.date) -> str | None:
        """Say why no trip at all departs on a `date`, or give None if some do."""
        return None

    def on(self, network: RoadNetwork) -> Self:
        """Give the same model, with its days' trips on a `network`, if it `makes_days`."""
        raise TrajsimError(f"A {self.kind} model has a network of its own; carry it onto another with `trajsim adapt`.")

    def carried(self, changes: Changes, figures: Mapping[str, Any]) -> "Model":
        """Give the same model on the new network of some `changes`, with their `figures` in its summary."""
        raise TrajsimError(f"A {self.kind} can't follow a change of network; generate trips from it, and adapt those.")

    def generate_days(self, n: int | None = None, options: DrawOptions | None = None, **keywords: Any) -> Days:
        """Draw `n` whole days by some `options` or `keywords`, if it `makes_days`."""
        raise TrajsimError(f"A {self.kind} model makes trips, not days; drop `days`, or give it trips.")

    def surge(self, depart_ms: Ints, *, origin: Places = (), destination: Places = (), seed: int = 0) -> TripStream:
        """Draw extra trips at `depart_ms` from an `origin` or to a `destination`, by a `seed`. A trip model can."""
        raise TrajsimError("A surge is drawn from a trip model; give the injector one, or a `router`.")

    # What users call

    def route_choices(self, trip_ids: pa.StringArray, vclasses: Array) -> list[RouteChoice | None]:
        """Give the route choice of each of the trips with these `trip_ids` and `vclasses`, if it has one for that."""
        if not self.segments:
            own = self.route_choice
            return [own if own and own.network.vclass == vclass else None for vclass in vclasses]
        of_segments = [*(each.route_choice for each in self.segments), None]
        return [of_segments[number] for number in segment_numbers(self.segments, trip_ids, vclasses).tolist()]

    def fit(self, data: Any, options: FitOptions | None = None, **keywords: Any) -> Self:
        """Learn from real data.

        Args:
            data: `Trips` or `Days`, whichever the model learns from.
            options: How this run of training goes.
            **keywords: The same options, one by one. `seed` starts the random numbers. `device` is auto, cpu or cuda.
                With a `journal` folder, training notes its state there, and the same call resumes from it. A trip
                model takes your own `zones`, and `weekend`, `holidays`, `day_types` and `logged` to override the
                calendar that it finds. A model of days takes the `network` for its trips. With `keep_habits`, what
                fewer than three people share is not blurred, and the model is like-real.

        Returns:
            This model.
        """
        options = FitOptions.of(options, **keywords)
        options.refuse_unused(self.fit_options, f"a {self.kind} model")
        self.learn(data, options)
        return self

    def stream(self, n: int | None = None, options: DrawOptions | None = None, **keywords: Any) -> TripStream:
        """Draw trips in order of departure, in batches, so that any number needs little memory.

        Args:
            n: How many trips; for CSGAN, people. By default, as many as the data has in the same hours.
            options: What to draw.
            **keywords: The same options, one by one; see `DrawOptions`. The same `seed` gives the same trips, here
                or on the workers of a Dask `scheduler`. Without a `date`, the day is an average one of the data.
                Departures lie from `begin` to `end`, which is on the next day unless it is after `begin`.

        Returns:
            The batches. Once they are read, its `report` counts the trips that were left out.
        """
        options = DrawOptions.of(options, n=n, **keywords)
        options.refuse_unused([*self.draw_options, "through"], f"a {self.kind} model")
        stream = self.draw(self.with_files_opened(replace(options, through=None)))
        return stream if options.through is None else stream.through(options.through)

    def generate(self, n: int | None = None, options: DrawOptions | None = None, **keywords: Any) -> Trips:
        """The trips of `stream`, with the same `n`, `options` and `keywords`, as one table."""
        return self.stream(n, options, **keywords).collect()

    def with_files_opened(self, options: DrawOptions, *, by_departure: bool = False) -> DrawOptions:
        """`options`, with the trips or the model in place of a path in `like` or `router`.

        The trips keep their file's order, unless they are wanted `by_departure`.
        """
        options = replace(options, router=opened(options.router))
        if isinstance(options.like, str | os.PathLike) and "like" in self.draw_options:
            if route_reader_for(options.like):
                trips = read_trips(options.like, self.network, routes_checked=False)
                return replace(options, like=trips.sorted() if by_departure else trips)
            with open_parquet(options.like) as file:
                count = file.metadata.num_rows
            batches = stream_trips(options.like, self.network, by_departure=by_departure, routes_checked=False)
            options = replace(options, like=TripStream(batches, count))
        return options

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write one self-contained `.trajsim` file at `path`. Only `force` lets it replace another kind of file."""
        write_checkpoint(self.to_checkpoint(), path, force=force)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open the `.trajsim` file at `path`, which must hold this kind of model."""
        checkpoint = read_checkpoint(path)
        kind = cls if getattr(cls, "kind", None) == checkpoint.kind else MODELS[checkpoint.kind]
        if not issubclass(kind, cls):
            raise TrajsimError(f"{path} holds a {checkpoint.kind} model; open it with trajsim.load.")
        with reporting_damage(path):
            return kind.from_checkpoint(checkpoint)

    @staticmethod
    def trained(parts: Fitted | None) -> Fitted:
        """`parts`, unless they are None because the model has not learned them yet."""
        if parts is None:
            raise TrajsimError("The model has not been trained; call fit first, or load a saved one.")
        return parts


MODELS = Registry[Model]("trajsim.models", "model")


def load(path: PathLike) -> Model:
    """Open the `.trajsim` file at `path`, whichever model it holds."""
    return Model.load(path)


def opened(model: Model | PathLike | None) -> Model | None:
    """Give a `model` that an option holds, opening it if it is the path of one."""
    return load(model) if isinstance(model, str | os.PathLike) else model
