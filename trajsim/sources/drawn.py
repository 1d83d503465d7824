"""Trips and days to write or score: drawn from a model by a command line's options, or read from a file."""

from collections.abc import Callable, Iterable
from inspect import signature
from typing import Any, NamedTuple

from trajsim import trip_files
from trajsim.days import Days, read_days
from trajsim.errors import TrajsimError
from trajsim.files import PathLike
from trajsim.models.contract import Model, TripStream, load
from trajsim.models.csgan.journeys import trips_of_days
from trajsim.models.csgan.model import CSGAN
from trajsim.network import RoadNetwork, read_network
from trajsim.parquet import open_parquet
from trajsim.sources.kinds import kind_of
from trajsim.trips import Trips


def network_for(*, net: PathLike | None, vclass: str | None, timezone: str | None) -> RoadNetwork:
    if net is None:
        raise TrajsimError("Trips and GPS need their SUMO network; name it with --net.")
    return read_network(net, vclass=vclass or "passenger", timezone=timezone)


def model_for(path: PathLike, *, net: PathLike | None, vclass: str | None, timezone: str | None) -> Model:
    """The model in `path`, once it is known to agree with what the user says of the city."""
    model = load(path)
    if isinstance(model, CSGAN) and not model.has_network:
        return model.on(read_network(net, vclass=vclass or "passenger")) if net else model
    if net:
        read_network(net, vclass=model.network.vclass).require_same(model.network.fingerprint, str(path))
    for option, given in (("vclass", vclass), ("timezone", timezone)):
        if given not in (None, trained := getattr(model.network, option)):
            raise TrajsimError(f"{path} was trained with --{option} {trained}; drop the option or train again.")
    return model


def scored_source(path: PathLike, network: Callable[[], RoadNetwork]) -> Trips | Days:
    """Generated days, or generated trips whether or not they are drivable."""
    return read_days(path) if kind_of(path) == "days" else trip_files.read_trips(path, network(), routes_checked=False)


def drawing_for(model: Model, options: dict[str, Any], *, by_departure: bool = False) -> dict[str, Any]:
    """A command line's options for drawing, as keywords of this model's `stream`."""
    options = dict(options)
    for name in options.keys() - signature(model.stream).parameters.keys():
        raise TrajsimError(f"A {model.kind} model takes no --{name}; drop it.")
    if "like" in options:
        with open_parquet(options["like"]) as file:
            count = file.metadata.num_rows
        batches = trip_files.stream_trips(
            options["like"], model.network, by_departure=by_departure, routes_checked=False
        )
        options["like"] = TripStream(batches, count)
    if "router" in options:
        options["router"] = load(options["router"])
    if isinstance(mix := options.get("mix"), str):
        parts = [part.rpartition("=") for part in mix.split(",")]
        try:
            options["mix"] = (
                {int(n): float(share) for n, _, share in parts} if "=" in mix else [float(p[2]) for p in parts]
            )
        except ValueError:
            raise TrajsimError(f"--mix {mix} is no list of shares; write it as 0.5,0.3,0.2 or as 0=1,2=3.") from None
    return options


class Output(NamedTuple):
    content: Days | Trips | Iterable[Trips]
    speeds: Model | Trips | None = None  # what knows its observed speeds


def drawn(model: Model, keywords: dict[str, Any], *, days: bool) -> Days | TripStream:
    """A model's trips; or its days, if those are asked for or there is no network to route them on."""
    if not isinstance(model, CSGAN):
        if days:
            raise TrajsimError(f"A {model.kind} model makes trips, not days; drop --days.")
    elif days or not (model.has_network or "router" in keywords):
        for name in keywords.keys() - signature(model.generate_days).parameters.keys():
            raise TrajsimError(
                f"--{name} applies to trips, and these are whole days; drop it, or ask for trips with --net."
            )
        return model.generate_days(**keywords)
    return model.stream(**keywords)


def to_export(path: PathLike, options: dict[str, Any], *, days: bool, with_speeds: bool, **city: Any) -> Output:
    """What a model, a days file or a trips file gives for an export. `city` holds the keywords of `model_for`."""
    if (kind := kind_of(path)) == "model":
        keywords = drawing_for(model := model_for(path, **city), options, by_departure=True)
        return Output(drawn(model, keywords, days=days), keywords.get("router", model))
    if kind not in ("trips", "days"):
        raise TrajsimError(f"{path} is not a model, a trips file or a days file; if it is GPS, run `trajsim match`.")
    routed = kind == "days" and not days and bool(city["net"] or "router" in options)
    unused = options.keys() - ({"router", "seed", "scheduler", "device"} if routed else set())
    for name in [*sorted(unused), *["days"] * (days and kind != "days")]:
        flag = "-n" if name == "n" else f"--{name}"
        raise TrajsimError(f"{flag} applies to a model, and {path} holds finished trips or days; drop it.")
    if kind == "days" and with_speeds and "router" not in options:
        raise TrajsimError("Days have no observed speeds; name a model that has with --router, or drop the option.")
    if kind == "days" and not routed:
        return Output(read_days(path))
    options = dict(options)
    router = model_for(options.pop("router"), **city) if "router" in options else None
    roads, vclass = router.network if router else network_for(**city), city["vclass"]
    if routed:
        return Output(trips_of_days(read_days(path), roads, router=router, **options), router)
    if with_speeds:
        return Output(trips := trip_files.read_trips(path, roads, vclass=vclass), trips)
    return Output(trip_files.stream_trips(path, roads, vclass=vclass, by_departure=True))
