"""The vehicles on each road and turn, by interval: as CSV, as GeoJSON, and as SUMO's edge data and edge relations."""

import json
from collections import Counter, defaultdict

import numpy as np
import pyarrow.compute as pc

from trajsim import UNDER_WAY, Export, Exporter, Ints, LinkFlows, Trips, clock, csv_cells
from trajsim_exporters.intervals import IntervalOptions, Intervals
from trajsim_exporters.sumo_text import attribute_text, opening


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
        self.turning = defaultdict[int, Counter[int]](Counter)  # by the first road times the roads, plus the second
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
            turns = rows["road"] * roads + rows["to_road"]
            self.turning[each].update(dict(zip(turns.tolist(), rows["vehicles"].tolist(), strict=True)))

    def finish(self) -> None:
        if left_out := self.intervals.left_out():
            self.figures = {"left_out_of_the_flows": left_out}
        export = self.export
        network = export.network
        in_csv = csv_cells(network.edge_ids, are_ids=True).to_pylist()
        in_xml = attribute_text(network.edge_ids).to_pylist()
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
            is_used = np.any([self.passing[each] for each in alike], axis=0)
            used_turns = sorted(set[int]().union(*(self.turning[each] for each in alike)))
            roads = [
                (road, int(self.passing[interval][road]), int(self.departing[interval][road]))
                for road in np.flatnonzero(is_used)
            ]
            turns = [(*divmod(turn, len(network)), self.turning[interval][turn]) for turn in used_turns]
            road_csv.writelines(
                f"{in_csv[road]},{times},{count},{count * per_hour:.8g},{export.provenance},{date}\n".encode()
                for road, count, _ in roads
            )
            turn_csv.writelines(
                f"{in_csv[a]},{in_csv[b]},{times},{count},{count * per_hour:.8g},{export.provenance},{date}\n".encode()
                for a, b, count in turns
            )
            edges = (
                f'<edge id="{in_xml[road]}" entered="{count - own}" departed="{own}"/>' for road, count, own in roads
            )
            relations = (
                f'<edgeRelation from="{in_xml[a]}" to="{in_xml[b]}" count="{count}"/>' for a, b, count in turns
            )
            for file, elements in ((road_xml, edges), (turn_xml, relations)):
                file.write(f'    <interval id="trajsim" {self.intervals.as_attributes(interval)}>\n'.encode())
                file.writelines(f"        {element}\n".encode() for element in elements)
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
