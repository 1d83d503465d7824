"""Drive a model's counted hours, by the queue model or in SUMO, and see what passes the counts."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Floats, Ints, TrajsimError, clock
from trajsim._support.compiled import thread_count
from trajsim.data import DAY_S, Counts, Trips
from trajsim.loading import LinkFlows
from trajsim.loading.loader import Loader, all_in_sumo
from trajsim.loading.sumo_configuration import seconds_in
from trajsim.loading.sumo_engine import MESOSCOPIC, MICROSCOPIC
from trajsim.models.contract import Model
from trajsim.models.demand.calendar import SLOTS
from trajsim.models.options import DrawOptions
from trajsim.models.travel_times import TravelTimes
from trajsim.planning.calibration.slices import SLOT_S, SLOTS_AN_HOUR, counted_slots

WARM_UP_S = 1800
_CLEARING_S = 600  # after the last departure; what happens later passes no count
_MOST_TRIPS = 60_000  # in a window, unless its busiest hour has more
_MOST_WINDOWS = 4
_MOST_MICROSCOPIC_S = 120.0
_PATIENCE = 2.0  # a whole city is always checked, which takes longer than other commands wait
_MESOSCOPIC_SHARE = 0.25  # of the time of a microscopic run
_TRIPS_FOR_ONE_SEED = 30_000  # with fewer, a lone window is driven twice, side by side
_CROSSING_SPEED = 8.0  # m/s, within a junction
_FEWEST_TIMED = 5  # vehicles on a road, and roads in a town
_TOO_QUICK = 0.8  # of the observed time


class Window(NamedTuple):
    """A span of counted time that is driven, after a warm-up."""

    is_off: bool
    warm_up_from_s: int
    begin_s: int
    end_s: int
    trips: float  # about so many depart in it

    def __str__(self) -> str:
        span = "-".join(clock.format_time(1000 * each) for each in (self.begin_s, self.end_s))
        return span + " on a day off" * self.is_off


class Run(NamedTuple):
    window: Window
    drawn: Trips  # with the model's own times
    flows: LinkFlows


class Bench:
    """Drives models past some `counts` with a `loader`, again and again."""

    def __init__(self, counts: Counts, loader: Loader) -> None:
        self.counts = counts
        self.loader = loader
        loader.surroundings.time_to_clear_s = _CLEARING_S
        self.own_vehicles = own_vehicles(counts, loader)
        settings = loader.surroundings.settings
        self._hours_s = int(seconds_in(settings, "begin") or 0), int(min(seconds_in(settings, "end") or DAY_S, DAY_S))

    def windows(self, model: Model) -> list[Window]:
        """Choose the counted spans. Of one in which a `model` has very many trips, that is its busiest hours."""
        is_counted = counted_slots(self.counts)
        first_s, last_s = self._hours_s
        is_counted &= (np.arange(SLOTS) * SLOT_S < last_s) & (np.arange(1, SLOTS + 1) * SLOT_S > first_s)
        if not is_counted.any():
            raise TrajsimError("No count lies in the hours that the scenario runs; check the times of `sumocfg`.")
        by_trips = []
        for is_off, slots in enumerate(is_counted):
            rate = sum(each.departures.rate[each.departures.type_of(_day_of(model, is_off))] for each in model.segments)
            for start, stop in np.flatnonzero(np.diff(slots, prepend=False, append=False)).reshape(-1, 2).tolist():
                own = np.asarray(rate)[start:stop]
                hours = max(int(_MOST_TRIPS / max(SLOTS_AN_HOUR * own.max(), 1)), 1)
                length = len(own) if own.sum() <= _MOST_TRIPS else min(SLOTS_AN_HOUR * hours, len(own))
                trips = np.convolve(own, np.ones(length), "valid")[::SLOTS_AN_HOUR]
                warm_up_s = WARM_UP_S if trips.max() <= _MOST_TRIPS else WARM_UP_S // 2
                begin_s = (start + SLOTS_AN_HOUR * int(trips.argmax())) * SLOT_S
                from_s, begin_s, end_s = np.clip(
                    [begin_s - warm_up_s, begin_s, begin_s + length * SLOT_S], first_s, last_s
                ).tolist()
                by_trips.append(Window(bool(is_off), from_s, begin_s, end_s, float(trips.max())))
        return sorted(
            each for each in sorted(by_trips, key=lambda each: -each.trips)[:_MOST_WINDOWS] if each.trips >= 1
        )

    def _drawn(self, model: Model, window: Window, seed: int) -> tuple[Trips, Trips]:
        begin, end = (clock.format_time(1000 * each) for each in (window.warm_up_from_s, window.end_s))
        date = date_like(model, window.is_off)
        drawn = model.generate(options=DrawOptions(seed=seed, date=date, begin=begin, end=end))
        return drawn, self.loader.vehicles_of(drawn)

    def in_queues(self, model: Model, windows: list[Window], seed: int) -> "Driven":
        """Put a `model`'s trips of some `windows` through the queue model, with a `seed`."""
        drawn = [self._drawn(model, window, seed) for window in windows]
        with ThreadPoolExecutor(thread_count()) as pool:
            flows = list(pool.map(lambda each: self.loader.in_queues(each[1], seed), drawn))
        return Driven(self, [Run(*each) for each in zip(windows, [trips for trips, _ in drawn], flows, strict=True)])

    def seconds_in_sumo(self, driven: "Driven") -> float:
        """Choose SUMO's model for trips like those that were `driven`, and estimate how long it takes over them."""
        loader = self.loader
        seconds = sorted(loader.seconds_in_sumo(run.flows) for run in driven.runs)
        if loader.model == MICROSCOPIC and loader.options.mesosim is None and seconds[-1] > _MOST_MICROSCOPIC_S:
            loader.model = MESOSCOPIC
        return max(seconds[-1], sum(seconds) / 2) * (1 if loader.model == MICROSCOPIC else _MESOSCOPIC_SHARE)

    def in_sumo(self, model: Model, windows: list[Window], seed: int) -> "Driven | None":
        """Drive a `model`'s trips of some `windows` in SUMO, with a `seed`. Give None if it locks up."""
        jobs = [(window, seed, *self._drawn(model, window, seed)) for window in windows]
        if len(jobs) == 1 and len(jobs[0][2]) < _TRIPS_FOR_ONE_SEED:
            jobs.append((windows[0], seed + 1, *self._drawn(model, windows[0], seed + 1)))
        flows = all_in_sumo(
            [(self.loader, vehicles, own_seed) for _, own_seed, _, vehicles in jobs], patience=_PATIENCE
        )
        runs = [Run(window, drawn, each) for (window, _, drawn, _), each in zip(jobs, flows, strict=False)]
        return Driven(self, runs) if len(runs) == len(jobs) else None


@dataclass(frozen=True, eq=False)
class Driven:
    """What came of some runs. A window that was driven twice counts half each time."""

    bench: Bench
    runs: list[Run]

    @property
    def weight(self) -> float:
        """That of each run."""
        return len({run.window for run in self.runs}) / len(self.runs)

    def share_driven(self, counts: Counts) -> Floats:
        """Give the share of the interval of each of some `counts` that was driven."""
        within_s = sum(
            (np.minimum(counts.end_s, window.end_s) - np.maximum(counts.begin_s, window.begin_s)).clip(0)
            * (counts.is_off == window.is_off)
            for window in {run.window for run in self.runs}
        )
        return np.asarray(within_s / (counts.end_s - counts.begin_s))

    def passing(self, counts: Counts, trips: list[Trips]) -> Floats:
        """Count some `trips`, which stand for those of each run, in what was driven of each of some `counts`."""
        vehicles = np.zeros(len(counts))
        for (window, *_), own in zip(self.runs, trips, strict=True):
            begin_s, end_s = (each.clip(window.begin_s, window.end_s) for each in (counts.begin_s, counts.end_s))
            within = replace(counts, begin_s=begin_s, end_s=end_s)
            vehicles += self.weight * within.vehicles_of(own) * (counts.is_off == window.is_off)
        return vehicles

    def vehicles(self, on_paper: Floats) -> Floats:
        """Give the vehicles at each count. Outside the runs' windows they are those that the model has `on_paper`."""
        counts = self.bench.counts
        driven = self.passing(counts, [run.flows.driven() for run in self.runs])
        rest = (on_paper - self.passing(counts, [run.drawn for run in self.runs])).clip(0)
        return np.asarray(driven + rest * (self.share_driven(counts) < 1) + self.bench.own_vehicles)

    def times_at_sites(self) -> tuple[Ints, Floats, Floats]:
        """Give the roads whose speed was counted, the mean seconds that they really took, and those in the runs."""
        counts = self.bench.counts
        seconds, passes = np.sum([times_at(counts, run)[1:] for run in self.runs], axis=0)
        real_s, driven_s, timed = (
            np.bincount(counts.site, each, len(counts.sites))
            for each in (np.nan_to_num(observed_s(counts)) * passes, seconds, passes)
        )
        known = np.flatnonzero(timed >= _FEWEST_TIMED)
        roads = np.array([counts.sites[site].roads[0] for site in known], np.int64)
        return roads, real_s[known] / timed[known], driven_s[known] / timed[known]

    def speeds_within_a_fifth(self) -> float | None:
        """Give the share of those roads whose speed in the runs is within 20%, or whose time is within a second."""
        _, real_s, driven_s = self.times_at_sites()
        return float(np.mean(np.abs(real_s - driven_s) < 0.2 * driven_s + 1)) if len(real_s) else None

    def times_that_the_map_lacks(self, times: TravelTimes) -> TravelTimes | None:
        """Give the observed times if the runs are far quicker nearly everywhere, as on a map without its signals.

        They are a model's own `times`, or else they come from the counted speeds.
        """
        if not times.is_plain:
            return times if self.time_over_the_models() < _TOO_QUICK else None
        roads, real_s, driven_s = self.times_at_sites()
        is_too_quick = len(roads) >= _FEWEST_TIMED and np.quantile(driven_s / real_s, 2 / 3) < _TOO_QUICK
        return times.as_measured(roads, real_s) if is_too_quick else None

    def time_over_the_models(self) -> float:
        """Give how long the trips that arrived took on the road, over the time that the model has for them."""
        driven_s = arrived_m = drawn_s = drawn_m = 1e-9
        for _, drawn, flows in self.runs:
            driven_s += float((flows.trips.duration_s - flows.waiting_s) @ flows.has_arrived)
            arrived_m += float(flows.trips.distance_m @ flows.has_arrived)
            drawn_s += drawn.duration_s.sum(dtype=float)
            drawn_m += drawn.distance_m.sum(dtype=float)
        return float(driven_s / arrived_m * drawn_m / drawn_s)

    def figures(self) -> list[dict[str, Any]]:
        """Give each run's engine and verdict. A run ends soon after its window, so not all have arrived by then."""
        unfinished = ("trips_that_did_not_arrive", "arrived")
        return [
            {"hours": str(run.window)}
            | {name: each for name, each in run.flows.figures.items() if name not in unfinished}
            for run in self.runs
        ]


def own_vehicles(counts: Counts, loader: Loader) -> Floats:
    """Give the vehicles of a `loader`'s scenario, such as its buses, that pass each of some `counts`."""
    zero_ms = clock.midnight_before(0, counts.network.timezone)
    trips = loader.surroundings.own_traffic.within(zero_ms, DAY_S).trips
    return counts.vehicles_of(trips) if trips else np.zeros(len(counts))


def _day_of(model: Model, is_off: int) -> Any:
    days = clock.day_number(model.nominal_date) + np.arange(60)
    return days[np.argmax(model.days_off.include(days) == is_off)]


def date_like(model: Model, is_off: int) -> dt.date:
    """Give a date near the nominal one of a `model` that `is_off`, or that is a working day."""
    return clock.date_of(int(_day_of(model, is_off)))


def observed_s(counts: Counts) -> Floats:
    """Give the seconds that the road of each of some `counts` took, with the junction before it; NaN if unknown."""
    network = counts.network
    tables = network.tables
    road = np.array([site.roads[0] if len(site.roads) == 1 else -1 for site in counts.sites])[counts.site]
    lane_m = tables.lane_length[tables.lane_offsets[road.clip(0)]]
    speed = np.where((road >= 0) & (counts.speed_kmh > 0), counts.speed_kmh / 3.6, np.nan)
    return np.asarray(lane_m / speed + (network.length_m[road] - lane_m).clip(0) / np.maximum(speed, _CROSSING_SPEED))


def times_at(counts: Counts, run: Run) -> tuple[Ints, Floats, Floats]:
    """Find where the vehicles of a `run` were on a road whose speed some `counts` have.

    Returns:
        For each road of each trip, the row of the count that timed it, or -1. Then for each count, the seconds that
        those vehicles took, and their number.
    """
    flows = run.flows
    trips = flows.trips
    rows = np.flatnonzero(np.isfinite(observed_s(counts)) & (counts.is_off == run.window.is_off))
    if not len(rows):
        return np.full(len(trips.edges), -1), np.zeros(len(counts)), np.zeros(len(counts))
    road = np.array([site.roads[0] for site in counts.sites], np.int64)[counts.site[rows]]
    begins = 2 * DAY_S * road + counts.begin_s[rows]
    order = np.argsort(begins)
    depart_s = clock.to_local(trips.depart_ms, trips.timezone) % clock.DAY_MS / 1000
    middle_s = np.repeat(depart_s, trips.sizes) + (trips.enter_s + trips.exit_s) / 2
    key = 2 * DAY_S * trips.edges.astype(np.int64) + middle_s
    before = order[(np.searchsorted(begins[order], key, side="right") - 1).clip(0)]
    is_timed = (road[before] == trips.edges) & (key >= begins[before]) & flows.is_reached
    is_timed &= middle_s < np.minimum(counts.end_s[rows[before]], run.window.end_s)
    row = np.where(is_timed, rows[before], -1)
    seconds = flows.delay_s + trips.network.free_flow_s[trips.edges]
    timed = row[is_timed]
    return row, 1.0 * np.bincount(timed, seconds[is_timed], len(counts)), 1.0 * np.bincount(timed, None, len(counts))
