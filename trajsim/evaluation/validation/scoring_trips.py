"""Put a model's trips, or finished ones, past the counts: in SUMO where that can be done, and else on paper."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from trajsim._support import Bools, TrajsimError, clock, stage
from trajsim.data import DAY_S, Counts, Trips
from trajsim.evaluation.junctions.period import Period
from trajsim.evaluation.junctions.places import Places
from trajsim.evaluation.junctions.tables import JunctionTables, Request, Side, own_traffic_notes
from trajsim.evaluation.options import USUAL_SEEDS, ValidateOptions
from trajsim.evaluation.validation.tally import Tally, drawn_for
from trajsim.loading import LinkFlows
from trajsim.loading.loader import Loader, all_in_sumo
from trajsim.loading.sumo_configuration import seconds_in
from trajsim.models.contract import Model
from trajsim.models.options import DrawOptions
from trajsim.planning.calibration.driving import WARM_UP_S, own_vehicles
from trajsim.planning.calibration.slices import SLOT_S, counted_slots

_WARM_UP_ON_PAPER_S = 3600
_MOST_TRIPS = 100_000  # SUMO would take over three minutes for more
_LATE_START_S = 900  # trips that begin or stop this long within a count's interval don't cover it


class Scoring:
    """Tallies what a `source` puts past some `counts`, by these `options`.

    Attributes:
        tally: The vehicles.
        is_covered: For each count, whether the trips span its interval.
        runs: The figures of each run of an engine. There are none if any trips were scored on paper.
        notes: What the user should know.
    """

    def __init__(self, source: Model | Trips, counts: Counts, options: ValidateOptions) -> None:
        self.options = options
        self.tally = Tally(counts)
        self.runs: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self._loader = None if options.simulate is False else Loader(source.network, options)
        self._must_run = options.asks_for_sumo or any(getattr(options, name) for name in options.NEED_A_RUN)
        self._busiest: tuple[int, Period, LinkFlows, Callable[[int], Trips]] | None = None
        self._request = Request(Places(source.network), options)
        if self._loader:
            self._loader.surroundings.watches_bays = True
            self.tally.passing += own_vehicles(counts, self._loader)
        self.is_covered = self._add_trips(source) if isinstance(source, Trips) else self._add_model(source)

    def _on_paper(self, why: str) -> None:
        self._loader = None
        self.runs = []
        self.notes.append(f"The trips are scored on paper. {why}")

    def _drives(self, trips: int) -> bool:
        """Tell whether an engine is to drive so many `trips`."""
        if self._loader and trips > _MOST_TRIPS and not self._must_run:
            self._on_paper("SUMO would take long over so many; have it drive them with `simulate=True`.")
        return self._loader is not None

    def junctions(self) -> JunctionTables | None:
        """Measure the junctions in the busiest counted hour, if the trips were driven. It may take further runs."""
        loader, options = self._loader, self.options
        if not (loader and self._busiest):
            return None
        _, period, first, draw = self._busiest
        count = options.seeds or (USUAL_SEEDS if options.junctions or options.routes else 1)
        jobs = [
            (loader, loader.vehicles_of(draw(seed)), seed) for seed in range(options.seed + 1, options.seed + count)
        ]
        if "model" not in first.figures:
            runs = [loader.in_queues(trips, seed) for _, trips, seed in jobs]
        elif len(runs := all_in_sumo(jobs, "Driving them with further seeds" * bool(jobs))) < len(jobs):
            self.notes.append(f"SUMO was stopped, so the junctions' figures are of {1 + len(runs)} of {count} seeds.")
        self.notes += own_traffic_notes(loader.surroundings)
        return JunctionTables(self._request, [Side([first, *runs], loader.surroundings)], period)

    def _note_the_busiest(self, run: LinkFlows, is_off: bool, draw: Callable[[int], Trips]) -> None:
        """Keep a `run` of a day that `is_off` or not, and the way to `draw` it, if it has the busiest counted hour."""
        is_counted = counted_slots(self.tally.counts)[int(is_off)]
        whole = Period.around(run.trips)
        slots = np.resize(is_counted, whole.end_s // SLOT_S + 1)
        for start, stop in (
            (SLOT_S * np.flatnonzero(np.diff(slots, prepend=False, append=False))).reshape(-1, 2).tolist()
        ):
            period = Period(max(start, whole.begin_s // SLOT_S * SLOT_S), min(stop, -(-whole.end_s // SLOT_S) * SLOT_S))
            period = period.busiest_hour(run.trips)
            if (trips := int(period.holds(run.trips).sum())) > (self._busiest[0] if self._busiest else 0):
                self._busiest = trips, period, run, draw

    def _add(self, trips: Trips, is_off: bool, weight: float, draw: Callable[[int], Trips]) -> None:
        """Add `trips` of a day that `is_off` or not, with a `weight`. `draw` gives them again, by another seed."""
        if self._loader and len(trips):
            try:
                with stage("Driving the trips in SUMO"):
                    run = self._loader.load(trips, self.options.seed)
                trips = run.driven()
                self.runs.append(run.figures)
                self._note_the_busiest(run, is_off, draw)
            except TrajsimError as error:
                if self._must_run:
                    raise
                self._on_paper(str(error))
        self.tally.add(trips, is_off, weight)

    def _add_model(self, model: Model) -> Bools:
        """Add the trips that a `model` draws for the counted hours."""
        options = self.options
        counts = self.tally.counts
        if options.date and len(set(counts.is_off)) > 1:
            raise TrajsimError("The counts are of both working days and days off, which one `date` can't be; drop it.")
        drawing = DrawOptions(seed=options.seed, scale=options.scale, date=options.date)
        warm_up_s = _WARM_UP_ON_PAPER_S
        if self._loader:
            surroundings = self._loader.surroundings
            surroundings.observed_speeds = model if model.needs_observed_speeds else None
            before_s = counts.begin_s.min() // 3600 * 3600 - (seconds_in(surroundings.settings, "begin") or 0)
            warm_up_s = int(np.clip(before_s, 0, WARM_UP_S)) if surroundings.scenario else WARM_UP_S
        windows = list(drawn_for(model, counts, drawing, warm_up_s))
        streams = [model.stream(options=window) for _, window in windows]
        is_driven = self._drives(sum(stream.requested for stream in streams))
        for (is_off, window), stream in zip(windows, streams, strict=True):
            with stage(f"Drawing the trips from {window.begin} to {window.end}"):
                for trips in [stream.collect()] if is_driven else stream:
                    self._add(trips, is_off, 1.0, partial(_drawn, model, window))
        return np.ones(len(counts), np.bool_)

    def _add_trips(self, source: Trips) -> Bools:
        """Add the finished trips of a `source`, and tell which counts they cover."""
        options = self.options
        counts = self.tally.counts
        is_covered = np.zeros(len(counts), np.bool_)
        options.refuse_unused(
            set(options.names()) - {"scale", "date", *["seed"] * (not self._loader)}, "finished trips"
        )
        trips = source[~source.has_stray_date]
        self._drives(len(trips))
        day, depart_ms = np.divmod(clock.to_local(trips.depart_ms, trips.timezone), clock.DAY_MS)
        for is_off in sorted(set(counts.is_off)):
            rows = np.flatnonzero(trips.days_off.include(day) == is_off)
            if not len(rows):
                continue
            first_s, last_s = depart_ms[rows].min() / 1000, depart_ms[rows].max() / 1000
            is_within = (counts.begin_s > first_s - _LATE_START_S) & (counts.begin_s < last_s)
            is_covered |= (counts.is_off == is_off) & (is_within | (counts.end_s - counts.begin_s == DAY_S))
            if (is_covered & (np.abs(counts.begin_s - first_s) < _LATE_START_S) & (counts.begin_s > 0)).any():
                self.notes.append(
                    "The trips begin with the counts, so the first interval lacks the vehicles that set out before it."
                )
            spans_a_night = np.ptp(trips.depart_ms[rows]) < clock.DAY_MS
            weight = 1.0 if spans_a_night else 1 / len(np.unique(day[rows]))
            self._add(trips[rows], is_off, weight, partial(_drawn, trips[rows], DrawOptions()))
        return is_covered


def _drawn(source: Model | Trips, window: DrawOptions, seed: int) -> Trips:
    return source if isinstance(source, Trips) else source.generate(options=window, seed=seed)
