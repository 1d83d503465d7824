"""A SUMO scenario: routes, the network, and a configuration that runs as it is from any folder."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Bools, Export, Exporter, Model, Options, Trips, clock, option
from trajsim_exporters import sumo_text
from trajsim_exporters.speeds import SAMPLE, ObservedSpeeds
from trajsim_exporters.sumo_text import attribute_text, opening
from trajsim_exporters.text import decimals, joined, listed, write_all

ROUTES = "trips.rou.xml"
NETWORK = "network.net.xml.gz"
CONFIGURATION = "scenario.sumocfg"
SPEEDS = "speeds.add.xml"


class _Usage:
    """What observed speeds need to know of a stream: the roads in use in each hour, and an even sample."""

    def __init__(self, zero_ms: int) -> None:
        self.zero_ms = zero_ms
        self.seen = 0
        self.stride = 1
        self.roads: dict[int, Bools] = {}
        self.sample: list[Trips] = []

    def note(self, trips: Trips) -> None:
        """Take in one batch of `trips`. The sample is halved whenever it grows too large."""
        hour = (np.repeat(trips.depart_ms - self.zero_ms, trips.sizes) + 1000 * trips.exit_s) // clock.HOUR_MS
        for each in np.unique(hour).astype(int).tolist():
            for near in range(max(each - 1, 0), each + 2):  # SUMO's vehicles run early or late
                self.roads.setdefault(near, np.zeros(len(trips.network), np.bool_))[trips.edges[hour == each]] = True
        self.sample.append(trips[-self.seen % self.stride :: self.stride])
        self.seen += len(trips)
        if self.seen > 2 * SAMPLE * self.stride:
            self.sample = [Trips.concat(self.sample)[::2]]
            self.stride *= 2


@dataclass(frozen=True, kw_only=True)
class SumoOptions(Options):
    """The options of the SUMO format."""

    observed_speeds: Model | Trips | None = option(
        None, "Set SUMO's speed limits by road and hour, so that trips take as long as observed.", flag_type=bool
    )


class SumoExporter(Exporter):
    """Writes the routes, the network, the configuration, and if asked the observed speeds."""

    options_type = SumoOptions
    counts_from_zero = True

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        network = export.network
        zero = clock.iso_time(export.zero_ms, network.timezone)
        self.remark = f"Written by trajsim. Origin: {export.provenance}. Second 0 is {zero}."
        self.edge_ids = attribute_text(network.edge_ids)
        self.declared = set[str]()
        self.usage = None if export.options.observed_speeds is None else _Usage(export.zero_ms)
        self.file = export.open(ROUTES)
        self.file.write(opening("routes", "routes_file", self.remark).encode())

    def _declare_type(self, vclass: str) -> None:
        self.declared.add(vclass)
        parameters = {**sumo_text.NO_REROUTING, "trajsim.origin": self.export.provenance}
        lines = "".join(f'        <param key="{key}" value="{value}"/>\n' for key, value in parameters.items())
        self.file.write(
            f'    <vType id="{sumo_text.type_id(vclass)}" vClass="{vclass}">\n{lines}    </vType>\n'.encode()
        )

    def write(self, trips: Trips) -> None:
        ids = sumo_text.vehicle_ids(trips.trip_id)
        original = joined(
            f'        <param key="{sumo_text.ORIGINAL_ID}" value="', attribute_text(trips.trip_id), '"/>\n'
        )
        classes, which = np.unique(trips.vclasses.astype(str), return_inverse=True)
        for vclass in sorted(set(classes) - self.declared):
            self._declare_type(vclass)
        types = pa.array([sumo_text.type_id(vclass) for vclass in classes]).take(which)
        depart_s = decimals((trips.depart_ms - self.export.zero_ms) / 1000, 3)
        attributes = joined('id="', ids, '" type="', types, '" depart="', depart_s)
        edges = listed(self.edge_ids.take(trips.edges), trips.offsets, " ")
        note = pc.if_else(pc.equal(ids, trips.trip_id), "", original)
        depart = f'" departLane="{sumo_text.DEPART_LANE}" departSpeed="{sumo_text.DEPART_SPEED}">\n'
        lines = joined(
            "    <vehicle ", attributes, depart, '        <route edges="', edges, '"/>\n', note, "    </vehicle>\n"
        )
        if "pedestrian" in classes:
            start, stop = (decimals(position, 2) for position in sumo_text.walk_positions(trips))
            walk = joined('">\n        <walk edges="', edges, '" arrivalPos="', stop, '"/>\n', note, "    </person>\n")
            lines = pc.if_else(
                trips.vclasses == "pedestrian", joined("    <person ", attributes, '" departPos="', start, walk), lines
            )
        write_all(self.file, lines)
        if self.usage:
            self.usage.note(trips[trips.vclasses == trips.network.vclass])

    def finish(self) -> None:
        export = self.export
        self.file.write(b"</routes>\n")
        export.open(NETWORK).write(export.network.compressed)
        if self.usage and not self.usage.seen:  # no vehicle drives
            self.usage = None
        if self.usage:
            speeds = ObservedSpeeds.of(export.options.observed_speeds, Trips.concat(self.usage.sample))
            export.open(SPEEDS).writelines(map(str.encode, speeds.signs(export.zero_ms, self.usage.roads)))
        begin = (export.first_departure_ms - export.zero_ms) // 1000
        additional = f'        <additional-files value="{SPEEDS}"/>\n' if self.usage else ""
        configuration = f"""\
{opening("sumoConfiguration", "sumoConfiguration", self.remark)}\
    <input>
        <net-file value="{NETWORK}"/>
        <route-files value="{ROUTES}"/>
{additional}\
    </input>
    <time>
        <begin value="{begin}"/>
    </time>
    <report>
        <duration-log.statistics value="true"/>
    </report>
</sumoConfiguration>
"""
        export.open(CONFIGURATION).write(configuration.encode())
