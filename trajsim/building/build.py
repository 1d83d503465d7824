"""`build_network`: tell what a source is, and hand it to netconvert."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trajsim import sumo_programs
from trajsim.building import readers
from trajsim.building.download import downloaded_graph
from trajsim.building.lines import write_plain_xml
from trajsim.errors import TrajsimError
from trajsim.files import existing_file
from trajsim.network import RoadNetwork
from trajsim.network.net_file import parse_net
from trajsim.packed import require_modest, unpacked
from trajsim.progress import log, stage
from trajsim.xml_files import root_tag

_OSM_OPTIONS = (
    "--geometry.remove", "--junctions.join", "--tls.guess-signals", "--tls.discard-simple", "--tls.join",
    "--keep-edges.by-vclass=passenger,bus,delivery,bicycle,pedestrian",
)  # fmt: skip
_LOOKS_LIKE_A_PATH = re.compile(r"[/\\]|\.[a-z][a-z0-9]{1,6}$")


def build_network(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    crs: str | None = None,
    sidewalks: bool = False,
    netconvert_options: Sequence[str] = (),
    vclass: str = "passenger",
    timezone: str | None = None,
    overpass_url: str | None = None,
    nominatim_url: str | None = None,
) -> RoadNetwork:
    """A network from OpenStreetMap, a table of lines, a graph or LibCity files; `save` writes it for SUMO.

    `source` is a file, a GeoDataFrame, a networkx or osmnx graph, a place name, or "WEST,SOUTH,EAST,NORTH". The last
    two are downloaded through osmnx. `columns` names a table's columns for the roles id, from, to, oneway,
    reverse_cost, speed (km/h), lanes, type and geometry. What could not become a road is counted in the `report`.
    """
    with tempfile.TemporaryDirectory(prefix="trajsim-") as name, stage("Building the network"):
        folder, report = Path(name), dict[str, Any]()
        if isinstance(source, str) and not Path(source[:250]).exists() and not _LOOKS_LIKE_A_PATH.search(source):
            source = downloaded_graph(source, overpass_url=overpass_url, nominatim_url=nominatim_url)
        if isinstance(source, str | os.PathLike) and _write_osm(existing_file(source), folder / "map.osm"):
            inputs, roads = ["--osm-files", str(folder / "map.osm"), *_OSM_OPTIONS], None
        else:
            inputs, roads, report = write_plain_xml(readers.lines_of(source, columns or {}, crs), folder)
        inputs += ["--output.original-names", *["--sidewalks.guess", "--crossings.guess"] * sidewalks]
        theirs = {option.partition("=")[0] for option in netconvert_options}
        ours = [option for option in inputs if option.partition("=")[0] not in theirs]
        printed = sumo_programs.run("netconvert", *ours, *netconvert_options, "-o", folder / "city.net.xml")
        # netconvert's opening comment holds the time and this machine's paths, which partners should not get.
        text = re.sub(rb"<!--.*?-->\s*", b"", (folder / "city.net.xml").read_bytes(), count=1, flags=re.DOTALL)
        network = RoadNetwork(parse_net(text, "The source"), text, vclass=vclass, timezone=timezone)
    if lost := len(roads - set(network.tables.edge_ids)) if roads else 0:
        report["left_out"]["refused by netconvert"] = lost
    connected = float(network.main_part.sum() / network.allowed.sum())
    if connected < 0.5:
        log.warning(
            "Only %.0f%% of the roads can all reach each other; check the one-way and junction columns.",
            100 * connected,
        )
    network.report = {
        **report,
        "share_connected": round(connected, 3),
        "netconvert_warnings": printed.count("Warning:"),
    }
    return network


def _write_osm(path: Path, target: Path) -> bool:
    """If `path` is an OpenStreetMap file, write it as the plain XML that netconvert reads."""
    if path.suffix.lower() == ".pbf":
        import osmium

        try:
            with osmium.SimpleWriter(target) as writer:
                for count, element in enumerate(osmium.FileProcessor(path)):
                    writer.add(element)
                    if count % 100_000 == 0:
                        require_modest(target.stat().st_size, path.stat().st_size, str(path))
        except RuntimeError as error:
            raise TrajsimError(f"{path} is not a sound .pbf file ({error}); download it again.") from None
        return True
    with path.open("rb") as file:
        if root_tag(file) != "osm":
            return False
        file.seek(0)
        try:
            with unpacked(file) as stream, target.open("wb") as out:
                while chunk := stream.read(1 << 20):
                    out.write(chunk)
                    require_modest(out.tell(), path.stat().st_size, str(path))
        except EOFError:
            raise TrajsimError(f"{path} is cut short; download it again.") from None
    return True
