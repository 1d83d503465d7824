"""`TSTrajGen`: a trip is three draws, of when and between where, of which way, and of how fast."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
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
from trajsim.models.journal import Journal, prefixed, unprefixed
from trajsim.models.travel_time import TravelTimes
from trajsim.models.tstrajgen.config import TSTrajGenConfig
from trajsim.models.tstrajgen.routes import Decode, RouteChoice, checked_decode
from trajsim.network import RoadNetwork
from trajsim.network.areas import Places, roads_at
from trajsim.progress import stage
from trajsim.trips import Origin, Trips

_ENDS_STREAM, _ROUTE_STREAM = 2, 3  # `Timetable.shards` uses 0 and 1


@dataclass(frozen=True)
class Parts:
    """What a fitted model consists of."""

    departures: Departures
    demand: Demand
    routes: RouteChoice
    travel_times: TravelTimes
    summary: dict[str, Any]


class _Wishes(NamedTuple):
    """One shard of trips that still need their routes."""

    trip_id: pa.StringArray
    depart_ms: Ints
    period: Ints
    ends: Ints  # (2, trips)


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
        trips = data[data.vclasses == network.vclass].checked()
        if not len(trips):
            raise TrajsimError(f"None of the trips is made by {network.vclass}; choose their class with --vclass.")
        run = repr((self.config, seed, network.fingerprint, network.vclass))
        notes = Journal(journal, run, trips.edges, trips.offsets, trips.period, network.fastest_costs)
        arrays, training = fit_routes(trips, self.config, seed, choose_device(device), notes)
        routes = RouteChoice(network, arrays, self.config.attention)
        with stage("Learning demand and travel times"):
            departures = Departures.fit(trips.depart_ms, trips.timezone)
            demand = Demand.fit(trips, routes.router.terrain.priced, routes.sampled_metres, seed)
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
        like: Trips | None = None,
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
        seed, closed = checked_seed(seed), roads_at(self.network, close)
        window = clock.parse_time(begin), clock.parse_time(end)
        if like is not None:
            if (n, date, window, scale) != (None, None, (0, clock.DAY_MS), 1):
                raise TrajsimError(
                    "--like fixes the trips' number and times; drop -n, --date, --begin, --end and --scale."
                )
            self.network.require_same(like.network.fingerprint, "The table of trips to be like")
            wishes = self._wishes_like(replace(like, network=self.network))
            return TripStream(self._fulfil(wishes, "like-real", seed, decode, closed), len(like))
        day = None if date is None else clock.parse_date(date)
        timetable = self.parts.departures.timetable(day, *window, self.network.timezone)
        count = checked_count(n, timetable.trips.sum(), scale)
        wishes = self._new_wishes(self.parts.demand, timetable.shards(count, seed), seed)
        return TripStream(self._fulfil(wishes, self._origin, seed, decode, closed), count)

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
        shards = (depart_ms[start : start + SHARD] for start in range(0, len(depart_ms), SHARD))
        wishes = self._new_wishes(demand, ((each, clock.period_of(each, network.timezone)) for each in shards), seed)
        return TripStream(self._fulfil(wishes, self._origin, seed, "sample", roads_at(network, ())), len(depart_ms))

    @property
    def _origin(self) -> Origin:
        return "private" if self.parts.summary.get("origin") == "private" else "synthetic"

    def _wishes_like(self, trips: Trips) -> Iterator[_Wishes]:
        ends = np.stack([trips.first_edge, trips.last_edge])
        for start in range(0, len(trips), SHARD):
            rows = slice(start, start + SHARD)
            yield _Wishes(trips.trip_id[rows], trips.depart_ms[rows], trips.period[rows], ends[:, rows])

    def _new_wishes(self, demand: Demand, departures: Iterable[tuple[Ints, Ints]], seed: int) -> Iterator[_Wishes]:
        priced = self.parts.routes.router.terrain.priced
        for shard, (depart_ms, period) in enumerate(departures):
            rng = np.random.default_rng([seed, _ENDS_STREAM, shard])
            numbers = pa.array(shard * SHARD + np.arange(len(period))).cast(pa.string())
            ids = pc.binary_join_element_wise(f"s{seed}", numbers, "-")
            yield _Wishes(ids, depart_ms, period, demand.draw(self.network, priced, period, rng))

    def _fulfil(
        self, shards: Iterable[_Wishes], origin: Origin, seed: int, decode: Decode, closed: Bools
    ) -> Iterator[Trips]:
        network, parts, shard = self.network, self.parts, -1
        router = parts.routes.avoiding(closed)
        for shard, (ids, depart_ms, period, ends) in enumerate(shards):
            rng = np.random.default_rng([seed, _ROUTE_STREAM, shard])
            key, luck = rng.integers(2**63, size=len(period)), rng.random(len(period))
            paths = parts.routes.routes(router, decode, ends, period, key)
            kept, left_out = np.ones(len(period), np.bool_), {}
            for cause, hit in (
                (f"begins or ends on a road that {network.vclass} may not use", ~network.allowed[ends].all(axis=0)),
                ("begins on a closed road", closed[ends[0]]),
                ("ends on a closed road", closed[ends[1]]),
                ("cut off from its destination", paths.sizes == 0),
            ):
                left_out[cause] = ids.filter(kept & hit).to_pylist()
                kept &= ~hit
            paths = paths.take(np.flatnonzero(kept))
            exit_s = parts.travel_times.draw(network, paths, period[kept], luck[kept], rng)
            yield Trips(network, ids.filter(kept), depart_ms[kept], *paths, exit_s, origin, report=left_out)
        if shard < 0:
            yield replace(Trips.from_routes(network, []), origin=origin)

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
