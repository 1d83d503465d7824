"""A SUMO scenario: routes, the network, and a configuration that runs as it is from any folder."""

import pyarrow.compute as pc

from trajsim import clock
from trajsim.exporting import Export, Exporter
from trajsim.trips import Trips
from trajsim_exporters import sumo_text
from trajsim_exporters.sumo_text import attribute_text
from trajsim_exporters.text import decimals, joined, listed, write_all

ROUTES, NETWORK, CONFIGURATION = "trips.rou.xml", "network.net.xml.gz", "scenario.sumocfg"


def opening(root: str, schema: str, remark: str) -> str:
    """The start of a SUMO file. SUMO validates a file only if it names its schema."""
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {remark} -->\n'
        f'<{root} xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="http://sumo.dlr.de/xsd/{schema}.xsd">\n'
    )


class SumoExporter(Exporter):
    def __init__(self, export: Export) -> None:
        super().__init__(export)
        network = export.network
        zero = clock.iso_time(export.zero_ms, network.timezone)
        self.remark = f"Written by trajsim. Origin: {export.origin}. Second 0 is {zero}."
        self.edge_ids, self.type_id = attribute_text(network.edge_ids), sumo_text.type_id(network.vclass)
        parameters = {**sumo_text.NO_REROUTING, "trajsim.origin": export.origin}
        self.file = export.open(ROUTES)
        self.file.write(
            (
                opening("routes", "routes_file", self.remark)
                + f'    <vType id="{self.type_id}" vClass="{network.vclass}">\n'
                + "".join(f'        <param key="{key}" value="{value}"/>\n' for key, value in parameters.items())
                + "    </vType>\n"
            ).encode()
        )

    def write(self, trips: Trips) -> None:
        ids = sumo_text.vehicle_ids(trips.trip_id)
        original = joined(
            f'        <param key="{sumo_text.ORIGINAL_ID}" value="', attribute_text(trips.trip_id), '"/>\n'
        )
        lines = joined(
            '    <vehicle id="',
            ids,
            f'" type="{self.type_id}" depart="',
            decimals((trips.depart_ms - self.export.zero_ms) / 1000, 3),
            f'" departLane="{sumo_text.DEPART_LANE}" departSpeed="{sumo_text.DEPART_SPEED}">\n        <route edges="',
            listed(self.edge_ids.take(trips.edges), trips.offsets, " "),
            '"/>\n',
            pc.if_else(pc.equal(ids, trips.trip_id), "", original),
            "    </vehicle>\n",
        )
        write_all(self.file, lines)

    def finish(self) -> None:
        export = self.export
        self.file.write(b"</routes>\n")
        export.open(NETWORK).write(export.network.compressed)
        begin = (export.first_departure_ms - export.zero_ms) // 1000
        export.open(CONFIGURATION).write(
            (
                opening("sumoConfiguration", "sumoConfiguration", self.remark)
                + f'    <input>\n        <net-file value="{NETWORK}"/>\n'
                + f'        <route-files value="{ROUTES}"/>\n    </input>\n'
                + f'    <time>\n        <begin value="{begin}"/>\n    </time>\n'
                + '    <report>\n        <duration-log.statistics value="true"/>\n    </report>\n'
                + "</sumoConfiguration>\n"
            ).encode()
        )
