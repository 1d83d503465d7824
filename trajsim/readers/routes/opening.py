"""`read_trips`: finished trips from a trips file, or from a file of routes in any layout."""

from pathlib import Path

from trajsim import data
from trajsim._support import PathLike, TrajsimError, existing_file, listed, log
from trajsim.data import Traces, Trips, kind_of
from trajsim.network import RoadNetwork
from trajsim.readers.contract import GpsReader, RouteReader, reader_for
from trajsim.readers.options import ReadOptions
from trajsim.readers.routes.drivable import NO_VEHICLE


def route_reader_for(path: PathLike) -> RouteReader | None:
    """Give the reader of the file at `path` if that holds routes, and is no trips file."""
    if kind_of(path) != "other" or not Path(path).is_file():
        return None
    reader = reader_for(existing_file(path), RouteReader, GpsReader)
    return reader if isinstance(reader, RouteReader) else None


def read_trips(
    path: PathLike, network: RoadNetwork, *, vclass: str | None = None, routes_checked: bool = True
) -> Trips:
    """Read a whole trips file, or a file of routes such as SUMO's.

    Args:
        path: The file.
        network: The network that the trips were made on.
        vclass: The class of the trips that name none. By default it is the one that the file records.
        routes_checked: Whether each route must be drivable. False suits trips of which only the ends matter, and then
            SUMO's `<trip>` elements are read too.

    Returns:
        The trips, in the file's order. Their `report` counts the routes that were left out.
    """
    reader = route_reader_for(path)
    if reader is None:
        return data.read_trips(path, network, vclass=vclass, routes_checked=routes_checked)
    read = reader.read if routes_checked else reader.read_ends
    trips = read(Path(path), network.view(vclass), ReadOptions(timezone=network.chosen_timezone))
    if isinstance(trips, Traces):
        raise TrajsimError(f"{path} holds positions without roads; make trips of them with `trajsim match`.")
    if loss := heavy_loss(trips, path):
        raise TrajsimError(f"{loss} `trajsim match` can keep the rest, with `keep_poor=True`.")
    if left_out := trips.report.get("left_out"):
        log.warning("Some of %s is left out: %s.", path, listed(left_out))
    if stops := trips.report.get("stops_left_out"):
        log.warning("Trips have no stops, so the %s stops in %s are left out.", f"{stops:,}", path)
    return trips


def heavy_loss(trips: Trips, path: PathLike) -> str | None:
    """Say so if most routes of the file at `path` were lost in reading its `trips`."""
    routes = trips.report.balances.get("trips")
    if routes is None:
        return None
    expected = sum(count for cause, count in routes.left_out.items() if cause == NO_VEHICLE or "scale" in cause)
    if 2 * routes.came_out >= routes.came_in - expected:
        return None
    example = "".join(f"; {text}" for text in list(trips.report.get("for_example", {}).values())[:1])
    return f"Most routes in {path} can't be used ({listed(routes.left_out)}{example}); check `network` and `vclass`."
