"""A SUMO scenario: routes, the network, and a configuration that runs as it is from any folder."""

import math
from collections import Counter
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

import numpy as np
import pyarrow as pa

from trajsim import (
    Bools,
    Export,
    Exporter,
    Model,
    PathLike,
    Scenario,
    TrajsimError,
    Trips,
    VehicleOptions,
    clock,
    fleet_mix,
    option,
    read_network,
    sumo_configuration,
    tours,
)
from trajsim_exporters.intervals import second_zero
from trajsim_exporters.plans import is_of_a_plan, with_plans
from trajsim_exporters.route_file import RouteWriter
from trajsim_exporters.speeds import SAMPLE, ObservedSpeeds
from trajsim_exporters.sumo_text import ID_PREFIX, opening
from trajsim_exporters.text import write_all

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
class SumoOptions(VehicleOptions):
    """The options of the SUMO format."""

    observed_speeds: Model | Trips | None = option(
        None,
        "Set SUMO's speed limits by road and hour, so that trips take as long as observed.  "
        "[default: if calibration found that SUMO is too fast]",
        flag="--observed-speeds/--no-observed-speeds",
        flag_type=bool,
    )
    sumocfg: PathLike | None = option(None, "Write the trips into a copy of your own scenario.", metavar="PATH")
    replace_network: bool = option(False, "Let the trips' network take the place of the scenario's.", flag=False)
    source_types: bool = option(False, "Define the vehicle types that trips have from their route file.", flag=False)


class SumoExporter(Exporter):
    """Writes the routes, the network, the configuration, and if asked the observed speeds."""

    options_type = SumoOptions
    counts_from_zero = True

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        options = export.options
        network = export.network
        self.zero_ms, self.remark = second_zero(export)
        self.scenario = Scenario.read(options.sumocfg) if options.sumocfg else None
        settings = self.scenario.settings if self.scenario else {}
        if self.scenario and not options.replace_network:
            (net,) = self.scenario.files("net-file")
            if not (
                network.came_from(net.read_bytes()) or network.same_content(read_network(net, vclass=network.vclass))
            ):
                raise TrajsimError(f"The trips are not on {net}; adapt them to it, or add `replace_network=True`.")
        self.begin_s = sumo_configuration.seconds_in(settings, "begin") or 0
        self.end_s = sumo_configuration.seconds_in(settings, "end") or math.inf
        self.mix = fleet_mix.FleetMix(options, self.scenario.types if self.scenario else {}, settings)
        if not self.mix.scale > 0:
            raise TrajsimError(
                f"The scale in {options.sumocfg} is {self.mix.scale:g}, with which SUMO drives no vehicle of a file; "
                "remove that setting and the scenario's own route files."
            )
        self.writer = RouteWriter(
            network.edge_ids, self.zero_ms, ID_PREFIX * ("route-files" in settings), export.provenance, self.mix
        )
        self.held: list[Trips] = []  # from the first trip of a plan or a tour on, as those are written whole
        self.written = 0
        self.left_out = Counter[str]()
        self.usage = None if options.observed_speeds is None else _Usage(self.zero_ms)
        self.file = export.open(ROUTES)
        self.file.write(opening("routes", "routes_file", self.remark).encode())

    def prepare(self, trips: Trips) -> Trips:
        if self.export.options.source_types:
            self.mix.adopt_types(trips)
        return self.mix(trips)

    def write(self, trips: Trips) -> None:
        depart_s = (trips.depart_ms - self.zero_ms) / 1000
        is_early = depart_s < self.begin_s
        is_late = depart_s >= self.end_s
        self.left_out.update({"before its beginning": int(is_early.sum()), "after its end": int(is_late.sum())})
        trips = trips[~(is_early | is_late)] if (is_early | is_late).any() else trips
        if not len(trips):
            return
        self.written += len(trips)
        if self.held or tours.are_tours(trips) or is_of_a_plan(trips).any():
            self.held.append(trips)
        else:
            self.file.write("".join(self.writer.new_types(trips)).encode())
            write_all(self.file, self.writer.elements(trips))
        if self.usage:
            self.usage.note(trips[trips.vclasses == trips.network.vclass])

    def _write_tours(self) -> None:
        vehicles = tours.as_vehicles(Trips.concat(self.held)).sorted()
        jumps = np.array([any(own or ()) for own in vehicles.extras[tours.STOP_IS_AWAY].to_pylist()])
        if jumps.any():
            if self.mix.rerouting_share or (self.scenario and "rerouter" in self.scenario.tags):
                cause = "`rerouting_share`" if self.mix.rerouting_share else "the scenario's rerouters"
                raise TrajsimError(
                    "Some of these tours leave the map and come back, and SUMO can't reroute those from a file; "
                    f"drop {cause}, or inject them live."
                )
            if denied := int(self.writer.may_reroute(vehicles[jumps]).sum()):
                self.figures["denied_the_rerouting_device"] = denied
        self.file.write("".join(self.writer.new_types(vehicles)).encode())
        write_all(self.file, self.writer.elements(vehicles))
        self.figures["vehicles"] = len(vehicles)

    def _write_plans(self) -> None:
        trips = with_plans(Trips.concat(self.held))
        self.file.write("".join(self.writer.new_types(trips)).encode())
        is_planned = is_of_a_plan(trips)
        elements, first = self.writer.people(trips[is_planned])
        others = trips[~is_planned]
        if len(others):
            elements = pa.concat_arrays([elements, self.writer.elements(others)])
        write_all(self.file, elements.take(np.argsort(np.append(first.depart_ms, others.depart_ms), kind="stable")))
        self.figures["people_with_a_plan"] = len(first)

    def finish(self) -> None:
        export = self.export
        if self.left_out.total():
            if not self.written:
                raise TrajsimError(
                    f"No trip departs within the scenario's run, from second {self.begin_s:g} to {self.end_s:g}; "
                    "change `begin` and `end`, or name the local time of its second 0 with `zero_at`."
                )
            self.figures |= {"trips": self.written, "left_out_of_the_scenario": dict(+self.left_out)}
        if self.mix.members:
            self.figures |= {"fleet": dict(self.mix.vehicles)}
        self.figures |= +self.mix.tally
        if self.held:
            (self._write_tours if tours.are_tours(self.held[0]) else self._write_plans)()
        self.file.write(b"</routes>\n")
        if self.usage and not self.usage.seen:  # no vehicle drives
            self.usage = None
        if self.usage:
            speeds = ObservedSpeeds.of(export.options.observed_speeds, Trips.concat(self.usage.sample))
            export.open(SPEEDS).writelines(map(str.encode, speeds.signs(self.zero_ms, self.usage.roads)))
        begin_s = 0 if export.options.zero_at else (export.first_departure_ms - self.zero_ms) // 1000
        if self.scenario:
            settings = self.scenario.copied(export, NETWORK)
        else:
            settings = {"begin": str(begin_s)}
            export.open(NETWORK).write(export.network.compressed)
        settings |= {"net-file": NETWORK, "duration-log.statistics": settings.get("duration-log.statistics", "true")}
        for name, file in (("route-files", ROUTES), ("additional-files", SPEEDS if self.usage else "")):
            settings[name] = ",".join(filter(None, [settings.get(name), file]))
        export.open(CONFIGURATION).write(_configuration(settings, self.remark, is_ours=not self.scenario).encode())


def _configuration(settings: dict[str, str], remark: str, *, is_ours: bool) -> str:
    """Write some `settings` below a `remark`. Only one that `is_ours` names a schema, which wants them in sections."""
    lines = {name: f"        <{name} value={quoteattr(value)}/>\n" for name, value in settings.items() if value}
    sections = {"input": ["net-file", "route-files", "additional-files"], "time": ["begin", "end"]}
    sections["report" if is_ours else "other"] = [
        name for name in lines if name not in sections["input"] + sections["time"]
    ]
    texts = {section: "".join(lines.get(name, "") for name in names) for section, names in sections.items()}
    body = "".join(f"    <{section}>\n{text}    </{section}>\n" for section, text in texts.items() if text)
    start = opening("sumoConfiguration", "sumoConfiguration", remark)
    return (start if is_ours else start.partition(" xmlns")[0] + ">\n") + body + "</sumoConfiguration>\n"
