"""Trips files: Parquet with one row per trip, read and written whole or as a stream."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from trajsim._support import Ints, PathLike, Report, by_key, clock, open_parquet
from trajsim.data import trip_tables
from trajsim.data.dates import stray_days
from trajsim.data.trip_stream import labelled_alike
from trajsim.data.trip_tables import ROWS_AT_ONCE
from trajsim.data.trips import Trips, in_batches
from trajsim.network import RoadNetwork

_RANK = "trajsim.rank"


def write_trips(batches: Iterable[Trips], path: PathLike, *, force: bool = False) -> int:
    """Write batches of trips as one file, holding only a few at a time.

    Args:
        batches: Tables of trips, such as `Model.stream` gives. There must be one, if an empty one.
        path: The Parquet file to write.
        force: Whether to replace a file that is not an unedited one of ours, of the same kind.

    Returns:
        The number of trips.
    """
    return trip_tables.write_tables(
        (trips.to_stored_table() for trips in in_batches(labelled_alike(batches), ROWS_AT_ONCE)), path, force=force
    )


def read_trips(path: PathLike, network: RoadNetwork, **how: Any) -> Trips:
    """Read the whole trips file at `path` on a `network`, in the way that `stream_trips` is told `how`."""
    return Trips.concat(list(stream_trips(path, network, **how)))


def stream_trips(
    path: PathLike,
    network: RoadNetwork,
    *,
    vclass: str | None = None,
    by_departure: bool = False,
    routes_checked: bool = True,
) -> Iterator[Trips]:
    """Read a trips file in batches.

    Args:
        path: The Parquet file.
        network: The network that the trips were made on.
        vclass: The trips' vehicle class. By default it is the one that the file records.
        by_departure: Whether to sort the trips by departure. Otherwise they keep the file's order.
        routes_checked: Whether each route must be drivable. False suits trips of which only the ends matter.

    Yields:
        Tables of up to 10,000 trips. There is always one, if an empty one.
    """
    name = str(path)
    with open_parquet(path) as file:
        schema = file.schema_arrow
        network, provenance = trip_tables.network_and_provenance(schema, network, vclass, name)
        trip_tables.require_distinct_ids(file.read(["trip_id"])["trip_id"], name)
        columns = schema.names
        tables: Iterator[pa.Table] = map(_table_of, file.iter_batches(ROWS_AT_ONCE, columns=columns))
        report = Report()
        reading = trip_tables.reading_of(schema, name)
        if by_departure and "depart" in columns:
            depart_ms = trip_tables.departures_in(file.read(["depart"]), network, name)
            tables = _in_order(tables, depart_ms)
            report["stray_days"] = stray_days(clock.local_day(depart_ms, network.timezone)).tolist()  # for `export`
        for table in tables if file.metadata.num_rows else [schema.empty_table()]:
            fields = trip_tables.columns_of(table, network, name)
            trips = Trips(network, provenance=provenance, report=report, reading=reading, **fields)
            yield trips.checked(name) if routes_checked else trips


def _table_of(batch: pa.RecordBatch) -> pa.Table:
    """Not `pa.table(batch)`, of which any one column would keep all the others in memory."""
    return pa.Table.from_batches([batch])


def _in_order(tables: Iterator[pa.Table], depart_ms: Ints) -> Iterator[pa.Table]:
    """Sort by departure, through the temporary folder if the trips are many."""
    if (np.diff(depart_ms) >= 0).all():
        yield from tables
        return
    rank = np.empty(len(depart_ms), np.int64)
    rank[np.argsort(depart_ms, kind="stable")] = np.arange(len(rank))

    def ranked() -> Iterator[pa.Table]:
        done = 0
        for table in tables:
            yield table.append_column(_RANK, pa.array(rank[done : done + len(table)]))
            done += len(table)

    for piece in by_key(ranked(), lambda table: table[_RANK], Path(tempfile.gettempdir())):
        yield from map(_table_of, piece.sort_by(_RANK).drop_columns(_RANK).to_batches(ROWS_AT_ONCE))
