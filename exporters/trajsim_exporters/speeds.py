"""Speed limits by road and hour under which SUMO's vehicles take as long as the observed ones.

SUMO ignores a route's exit times. Nor is a road's length over its observed time the right limit: SUMO adds its own
braking, dawdling and signal waits, which the observed time already holds. So the limits share one factor, which is
found by driving a sample of the trips in SUMO. A low limit also lowers a road's capacity, so none falls under what its
traffic needs.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from trajsim import (
    Bools,
    DaysOff,
    Floats,
    Model,
    RoadNetwork,
    TrajsimError,
    TravelTimes,
    Trips,
    Zones,
    clock,
    loading,
    progress,
    sumo_programs,
    without_parking,
)
from trajsim_exporters.sumo_text import opening

SAMPLE = 4000  # trips are enough to know the mean duration
_TRIAL_TRIPS = 500
_TRIAL_HEADWAY_MS = 4000
_ROAD_HEADWAY_MS = 20_000  # on the busiest road, so that few follow a slower driver
_TRIALS = 3
_CLOSE_ENOUGH = 0.02
_NETWORK = "city.net.xml.gz"
_SLOWEST = 1.0  # m/s
_MOST_OVER_LIMIT = 1.5
_FACTORS = (0.5, 3.0)
_FEW_TRIPS = 300  # an hour; even the slowest lane carries them
_MOST_DRAWN = 30_000


@dataclass(frozen=True)
class ObservedSpeeds:
    network: RoadNetwork
    times: TravelTimes
    days_off: DaysOff
    source: Model | Trips  # whose traffic the limits must carry
    factor: float = 1.0
    _slowest: dict[int, Floats] = field(default_factory=dict)  # by period

    @classmethod
    def of(cls, source: Model | Trips, sample: Trips) -> "ObservedSpeeds":
        """The speeds that a model learned, or that some trips show. `sample` is like the trips to be driven."""
        if not hasattr(source, "network"):
            raise TrajsimError(f"`observed_speeds` is {source!r}; give the model or the trips whose speeds to set.")
        sample.network.require_same(source.network.fingerprint, "The source of the observed speeds")
        sample = without_parking(replace(sample, days_off=source.days_off))
        if isinstance(source, Trips):
            zones = Zones.from_trip_ends(source.network, source.first_edge, source.last_edge)
            times = TravelTimes.fit(without_parking(source), zones)
            return cls(sample.network, times, source.days_off, source)._calibrated(sample)
        if source.travel_times is None:
            raise TrajsimError(f"A {source.kind} model learns no speeds; drop `observed_speeds`.")
        if source.travel_times.is_plain:
            raise TrajsimError(
                "The model's times are guesses, as it has seen no GPS and no speeds that its map lacks; "
                "drop `observed_speeds`."
            )
        return cls(sample.network, source.travel_times, source.days_off, source)._calibrated(sample)

    def limits(self, instant_ms: int) -> Floats:
        """Each road's limit in m/s, in the local hour of this instant."""
        period = self.days_off.periods(np.array([instant_ms]), self.network.timezone)[0]
        speed = self.factor * self.network.length_m / self.times.seconds[period]
        if period not in self._slowest:
            self._slowest[period] = loading.slowest_limits(self.network, self._flows(instant_ms)).clip(_SLOWEST)
        return np.asarray(np.maximum(np.minimum(speed, _MOST_OVER_LIMIT * self.network.speed), self._slowest[period]))

    def _flows(self, instant_ms: int) -> Floats:
        """Estimate the source's vehicles on each road in the local hour of this instant, where they might fill one."""
        source = self.source
        if isinstance(source, Trips):
            then = source[source.period == self.days_off.periods(np.array([instant_ms]), source.timezone)[0]]
            return np.asarray(then.flows() / max(len(np.unique(clock.local_day(then.depart_ms, then.timezone))), 1))
        day, time_ms = divmod(int(clock.to_local(np.array([instant_ms]), self.network.timezone)[0]), clock.DAY_MS)
        date, begin_ms = clock.date_of(day), time_ms // clock.HOUR_MS * clock.HOUR_MS
        window = date, begin_ms, begin_ms + clock.HOUR_MS, self.network.timezone
        trips = sum(each.departures.within(*window).trips.sum() for each in source.segments)
        if trips < _FEW_TRIPS:
            return np.zeros(len(self.network))
        scale = min(_MOST_DRAWN / trips, 1)
        begin, end = map(clock.format_time, window[1:3])
        return np.asarray(source.generate(date=date, begin=begin, end=end, scale=scale).flows() / scale)

    def signs(self, zero_ms: int, needed: dict[int, Bools]) -> Iterator[str]:
        """A SUMO additional file of variable speed signs, for the roads `needed` in each hour after `zero_ms`."""
        hours = sorted(needed)
        limits = np.stack([self.limits(zero_ms + hour * clock.HOUR_MS).astype(np.float32) for hour in hours], axis=1)
        wanted = np.stack([needed[hour] for hour in hours], axis=1)
        tables = self.network.tables
        yield opening("additional", "additional_file", "Written by trajsim: observed speeds by road and hour.")
        for road in np.flatnonzero(wanted.any(axis=1)).tolist():
            lanes = quoteattr(" ".join(self.network.lane_ids(road)))
            yield f"    <variableSpeedSign id={quoteattr(f'trajsim_{tables.edge_ids[road]}')} lanes={lanes}>\n"
            for at in np.flatnonzero(wanted[road]):
                yield f'        <step time="{3600 * hours[at]}" speed="{limits[road, at]:.2f}"/>\n'
            yield "    </variableSpeedSign>\n"
        yield "</additional>\n"

    def _calibrated(self, sample: Trips) -> "ObservedSpeeds":
        """Drive a few of the trips, at the speeds of their busiest hour, until they take as long as they should."""
        level = sample.duration_s.sum(dtype=float) / self.times.expected(sample.paths, sample.period).sum(dtype=float)
        trial = sample[np.random.default_rng(0).permutation(len(sample))[:_TRIAL_TRIPS]]
        busiest = sample.period == np.bincount(sample.period).argmax()
        instant = int(sample.depart_ms[busiest][0])
        zero_ms = clock.midnight_before(instant, sample.timezone)
        hour = (instant - zero_ms) // clock.HOUR_MS
        headway_ms = max(_TRIAL_HEADWAY_MS, int(_ROAD_HEADWAY_MS * trial.flows().max() / len(trial)))
        trial = replace(trial, depart_ms=zero_ms + hour * clock.HOUR_MS + headway_ms * np.arange(len(trial)))
        period = np.full(len(trial), sample.period[busiest][0])
        wanted = level * self.times.expected(trial.paths, period).sum(dtype=float) / len(trial)
        speeds = self
        with progress.stage("Fitting observed speeds in SUMO"), sumo_programs.temporary_folder() as folder:
            self.network.save(folder / _NETWORK)
            for _ in range(_TRIALS):
                ratio = _mean_duration(trial, folder, speeds.signs(zero_ms, {hour: trial.flows() > 0})) / wanted
                # Part of a trip's time does not shrink with speed, so the factor must move more than the ratio.
                speeds = replace(speeds, factor=float(np.clip(speeds.factor * ratio**1.3, *_FACTORS)))
                if abs(ratio - 1) < _CLOSE_ENOUGH:
                    break
        if abs(ratio - 1) > 0.1:
            progress.log.warning(
                "Speed limits can't close the gap: SUMO takes %.2f times as long as was observed.", ratio
            )
        return speeds


def _mean_duration(trips: Trips, folder: Path, signs: Iterable[str]) -> float:
    """Drive some `trips` in SUMO, on the network in a `folder` and under these `signs`."""
    (folder / "speeds.xml").write_text("".join(signs), encoding="utf-8")
    settings = f'<net-file value="{_NETWORK}"/><additional-files value="speeds.xml"/>'
    (folder / "signs.sumocfg").write_text(f"<configuration>{settings}</configuration>")
    plain = Trips.from_routes(trips.network, map(trips.route, range(len(trips))), depart_ms=trips.depart_ms)
    return float(loading.load(plain, mesosim=False, sumocfg=folder / "signs.sumocfg").driven().duration_s.mean())
