"""Open the files that a command names, as its options ask."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from trajsim._support import PathLike, Report, TrajsimError, clock, refuse_unused, stage
from trajsim.data import Days, Frame, Trips, TripStream, kind_of, read_days, stream_trips
from trajsim.evaluation.options import CompareOptions
from trajsim.loading.sumo_configuration import hours_of_a_run, network_in, seconds_in, settings_of
from trajsim.matching.options import RealDaysOptions, RealTripsOptions
from trajsim.models.contract import Model, opened
from trajsim.models.csgan.journeys import trips_of_days
from trajsim.models.options import DrawOptions
from trajsim.network import CityOptions, RoadNetwork, read_city
from trajsim.planning.opening import load_for_city
from trajsim.planning.options import AssignOptions
from trajsim.readers.routes.opening import read_trips, route_reader_for

Drawing = TypeVar("Drawing", bound=DrawOptions)
Window = TypeVar("Window", DrawOptions, AssignOptions, CompareOptions)


def in_scenario(city: CityOptions, sumocfg: PathLike | None) -> CityOptions:
    """The city, on the network of the user's scenario unless another is named."""
    return replace(city, net=network_in(sumocfg)) if sumocfg and not city.net else city


def within_scenario(drawing: Window, sumocfg: PathLike | None, zero_at: str | None = None) -> Window:
    """The options of drawing, with the hours of the user's scenario where they name none."""
    if getattr(drawing, "like", None) is not None or not (sumocfg or zero_at):
        return drawing
    settings = settings_of(sumocfg) if sumocfg else {}
    begin, end = hours_of_a_run(seconds_in(settings, "begin") or 0, seconds_in(settings, "end"), zero_at)
    return replace(drawing, begin=drawing.begin or begin, end=drawing.end or (None if drawing.begin else end))


def model_or_trips(path: Path, city: CityOptions, network: RoadNetwork | None = None) -> Model | Trips:
    """A model, or finished trips on the city's network or else on this one."""
    if kind_of(path) == "model":
        return load_for_city(path, city)
    return read_trips(path, read_city(city) if city.net or not network else network, vclass=city.vclass)


def with_router(drawing: Drawing, city: CityOptions) -> Drawing:
    """The options of drawing, with any `router` opened on the network that is named."""
    if not (isinstance(drawing.router, str | Path) and city.net):
        return drawing
    return replace(drawing, router=load_for_city(drawing.router, CityOptions(net=city.net)))


def makes_days(model: Model, drawing: DrawOptions, *, days: bool) -> bool:
    """Whether a model gives days: because those are asked for, or as there is no network to route them on."""
    return days or not (model.has_network or drawing.router)


def draw(model: Model, drawing: DrawOptions, city: CityOptions, *, days: bool) -> Days | TripStream:
    """A model's trips, or its days."""
    if makes_days(model, drawing, days=days):
        city.refuse_unused(["timezone"], "whole days")
        drawing.refuse_unused(model.draw_options, f"a {model.kind} model")
        return model.generate_days(options=drawing)
    return model.stream(options=with_router(drawing, city))


def exportable(
    path: Path, drawing: DrawOptions, city: CityOptions, *, days: bool, with_speeds: bool, from_s: float | None = None
) -> tuple[Days | Trips | Iterable[Trips], Model | Trips | None]:
    """What a model, a days file or a trips file gives for an export, and what knows its observed speeds.

    An export that counts vehicles `from_s` on also gets those that are under way, if it begins in a counted interval.
    """
    kind = kind_of(path)
    if kind == "model":
        model = load_for_city(path, city)
        drawing = model.with_files_opened(with_router(drawing, city), by_departure=True)
        if from_s is not None and drawing.under_way is None and _begins_in_a_count(model, drawing, from_s):
            drawing = replace(drawing, under_way=True)
        return draw(model, drawing, city, days=days), opened(drawing.router) or model
    if kind == "trips" or route_reader_for(path):
        refuse_unused(
            drawing.changed() | ({"days": True} if days else {}), ["through"], f"the finished trips in {path}"
        )
        if with_speeds or drawing.through or kind != "trips":
            trips = read_trips(path, read_city(city), vclass=city.vclass)
            if drawing.through:
                return TripStream([replace(trips, report=Report())], len(trips)).through(drawing.through), trips
            return trips, trips
        return stream_trips(path, read_city(city), vclass=city.vclass, by_departure=True), None
    if kind != "days":
        raise TrajsimError(f"{path} is not a model, a trips file or a days file; if it is GPS, run `trajsim match`.")
    stored = read_days(path)
    stored.frame.require_timezone(city.timezone)
    if days or not (city.net or drawing.router):
        refuse_unused(drawing.changed() | city.changed(), ["timezone"], f"the finished days in {path}")
        return stored, None
    drawing.refuse_unused(["router", "seed", "scheduler"], f"the finished days in {path}")
    if with_speeds and not drawing.router:
        raise TrajsimError("Days have no observed speeds; name a `router` that has, or drop `observed_speeds`.")
    router = load_for_city(Path(str(drawing.router)), city) if drawing.router else None
    network = router.network if router else read_city(city)
    return trips_of_days(stored, network, router=router, seed=drawing.seed, scheduler=drawing.scheduler), router


def _begins_in_a_count(model: Model, drawing: DrawOptions, from_s: float) -> bool:
    begin_ms = drawing.window_ms()[0]
    days = model.summary.get("calibration", {}).get("hours", {}).values()
    spans = [map(clock.parse_time, span.split("-")) for day in days for span in day["counted"]]
    is_plain = drawing.n is None and drawing.like is None and not drawing.tours
    return is_plain and begin_ms > 1000 * from_s and any(first <= begin_ms < last for first, last in spans)


def begin_of(sumocfg: PathLike | None) -> float:
    """The second at which the user's scenario begins, or else 0."""
    return (seconds_in(settings_of(sumocfg), "begin") or 0) if sumocfg else 0


def to_be_judged(path: Path, city: CityOptions) -> tuple[Any, Frame | None]:
    """A model, days, or trips whether or not they are drivable. Then the frame of its days, if it is judged by days."""
    if kind_of(path) == "model":
        model = load_for_city(path, city)
        return model, model.frame if model.makes_days else None
    if kind_of(path) == "days":
        days = read_days(path)
        return days, days.frame
    return read_trips(path, read_city(city), vclass=city.vclass, routes_checked=False), None


def real_days(paths: Sequence[Path], city: CityOptions, gps: RealDaysOptions, frame: Frame | None = None) -> list[Days]:
    from trajsim.matching.real_data import all_real_days

    city.refuse_unused(["timezone"], "whole days")
    return all_real_days(paths, replace(gps, frame=frame))


def real_trips(
    paths: Sequence[Path], city: CityOptions, gps: RealTripsOptions, network: RoadNetwork | None = None
) -> list[Trips]:
    from trajsim.matching.real_data import all_real_trips

    kind_of(paths[0])  # a wrong path is named before the network is read
    return all_real_trips(paths, network or read_city(city), gps)


def with_progress(title: str, stream: TripStream) -> Iterator[Trips]:
    with stage(title, stream.requested) as advance:
        for batch in stream:
            yield batch
            advance(len(batch))
