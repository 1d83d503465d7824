"""`TSTrajGen`: a trip is three draws, of when and between where, of which way, and of how fast."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import clock
from trajsim.arrays import Bools, Ints
from trajsim.errors import TrajsimError
from trajsim.files import PathLike
from trajsim.models.checkpoint import Checkpoint, arrays_of
from trajsim.models.contract import Model, Time, TripStream, checked_count, checked_seed
from trajsim.models.demand import Demand
from trajsim.models.departures import SHARD, Departures
from trajsim.models.devices import drawing_device
from trajsim.models.journal import Journal
from trajsim.models.travel_time import TravelTimes
from trajsim.models.tstrajgen.config import TSTrajGenConfig
from trajsim.models.tstrajgen.drawing import Drawer, Wishes
from trajsim.models.tstrajgen.routes import Decode, RouteChoice, checked_decode
from trajsim.models.weights import prefixed, unprefixed
from trajsim.models.zones import zones_of
from trajsim.network import RoadNetwork
from trajsim.network.areas import Places, roads_at
from trajsim.progress import stage
from trajsim.trips import Origin, Trips, in_batches
from trajsim.workers import workers

_SHARDS_FOR_A_GPU = 8


@dataclass(frozen=True)
class Parts:
    """What a fitted model consists of."""

    departures: Departures
    demand: Demand
    routes: RouteChoice
    travel_times: TravelTimes
    summary: dict[str, Any]


class _Shard(NamedTuple):
    """Trips that still need their routes."""

    trip_id: pa.StringArray
    depart_ms: Ints
    wishes: Wishes


class _Way(NamedTuple):
    """How a request's trips are drawn."""

    demand: Demand
    origin: Origin
    seed: int
    closed: Bools
    decode: Decode = "sample"
    device: str = "cpu"
    scheduler: str | None = None


def _new_shards(departures: Iterable[tuple[Ints, Ints]], seed: int) -> Iterator[_Shard]:
    for number, (depart_ms, period) in enumerate(departures):
        numbers = pa.array(number * SHARD + np.arange(len(period))).cast(pa.string())
        yield _Shard(pc.binary_join_element_wise(f"s{seed}", numbers, "-"), depart_ms, Wishes(number, period))


class TSTrajGen(Model):
    """Routes on roads, by TS-TrajGen. The keyword settings are those of `TSTrajGenConfig`."""

    kind = "ts-trajgen"

    def __init__(self, **settings: Any) -> None:
        self.config = TSTrajGenConfig(**settings)
        self._parts: Parts | None = None

    @classmethod
    def of(cls, parts: Parts) -> Self:
        """A model from parts that were fitted elsewhere."""
        model = cls(attention=parts.routes.attention)
        model._parts = parts
        return model

    @property
    def parts(self) -> Parts:
        return self.trained(self._parts)

    @property
    def network(self) -> RoadNetwork:
        return self.parts.routes.network

    @property
    def nominal_date(self) -> dt.date:
        return clock.date_of(int(self.parts.departures.nominal_day[0]))

    @property
    def travel_times(self) -> TravelTimes:
        return self.parts.travel_times

    def fit(self, data: Trips, *, seed: int = 0, device: str = "auto", journal: PathLike | None = None) -> Self:
        """Learn from real trips, on `device` (auto, cpu or cuda).

        With a `journal` folder, training notes its state there, and the same call resumes from it.
        """
        from trajsim.models.torch_tools import choose_device
        from trajsim.models.tstrajgen.fitting import fit_routes

        if not isinstance(data, Trips) or not len(data):
            raise TrajsimError("There are no trips to learn from; match some GPS to the network first.")
        seed, network = checked_seed(seed), data.network
        of_the_class = data.vclasses == network.vclass
        trips = (data if of_the_class.all() else data[of_the_class]).checked()
        if not len(trips):
            raise TrajsimError(f"None of the trips is made by {network.vclass}; choose their class with --vclass.")
        run = repr((self.config, seed, network.fingerprint, network.vclass))
        notes = Journal(journal, run, trips.edges, trips.offsets, trips.period, network.fastest_costs)
        zones = zones_of(trips, seed)
        arrays, training = fit_routes(trips, zones[0], self.config, seed, choose_device(device), notes)
        routes = RouteChoice(network, arrays, self.config.attention)
        with stage("Learning demand and travel times"):
            departures = Departures.fit(trips.depart_ms, trips.timezone)
            demand = Demand.fit(trips, zones, routes.router.terrain.priced, routes.sampled_metres, seed)
            travel_times = TravelTimes.fit(trips, demand.zone)
        learned_from = {
            "trips": len(trips),
            "trips_by_other_modes_left_out": len(data) - len(trips),
            "days": dict(zip(clock.DAY_TYPES, departures.days.tolist(), strict=True)),
            "trips_per_day": round(departures.trips_per_day),
            "nominal_date": clock.date_of(int(departures.nominal_day[0])).isoformat(),
            "zones": len(demand.pairs),
        }
        summary = {"data": learned_from, "training": {"seed": seed, **training}}
        self._parts = Parts(departures, demand, routes, travel_times, summary)
        return self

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
        like: Trips | TripStream | None = None,
        decode: Decode = "sample",
        close: Places = (),
    ) -> TripStream:
        """See `Model.stream`. In addition:

        `like` keeps each of those trips' id, ends and departure, in their order, and draws the rest.
        `decode` samples routes, or takes the likeliest (`best`), or goes by way of regions (`two-stage`).
        `close` names roads to avoid, by edge id or GeoJSON area. Trips that begin or end on them, or that
        they cut off, are left out and counted in the report; the others keep their ends and departures.
        """
        checked_decode(decode)
        if decode != "sample" and device == "cuda":
            raise TrajsimError(f"--decode {decode} searches one route at a time, on the CPU; drop --device cuda.")
        seed, closed = checked_seed(seed), roads_at(self.network, close)
        window = clock.parse_time(begin), clock.parse_time(end)
        if like is None:
            day = None if date is None else clock.parse_date(date)
            timetable = self.parts.departures.timetable(day, *window, self.network.timezone)
            count = checked_count(n, timetable.trips.sum(), scale)
            shards, origin = _new_shards(timetable.shards(count, seed), seed), self._origin
        elif (n, date, window, scale) != (None, None, (0, clock.DAY_MS), 1):
            raise TrajsimError("--like fixes the trips' number and times; drop -n, --date, --begin, --end and --scale.")
        else:
            count = len(like) if isinstance(like, Trips) else like.requested
            shards, origin = self._shards_like([like] if isinstance(like, Trips) else like), "like-real"
        device = drawing_device(device, count * (decode == "sample"), scheduler)
        way = _Way(self.parts.demand, origin, seed, closed, decode, device, scheduler)
        return TripStream(self._fulfil(shards, way), count)

    def surge(self, depart_ms: Ints, *, origin: Places = (), destination: Places = (), seed: int = 0) -> TripStream:
        """Trips at these departures that begin in `origin`, end in `destination`, or both.

        Each is a list of edge ids or GeoJSON areas. The other end follows the model's demand.
        """
        demand, network, seed = self.parts.demand, self.network, checked_seed(seed)
        for end, places in enumerate((origin, destination)):
            if (roads := roads_at(network, places)).any():
                if not (roads & network.allowed).any():
                    raise TrajsimError(f"None of the surge's roads allows {network.vclass}; choose other roads.")
                demand = demand.confined(end, roads & network.allowed)
        departures = (depart_ms[start : start + SHARD] for start in range(0, len(depart_ms), SHARD))
        shards = _new_shards(((each, clock.period_of(each, network.timezone)) for each in departures), seed)
        return TripStream(self._fulfil(shards, _Way(demand, self._origin, seed, roads_at(network, ()))), len(depart_ms))

    @property
    def _origin(self) -> Origin:
        return "private" if self.parts.summary.get("origin") == "private" else "synthetic"

    def _shards_like(self, batches: Iterable[Trips]) -> Iterator[_Shard]:
        for number, trips in enumerate(in_batches(batches, SHARD)):
            self.network.require_same(trips.network.fingerprint, "The table of trips to be like")
            period, ends = clock.period_of(trips.depart_ms, self.network.timezone), (trips.first_edge, trips.last_edge)
            yield _Shard(trips.trip_id, trips.depart_ms, Wishes(number, period, np.stack(ends)))

    def _fulfil(self, shards: Iterator[_Shard], way: _Way) -> Iterator[Trips]:
        parts, network, made = self.parts, self.network, False
        how: dict[str, Any] = {"seed": way.seed, "decode": way.decode, "closed": way.closed, "device": way.device}
        groups = iter(lambda: list(islice(shards, 1 if way.device == "cpu" else _SHARDS_FOR_A_GPU)), [])
        with workers(partial(Drawer, way.demand, parts.routes, parts.travel_times, **how), way.scheduler) as run:
            for group, results in run((group, [shard.wishes for shard in group]) for group in groups):
                for (ids, depart_ms, _), (left_out, kept, paths, exit_s) in zip(group, results, strict=True):
                    report, made = {cause: ids.take(rows).to_pylist() for cause, rows in left_out.items()}, True
                    yield Trips(network, ids.take(kept), depart_ms[kept], *paths, exit_s, way.origin, report=report)
        if not made:
            yield replace(Trips.from_routes(network, []), origin=way.origin)

    def to_checkpoint(self) -> Checkpoint:
        parts = self.parts
        arrays = prefixed(
            departures=arrays_of(parts.departures),
            demand=arrays_of(parts.demand),
            routes=parts.routes.arrays,
            travel_times=arrays_of(parts.travel_times),
        )
        return Checkpoint(self.kind, asdict(self.config), parts.summary, arrays, self.network)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        if checkpoint.network is None:
            raise ValueError("the network is missing")
        model, arrays = cls(**checkpoint.settings), checkpoint.arrays
        model._parts = Parts(
            Departures(**unprefixed("departures", arrays)),
            Demand(**unprefixed("demand", arrays)),
            RouteChoice(checkpoint.network, unprefixed("routes", arrays), model.config.attention),
            TravelTimes(**unprefixed("travel_times", arrays)),
            checkpoint.summary,
        )
        if {len(model.parts.demand.zone), len(model.parts.routes.router.policy.node_input)} != {len(model.network)}:
            raise ValueError("the demand does not fit the network")
        return model
