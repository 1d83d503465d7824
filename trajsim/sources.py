"""Tell our kinds of file apart, and open whichever one a user gives."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from trajsim.errors import TrajsimError
from trajsim.files import PathLike, existing_file, starts_with
from trajsim.models.checkpoint import ZIP_MAGIC, read_manifest
from trajsim.models.contract import Model, load
from trajsim.network import RoadNetwork, read_network
from trajsim.trip_files import PARQUET_MAGIC, describe_trips_file, is_trips_file, read_trips
from trajsim.trips import Trips


def kind_of(path: PathLike) -> Literal["model", "trips", "network", "other"]:
    """What a file holds, by its content or else by its name."""
    name = existing_file(path).name.lower()
    if is_trips_file(path):
        return "trips"
    if name.endswith(".trajsim") or (starts_with(path, ZIP_MAGIC) and not name.endswith((".xlsx", ".zip"))):
        return "model"
    return "network" if name.endswith((".xml", ".xml.gz")) else "other"


def info(path: PathLike) -> dict[str, Any]:
    """Describe a model, a trips file or a SUMO network."""
    kind = kind_of(path)
    if kind == "model":
        return {"kind": kind, **read_manifest(path)}
    if kind == "trips":
        return describe_trips_file(path)
    if kind == "network":
        return {"kind": kind, **read_network(path).describe()}
    if starts_with(path, PARQUET_MAGIC) or Path(path).suffix.lower() == ".csv":
        raise TrajsimError(f"{path} is a table without routes; if it is GPS, `trajsim match` makes trips of it.")
    raise TrajsimError(f"{path} is not a trajsim model, a trips file or a SUMO network; check the path.")


def model_for(path: PathLike, *, net: PathLike | None, vclass: str | None, timezone: str | None) -> Model:
    """The model in `path`, once it is known to agree with what the user says of the city."""
    model = load(path)
    if net:
        read_network(net, vclass=model.network.vclass).require_same(model.network.fingerprint, str(path))
    for option, given in (("vclass", vclass), ("timezone", timezone)):
        if given not in (None, trained := getattr(model.network, option)):
            raise TrajsimError(f"{path} was trained with --{option} {trained}; drop the option or train again.")
    return model


def real_trips(
    path: PathLike,
    network: RoadNetwork,
    *,
    vclass: str | None = None,
    matching: dict[str, Any] | None = None,
    **reading: Any,
) -> Trips:
    """The trips in a trips file, or those matched from a file of GPS."""
    from trajsim.traces.matching import match
    from trajsim.traces.reading import read_traces

    kind = kind_of(path)
    if kind == "trips":
        trips = read_trips(path, network, vclass=vclass)
        return replace(trips, report={"trips": len(trips)})
    if kind != "other":
        raise TrajsimError(f"{path} looks like a {kind} file; give GPS or trips here.")
    return match(read_traces(path, **reading), network.view(vclass), **(matching or {}))
