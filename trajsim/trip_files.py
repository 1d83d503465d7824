"""Trips files: Parquet with one row per trip, read whole or as a stream in order of departure."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from trajsim import clock
from trajsim.arrays import Ints
from trajsim.errors import TrajsimError
from trajsim.files import PathLike, writing_file
from trajsim.network import RoadNetwork
from trajsim.parquet import METADATA_KEY, open_parquet, stored_metadata
from trajsim.ragged import offsets_of, row_of
from trajsim.spill import by_key
from trajsim.trips import NOMINAL_DEPARTURE, Origin, Trips, in_batches

FORMAT_VERSION = 1
REQUIRED = ("trip_id", "depart", "edges", "exit_s")
OPTIONAL = {"person_id": pa.string(), "mode": pa.string(), "quality": pa.float32(), "piece_of": pa.string()}
_BATCH = 10_000


def write_trips(batches: Iterable[Trips], path: PathLike) -> int:
    """Write batches of trips as one file, and give their number. There must be a batch, if an empty one."""
    count, writer = 0, None
    with writing_file(path) as draft, ExitStack() as stack:
        for trips in in_batches(batches, _BATCH):
            table = trips.to_arrow()
            if writer is None:
                schema = table.schema.with_metadata({METADATA_KEY: json.dumps(_metadata(trips))})
                options = {"compression": "zstd", "write_statistics": ["trip_id", "depart"]}
                writer = stack.enter_context(pq.ParquetWriter(draft, schema, **options))
            writer.write_table(table)
            count += len(trips)
    return count


def _metadata(trips: Trips) -> dict[str, Any]:
    return {
        "kind": "trips",
        "format": FORMAT_VERSION,
        "network": trips.network.fingerprint,
        "vclass": trips.network.vclass,
        "timezone": trips.timezone,
        "origin": trips.origin,
    }


def read_trips(
    path: PathLike, network: RoadNetwork, *, vclass: str | None = None, routes_checked: bool = True
) -> Trips:
    """Read a trips file that was made on `network`.

    The trips keep the vehicle class that the file records, unless `vclass` names another. Without
    `routes_checked` a route need not be drivable, which suits trips of which only the ends matter.
    """
    return Trips.concat(list(stream_trips(path, network, vclass=vclass, routes_checked=routes_checked)))


def stream_trips(
    path: PathLike,
    network: RoadNetwork,
    *,
    vclass: str | None = None,
    by_departure: bool = False,
    routes_checked: bool = True,
) -> Iterator[Trips]:
    """Read a trips file in batches: in its own order, or by departure. There is always a batch."""
    with open_parquet(path) as file:
        schema, name = file.schema_arrow, str(path)
        network, origin = _setting(schema, network, vclass, name)
        _require_distinct_ids(file.read(["trip_id"])["trip_id"], name)
        columns = [column for column in (*REQUIRED, *OPTIONAL) if column in schema.names]
        tables: Iterator[pa.Table] = map(_table_of, file.iter_batches(_BATCH, columns=columns))
        if by_departure and "depart" in columns:
            tables = _in_order(tables, _departures(file.read(["depart"]), network, name))
        for table in tables if file.metadata.num_rows else [schema.empty_table()]:
            trips = _trips(table, network, origin, name)
            yield trips.checked(name) if routes_checked else trips


def _table_of(batch: pa.RecordBatch) -> pa.Table:
    """Not `pa.table(batch)`, of which any one column would keep all the others in memory."""
    return pa.Table.from_batches([batch])


def trips_of_table(table: pa.Table, network: RoadNetwork, name: str) -> Trips:
    """Trips from an Arrow table that messages call `name`."""
    network, origin = _setting(table.schema, network, None, name)
    _require_distinct_ids(table["trip_id"], name)
    return _trips(table, network, origin, name).checked(name)


def _setting(schema: pa.Schema, network: RoadNetwork, vclass: str | None, name: str) -> tuple[RoadNetwork, Origin]:
    """The view of the network that a table's trips belong to, and their origin."""
    stored = stored_metadata(schema, name, FORMAT_VERSION)
    for column in ("edges", "trip_id"):
        if column not in schema.names:
            raise TrajsimError(
                f"{name} has no {column} column, so it holds no trips; if it is GPS, run `trajsim match`."
            )
    network.require_same(stored.get("network", network.fingerprint), name)
    timezone = stored.get("timezone")
    if not timezone and not network.has_geography and "depart" in schema.names:
        written = getattr(schema.field("depart").type, "tz", None)
        timezone = written if written and written[0] not in "+-" else None
    origin = stored.get("origin", "real")
    if origin not in get_args(Origin):
        raise TrajsimError(f"{name} has the unknown origin {origin!r}; upgrade trajsim.")
    return network.view(vclass or stored.get("vclass"), timezone=network.chosen_timezone or timezone), origin


def _require_distinct_ids(ids: pa.ChunkedArray, name: str) -> None:
    if ids.null_count:
        raise TrajsimError(f"{name} has {ids.null_count:,} rows without a trip_id; give each trip one.")
    ordered = ids.cast(pa.string()).sort()
    for repeated in ordered[1:].filter(pc.equal(ordered[1:], ordered[:-1]))[:1].to_pylist():
        raise TrajsimError(f"{name} has the trip_id {repeated!r} more than once; give each trip its own.")
    if ordered[:1].to_pylist() == [""]:
        raise TrajsimError(f"{name} has an empty trip_id; give each trip one.")


def _departures(table: pa.Table, network: RoadNetwork, name: str) -> Ints:
    if "depart" not in table.column_names:
        return clock.from_local(np.full(len(table), NOMINAL_DEPARTURE.astype(np.int64)), network.timezone)
    depart = table["depart"]
    if not pa.types.is_timestamp(depart.type) or depart.null_count:
        raise TrajsimError(f"The depart column of {name} must hold a timestamp in every row; convert it.")
    ms: Ints = depart.cast(pa.timestamp("ms", depart.type.tz), safe=False).cast(pa.int64()).to_numpy()
    if depart.type.tz:
        return ms
    if not network.chosen_timezone:
        raise TrajsimError(f"The depart column of {name} has no time zone; name it with --timezone.")
    return clock.from_local(ms, network.timezone)


def _lists(table: pa.Table, column: str, item: pa.DataType, name: str) -> tuple[pa.Array, Ints]:
    try:
        lists = table[column].cast(pa.large_list(item), safe=False).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise TrajsimError(f"The {column} column of {name} must hold lists of {item}; convert it.") from None
    return lists.flatten(), offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy())


def _trips(table: pa.Table, network: RoadNetwork, origin: Origin, name: str) -> Trips:
    ids = table["trip_id"].cast(pa.string()).combine_chunks()
    edge_ids, offsets = _lists(table, "edges", pa.string(), name)
    numbers = pc.index_in(edge_ids, network.edge_ids)
    for row in np.flatnonzero(np.diff(offsets) == 0)[:1]:
        raise TrajsimError(f"Trip {ids[int(row)].as_py()!r} in {name} has no edges; remove it.")
    if numbers.null_count:
        at = pc.index(numbers.is_null(), True).as_py()
        raise TrajsimError(
            f"Trip {ids[int(row_of(offsets)[at])].as_py()!r} in {name} uses edge {edge_ids[at].as_py()!r}, "
            "which this network lacks; use the network that the trips were made on."
        )
    edges = numbers.to_numpy().copy()
    if "exit_s" in table.column_names:
        times, time_offsets = _lists(table, "exit_s", pa.float32(), name)
        for row in np.flatnonzero(np.diff(offsets) != np.diff(time_offsets))[:1]:
            raise TrajsimError(f"Trip {ids[int(row)].as_py()!r} in {name} needs one exit_s for each edge.")
        exit_s = times.to_numpy(zero_copy_only=False).copy()
    else:
        exit_s = network.free_flow_exits(edges, offsets)
    extras = {
        column: table[column].cast(kind, safe=False).combine_chunks()
        for column, kind in OPTIONAL.items()
        if column in table.column_names
    }
    depart_ms = _departures(table, network, name)
    return Trips(network, ids, depart_ms, edges, offsets, exit_s, origin, extras)


def _in_order(tables: Iterator[pa.Table], depart_ms: Ints) -> Iterator[pa.Table]:
    """Sort by departure, through the temporary folder if the trips are many."""
    if (np.diff(depart_ms) >= 0).all():
        yield from tables
        return
    rank = np.empty(len(depart_ms), np.int64)
    rank[np.argsort(depart_ms, kind="stable")] = np.arange(len(rank))

    def ranked(done: int = 0) -> Iterator[pa.Table]:
        for table in tables:
            yield table.append_column("rank", pa.array(rank[done : (done := done + len(table))]))

    for piece in by_key(ranked(), lambda table: table["rank"], Path(tempfile.gettempdir())):
        yield from map(_table_of, piece.sort_by("rank").to_batches(_BATCH))
