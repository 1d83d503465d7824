"""`build_network`: read a map with its reader, and hand it to netconvert."""

import os
import re
from pathlib import Path
from typing import Any

from trajsim._support import Report, TrajsimError, existing_file, log, root_tag, sealed_text, stage, sumo_programs
from trajsim.network import RoadNetwork, parse_net
from trajsim.readers.contract import MapReader, reader_for
from trajsim.readers.maps import osm
from trajsim.readers.maps.download import Download, download
from trajsim.readers.maps.graphs import lines_of_graph
from trajsim.readers.maps.lines import Lines, write_plain_xml
from trajsim.readers.maps.tables import lines_of_frame
from trajsim.readers.options import BuildOptions

# A place's name may hold a slash or a full stop, as Frankfurt/Main and St.Gallen do.
_LOOKS_LIKE_A_PATH = re.compile(
    r"\\|^[^A-Z/]*/|^[A-Z]:|_|\.([a-z][a-z0-9]{1,6}|[A-Z][A-Z0-9]{1,6})$|(?i:\.(shp|osm|pbf|gpkg|geojson|json|csv|zip|graphml)$)"
)
_FOR_EVERY_SOURCE = ("sidewalks", "netconvert_options", "vclass", "timezone")


def build_network(source: Any, options: BuildOptions | None = None, **keywords: Any) -> RoadNetwork:
    """Build a SUMO network from a map, through netconvert.

    Args:
        source: A file of OpenStreetMap, of lines, of a graph or of LibCity; a GeoDataFrame; a networkx or osmnx
            graph; or a place name or "WEST,SOUTH,EAST,NORTH", which are downloaded through osmnx.
        options: How to read and convert it.
        **keywords: The same options, one by one; see `BuildOptions`.

    Returns:
        The network, which `save` writes for SUMO. Its `report` counts what could not become a road.
    """
    options = BuildOptions.of(options, **keywords)
    with sumo_programs.temporary_folder() as folder, stage("Building the network"):
        roads = _read_map(source, options)
        if isinstance(roads, Lines):
            inputs, edge_ids, report = write_plain_xml(roads, folder, options)
        else:
            roads.write_xml(folder / "map.osm")
            inputs = osm.netconvert_options(folder / "map.osm")
            edge_ids = set()
            report = Report()
        inputs += ["--output.original-names", "--output.street-names"]
        inputs += ["--sidewalks.guess", "--crossings.guess"] * options.sidewalks
        theirs = {argument.partition("=")[0] for argument in options.netconvert_options}
        ours = [argument for argument in inputs if argument.partition("=")[0] not in theirs]
        printed = sumo_programs.run("netconvert", *ours, *options.netconvert_options, "-o", folder / "city.net.xml")
        # netconvert's opening comment holds the time and this machine's paths, which partners should not get.
        text = re.sub(rb"<!--.*?-->\s*", b"", (folder / "city.net.xml").read_bytes(), count=1, flags=re.DOTALL)
    text = sealed_text(text)
    network = RoadNetwork(parse_net(text, "The source"), text, vclass=options.vclass, timezone=options.timezone)
    if lost := edge_ids - set(network.tables.edge_ids):
        report["left_out"] = report["left_out"] | {"refused by netconvert": len(lost)}
    connected = float(network.main_part.sum() / network.allowed.sum())
    if connected < 0.5:
        log.warning(
            "Only %.0f%% of the roads can all reach each other; check the one-way and junction columns.",
            100 * connected,
        )
    network.report = report.adding(
        {"share_connected": round(connected, 3), "netconvert_warnings": printed.count("Warning:")}
    )
    return network


def _read_map(source: Any, options: BuildOptions) -> Lines | osm.OsmFile | Download:
    name = "The table"
    if isinstance(source, str) and _is_a_place(source):
        options.refuse_unused([*_FOR_EVERY_SOURCE, "overpass_url", "nominatim_url"], "a download")
        return download(source, overpass_url=options.overpass_url, nominatim_url=options.nominatim_url)
    if isinstance(source, str | os.PathLike):
        path = existing_file(source)
        name = str(path)
        reader = _map_reader(path)
        options.refuse_unused([*_FOR_EVERY_SOURCE, *reader.options], name)
        source = reader.read(path, options)
    else:
        options.refuse_unused([*_FOR_EVERY_SOURCE, *MapReader.options], "a graph or a table")
    if isinstance(source, Lines | osm.OsmFile):
        return source
    if hasattr(source, "is_directed"):
        return lines_of_graph(source, options.columns, options.crs)
    if hasattr(source, "geometry"):
        return lines_of_frame(source, options.columns, options.crs, name)
    raise TrajsimError(f"A network can't be built from a {type(source).__name__}; give a file, a graph or lines.")


def _is_a_place(text: str) -> bool:
    """Tell a place's name from a mistyped path, which must not be sent to a server."""
    return not os.path.exists(text.partition("/")[0] or "/") and not _LOOKS_LIKE_A_PATH.search(text)  # noqa: PTH110


def _map_reader(path: Path) -> MapReader:
    if reader := reader_for(path, MapReader):  # type: ignore[type-abstract]
        return reader
    with path.open("rb") as file:
        if root_tag(file) == "net":
            raise TrajsimError(f"{path} is a SUMO network already; it needs no building, so use it as it is.")
    raise TrajsimError(
        f"{path} is no map that trajsim reads; give OSM, GraphML, a shapefile, GeoPackage, GeoJSON or CSV."
    )
