"""The vehicles on each road and turn, by interval: as CSV, as GeoJSON, and as SUMO's edge data and edge relations."""

import json
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import UNDER_WAY, Export, Exporter, Ints, LinkFlows, Trips, clock, csv_cells
from trajsim_exporters.intervals import IntervalOptions, Intervals
from trajsim_exporters.sumo_text import attribute_text, opening
from trajsim_exporters.text import integers, joined, write_all

_MOST_BATCHES = 16  # of one interval; then they are added up


class FlowExporter(Exporter):
    """A vehicle counts in the interval in which it is half way along a road, or takes a turn. Walks don't count."""

    options_type = IntervalOptions
    counts_from_zero = True

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        roads = len(export.network)
        self.intervals = Intervals(export)
        self.passing = defaultdict[int, Ints](lambda: np.zeros(roads, np.int64))
        self.departing = defaultdict[int, Ints](lambda: np.zeros(roads, np.int64))
        # For each batch its turns, as the first road times the roads plus the second, over their vehicles.
        self.turning = defaultdict[int, list[Ints]](list)
        self.first = np.iinfo(np.int64).max  # interval; an earlier one has only those who were still under way in it

    def write(self, trips: Trips) -> None:
        trips = self.intervals.admit(trips[trips.vclasses != "pedestrian"])
        is_asked_for = ~np.array(pc.starts_with(trips.trip_id, UNDER_WAY))
        self.first = self.intervals.of(trips.depart_ms[is_asked_for]).min(initial=self.first)
        roads = len(trips.network)
        flows = LinkFlows.as_timed(trips)
        intervals = self.intervals.length_ms // 1000, self.intervals.zero_ms
        for each, rows in flows.roads(*intervals, with_queues=False).groupby("interval"):
            self.passing[each][rows["road"].to_numpy()] += rows["vehicles"].to_numpy()
            self.departing[each][rows["road"].to_numpy()] += rows["departed"].to_numpy()
        for each, rows in flows.turns(*intervals, with_queues=False).groupby("interval"):
            self.turning[each].append(np.stack([rows["road"] * roads + rows["to_road"], rows["vehicles"]]))
            if len(self.turning[each]) > _MOST_BATCHES:
                self.turning[each] = [np.stack(_added_up(self.turning[each]))]

    def finish(self) -> None:
        if left_out := self.intervals.left_out():
            self.figures = {"left_out_of_the_flows": left_out}
        export = self.export
        network = export.network
        in_csv = csv_cells(network.edge_ids, are_ids=True)
        in_xml = attribute_text(network.edge_ids)
        per_hour = 60 / export.options.interval
        names = "flows.csv", "turns.csv", "flows.xml", "turns.xml"
        road_csv, turn_csv, road_xml, turn_xml = (export.open(name) for name in names)
        road_csv.write(b"edge,begin,end,count,vehicles_per_hour,trajsim_origin,date\n")
        turn_csv.write(b"from,to,begin,end,count,vehicles_per_hour,trajsim_origin,date\n")
        remark = self.intervals.remark
        road_xml.write(opening("meandata", "meandata_file", remark).encode())
        turn_xml.write(opening("data", "datamode_file", remark).encode())
        intervals = sorted(each for each in {*self.passing, *self.turning} if each >= self.first)
        for interval, alike in self.intervals.by_time_of_day(intervals).items():
            times, date = self.intervals.as_cells(interval)
            # What has traffic at this time on another date gets a 0, so that a mean over the dates is true.
            roads = np.flatnonzero(np.any([self.passing[each] for each in alike], axis=0))
            zeros = [np.stack([batch[0], 0 * batch[1]]) for each in alike for batch in self.turning[each]]
            turns, turning = _added_up([*zeros, *self.turning[interval]])
            start, end = np.divmod(turns, len(network))
            passing, departing = self.passing[interval][roads], self.departing[interval][roads]
            last = f",{export.provenance},{date}\n"
            write_all(road_csv, joined(in_csv.take(roads), f",{times},", _with_rates(passing, per_hour), last))
            ends = joined(in_csv.take(start), ",", in_csv.take(end))
            write_all(turn_csv, joined(ends, f",{times},", _with_rates(turning, per_hour), last))
            counts = joined('" entered="', integers(passing - departing), '" departed="', integers(departing))
            edges = joined('<edge id="', in_xml.take(roads), counts)
            ends = joined('<edgeRelation from="', in_xml.take(start), '" to="', in_xml.take(end))
            for file, elements in ((road_xml, edges), (turn_xml, joined(ends, '" count="', integers(turning)))):
                file.write(f'    <interval id="trajsim" {self.intervals.as_attributes(interval)}>\n'.encode())
                write_all(file, joined("        ", elements, '"/>\n'))
                file.write(b"    </interval>\n")
        road_xml.write(b"</meandata>\n")
        turn_xml.write(b"</data>\n")
        if network.has_geography:
            self._write_lines(intervals, per_hour)

    def _write_lines(self, intervals: list[int], per_hour: float) -> None:
        """Write a line for each road that is used, with its vehicles an hour under the beginning of each interval."""
        network = self.export.network
        lines = np.split(network.to_lonlat(network.tables.shape_xy).round(6), network.tables.shape_offsets[1:-1])
        midnight_ms = self.intervals.local_ms(0) // clock.DAY_MS * clock.DAY_MS
        times = [clock.format_time(self.intervals.local_ms(each) - midnight_ms) for each in intervals]
        names = [time + " again" * (time in times[:at]) for at, time in enumerate(times)]  # where the clocks go back
        counts = np.array([self.passing[each] for each in intervals]).reshape(-1, len(network))
        features = [
            {
                "type": "Feature",
                "properties": {
                    "edge": network.tables.edge_ids[road],
                    "count": int(counts[:, road].sum()),
                    "peak_vehicles_per_hour": float(counts[:, road].max() * per_hour),
                    **dict(zip(names, (counts[:, road] * per_hour).tolist(), strict=True)),
                    "origin": self.export.provenance,
                },
                "geometry": {"type": "LineString", "coordinates": lines[road].tolist()},
            }
            for road in np.flatnonzero(counts.any(axis=0))
        ]
        self.export.open("flows.geojson").write(
            json.dumps({"type": "FeatureCollection", "features": features}).encode()
        )


def _added_up(batches: list[Ints]) -> tuple[Ints, Ints]:
    """Give the distinct turns of some `batches` in order, and the vehicles of each."""
    every, vehicles = np.hstack([np.empty((2, 0), np.int64), *batches])
    turns, which = np.unique(every, return_inverse=True)
    return turns, np.bincount(which, vehicles, len(turns)).astype(np.int64)


def _with_rates(vehicles: Ints, per_hour: float) -> pa.StringArray:
    """Spell each number of `vehicles` and, after a comma, that number times `per_hour`."""
    distinct, which = np.unique(vehicles, return_inverse=True)
    return pa.array([f"{each},{each * per_hour:.8g}" for each in distinct.tolist()], pa.string()).take(which)
