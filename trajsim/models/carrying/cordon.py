"""`Cordon`: the traffic of a district is what the whole city's trips do within it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import PERIODS, Ints, clock, stage
from trajsim.data import Carrier, Trips
from trajsim.models.demand.calendar import SLOT_MS, SLOTS
from trajsim.models.demand.contract import DistrictTraffic
from trajsim.models.demand.departures import SHARD
from trajsim.models.demand.od import ODDemand
from trajsim.models.generation import generate
from trajsim.models.options import DrawOptions
from trajsim.models.segments import Segment
from trajsim.models.shards import numbered
from trajsim.models.travel_times import TravelTimes
from trajsim.network import Changes, Zones, cluster

_WANTED = 30_000  # trips in the district, of the main segment
_MOST_DRAWN = 150_000
_OTHER_SEGMENTS = 0.3  # of those two numbers
_GATES = 280  # the busiest roads on which trips begin and end are each a zone
_INNER_ZONES = 120
_PRIOR_TRIPS = 30.0  # an hour's own share of trips that enter counts once more than so many do
_TRIAL = 10_000  # trips


@dataclass(frozen=True)
class Cordon:
    """Follows the trips of one segment through a district.

    Attributes:
        whole: The segment, in the whole city.
        moved: The same, with its route choice and travel times on the district's network.
        changes: From the one network to the other.
        is_main: Whether it is the model's main segment, of which more trips are followed.
    """

    whole: Segment
    moved: Segment
    changes: Changes
    is_main: bool

    LATEST_ENTRY = 16  # slots after the departure

    def segment(self) -> Segment | None:
        """Give the segment of the district, or None if no trip enters it."""
        departures = self.whole.departures
        traffic = self.whole.demand.in_district(self) if departures.rate.any() else None
        if traffic is None:
            return None
        entering = traffic.entering.reshape(2, SLOTS, -1)[departures.is_off]
        # A trip that enters after midnight is of the same day.
        shifts = range(entering.shape[2])
        rate = np.sum([np.roll(departures.rate * entering[..., later], later, axis=1) for later in shifts], axis=0)
        first, last = np.flatnonzero(np.any(rate, axis=0))[[0, -1]] * SLOT_MS
        start = departures.span_ms[0] if first <= departures.span_ms[0] < first + SLOT_MS else first
        return self.moved.derived(
            departures=replace(departures, rate=rate, span_ms=np.array([start, last + SLOT_MS])),
            demand=traffic.demand,
            travel_times=traffic.travel_times or self.moved.travel_times,
        )

    def clipped(self, depart_ms: Ints, periods: Ints, picks: Ints | None = None) -> Iterator[Trips]:
        """Draw trips with some `depart_ms`, `periods` and `picks`, and yield a shard's pieces within the district.

        The column `row` says which trip each is a piece of.
        """
        changes = self.changes
        carrier = Carrier(changes.old, changes.new, changes.road_map)
        columns = np.stack([depart_ms, periods, 0 * periods, *([] if picks is None else [picks])])
        for trips in generate([self.whole], numbered([columns], 0), DrawOptions(), "synthetic"):
            row = pc.utf8_slice_codeunits(trips.trip_id, len("s0-")).cast(pa.int64())
            yield carrier(replace(trips, extras={"row": row}))

    def learned(self) -> DistrictTraffic | None:
        """Learn the district's demand and travel times from a sample of clipped trips."""
        part = 1 if self.is_main else _OTHER_SEGMENTS
        depart_ms, periods = self._departing(int(part * _MOST_DRAWN))
        sample: list[Trips] = []
        with stage(f"Following the trips of the class {self.whole.vclass} through the district"):
            for pieces in self.clipped(depart_ms, periods):
                sample.append(pieces)
                if sum(map(len, sample)) >= part * _WANTED:
                    break
        trips = Trips.concat(sample)
        if not len(trips):
            return None
        row = np.array(trips.extras["row"])
        entries = np.zeros((PERIODS, self.LATEST_ENTRY + 1))
        later = (trips.depart_ms // SLOT_MS - depart_ms[row] // SLOT_MS).clip(0, self.LATEST_ENTRY)
        np.add.at(entries, (periods[row], later), 1)
        drawn = np.bincount(periods[: SHARD * len(sample)], minlength=PERIODS)
        overall = entries.sum(axis=0) / drawn.sum()
        prior = _PRIOR_TRIPS / overall.sum()
        entering = np.repeat((entries + prior * overall) / (drawn + prior)[:, None], 2 * SLOTS // PERIODS, axis=0)
        zones = _zones_of(trips)
        route_choice = self.moved.route_choice
        with stage("Learning the district's demand"):
            demand = ODDemand.fit(trips, zones, route_choice, fit_lengths=False)
            mean_m = trips.distance_m.mean()
            demand = demand.with_mean_length(mean_m, zones.centre_xy, route_choice, trips.period[:_TRIAL], 0.01)
            times = TravelTimes.fit(trips, zones, prior_s=self.moved.travel_times.seconds)
        return DistrictTraffic(demand, entering, times)

    def _departing(self, count: int) -> tuple[Ints, Ints]:
        """Draw a `count` of departures in no order, on a working day and on a day off, and give their periods too."""
        departures = self.whole.departures
        days = departures.nominal_day[0] + np.arange(14)
        are_off = departures.days_off.include(days)
        day_of_kind = days[[np.argmin(are_off), np.argmax(are_off)]]
        chance = (departures.rate * (departures.days + 0.1)[:, None]).ravel()
        rng = np.random.default_rng(0)
        day_type, slot = np.divmod(rng.choice(len(chance), count, p=chance / chance.sum()), SLOTS)
        is_off = departures.is_off[day_type]
        local_ms = day_of_kind[is_off] * clock.DAY_MS + (slot + rng.random(count)) * SLOT_MS
        depart_ms = clock.from_local(local_ms.astype(np.int64), self.changes.old.timezone)
        return depart_ms, 24 * is_off + slot * SLOT_MS // clock.HOUR_MS


def _zones_of(trips: Trips) -> Zones:
    """Make each of the busiest ends of some clipped `trips` a zone, and cluster the other roads."""
    network = trips.network
    ends = np.bincount(np.concatenate([trips.first_edge, trips.last_edge]), minlength=len(network)).astype(float)
    gates = np.argsort(-ends, kind="stable")[: min(_GATES, np.count_nonzero(ends) // 2)]
    ends[gates] = 0
    label = cluster(network.centre_xy, ends, _INNER_ZONES, 0)[0]
    label[gates] = _INNER_ZONES + np.arange(len(gates))
    return Zones.from_labels(network, label)
