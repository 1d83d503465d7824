"""Tell the kinds of file apart, and open whichever one a user gives."""

from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any, Literal

import pyarrow.compute as pc

from trajsim import days, trip_files
from trajsim.days import Days, read_days
from trajsim.errors import TrajsimError
from trajsim.files import PathLike, existing_file, starts_with
from trajsim.models.checkpoint import ZIP_MAGIC, read_manifest
from trajsim.models.contract import Model, load
from trajsim.models.csgan.model import CSGAN
from trajsim.network import RoadNetwork, read_network
from trajsim.parquet import open_parquet, parquet_columns, stored_metadata
from trajsim.trips import Trips


def kind_of(path: PathLike) -> Literal["model", "trips", "days", "network", "other"]:
    """What a file holds, by its content or else by its name. A folder or a glob is "other"."""
    if Path(path).is_dir() or (not Path(path).exists() and set(str(path)) & set("*?[")):
        return "other"
    name, columns = existing_file(path).name.lower(), parquet_columns(path)
    if "edges" in columns or "cells" in columns:
        return "trips" if "edges" in columns else "days"
    if name.endswith(".trajsim") or (starts_with(path, ZIP_MAGIC) and not name.endswith((".xlsx", ".xlsm", ".zip"))):
        return "model"
    return "network" if name.endswith((".net.xml", ".net.xml.gz")) else "other"


def info(path: PathLike) -> dict[str, Any]:
    """Describe a model, a trips file, a days file, a SUMO network or a ledger."""
    kind = kind_of(existing_file(path))
    if starts_with(path, b"SQLite format 3"):
        from trajsim.privacy.ledger import Ledger

        return Ledger(path).describe()
    if kind == "model":
        return {"kind": kind, **read_manifest(path)}
    if kind in ("trips", "days"):
        with open_parquet(path) as file:
            columns, newest = file.schema_arrow.names, (trip_files if kind == "trips" else days).FORMAT_VERSION
            summary = {"kind": kind, **stored_metadata(file.schema_arrow, str(path), newest)}
            summary |= {kind: file.metadata.num_rows, "columns": columns}
            for column in {"depart", "start"} & set(columns):
                span = pc.min_max(file.read([column])[column]).as_py()
                summary |= {f"first_{column}": str(span["min"]), f"last_{column}": str(span["max"])}
            return summary
    if kind == "network" or str(path).endswith((".xml", ".xml.gz")):
        return {"kind": "network", **read_network(path).describe()}
    if parquet_columns(path) or Path(path).suffix.lower() == ".csv":
        raise TrajsimError(f"{path} is a table without routes; if it is GPS, `trajsim match` makes trips of it.")
    raise TrajsimError(f"{path} is not a trajsim model, a trips or days file, or a SUMO network; check the path.")


def model_for(path: PathLike, *, net: PathLike | None, vclass: str | None, timezone: str | None) -> Model:
    """The model in `path`, once it is known to agree with what the user says of the city."""
    model = load(path)
    if isinstance(model, CSGAN) and not model.has_network:
        return model.on(read_network(net, vclass=vclass or "passenger")) if net else model
    if net:
        read_network(net, vclass=model.network.vclass).require_same(model.network.fingerprint, str(path))
    for option, given in (("vclass", vclass), ("timezone", timezone)):
        if given not in (None, trained := getattr(model.network, option)):
            raise TrajsimError(f"{path} was trained with --{option} {trained}; drop the option or train again.")
    return model


def scored_source(path: PathLike, network: Callable[[], RoadNetwork]) -> Trips | Days:
    """Generated days, or generated trips whether or not they are drivable."""
    return read_days(path) if kind_of(path) == "days" else trip_files.read_trips(path, network(), routes_checked=False)


def drawing_for(model: Model, options: dict[str, Any], *, by_departure: bool = False) -> dict[str, Any]:
    """A command line's options for drawing, as keywords of this model's `stream`."""
    options = dict(options)
    for name in options.keys() - signature(model.stream).parameters.keys():
        raise TrajsimError(f"A {model.kind} model takes no --{name}; drop it.")
    if "like" in options:
        like = trip_files.read_trips(options["like"], model.network, routes_checked=False)
        options["like"] = like.sorted() if by_departure else like
    if "router" in options:
        options["router"] = load(options["router"])
    if isinstance(mix := options.get("mix"), str):
        parts = [part.rpartition("=") for part in mix.split(",")]
        try:
            options["mix"] = (
                {int(n): float(share) for n, _, share in parts} if "=" in mix else [float(p[2]) for p in parts]
            )
        except ValueError:
            raise TrajsimError(f"--mix {mix} is no list of shares; write it as 0.5,0.3,0.2 or as 0=1,2=3.") from None
    return options


def gives_days(model: Model, options: dict[str, Any]) -> bool:
    """Whether there is no network for a model's days to be routed on."""
    return isinstance(model, CSGAN) and not model.has_network and "router" not in options


def drawn_days(model: Model, options: dict[str, Any]) -> Days:
    """A model's days, by the keywords of its `stream` that apply to days."""
    if not isinstance(model, CSGAN):
        raise TrajsimError(f"A {model.kind} model makes trips, not days; drop --days.")
    for name in options.keys() - signature(model.generate_days).parameters.keys():
        raise TrajsimError(
            f"--{name} applies to trips, and these are whole days; drop it, or ask for trips with --net."
        )
    return model.generate_days(**options)


def real_trips(
    path: PathLike,
    network: RoadNetwork,
    *,
    vclass: str | None = None,
    matching: dict[str, Any] | None = None,
    **reading: Any,
) -> Trips:
    """The trips in a file of routes, or those matched from GPS."""
    from trajsim.traces.matching import match
    from trajsim.traces.reading import read_traces
    from trajsim.traces.route_files import read_route_file

    kind = kind_of(path)
    if kind == "trips":
        trips = trip_files.read_trips(path, network, vclass=vclass)
        return replace(trips, report={"trips": len(trips)})
    if kind != "other":
        raise TrajsimError(f"{path} looks like a {kind} file; give GPS or trips here.")
    if (routed := read_route_file(Path(path), network.view(vclass), timezone=reading.get("timezone"))) is not None:
        return routed
    return match(read_traces(path, **reading), network.view(vclass), **(matching or {}))


def real_days(path: PathLike, *, slotting: dict[str, Any], **reading: Any) -> Days:
    """The days in a days file, or those made from GPS."""
    from trajsim.traces.reading import read_traces
    from trajsim.traces.slotting import to_days

    kind = kind_of(path)
    if kind == "other":
        return to_days(read_traces(path, **reading), **slotting)
    if kind != "days":
        raise TrajsimError(f"{path} looks like a {kind} file; whole days need raw GPS, or a days file.")
    for name in slotting.keys() & {"cell_m", "slot_minutes", "hours", "most_guessed", "fewest_cells"}:
        raise TrajsimError(f"{path} holds finished days, so {name} can't be set; drop the option.")
    stored = read_days(path)
    return replace(stored, report={"days": len(stored)})
