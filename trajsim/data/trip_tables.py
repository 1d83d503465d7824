"""The layout of a trips file: Arrow tables with one row per trip, checked and turned into flat columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    Ints,
    PathLike,
    TrajsimError,
    clock,
    offsets_of,
    row_of,
    stored_metadata,
    write_sealed_parquet,
    writing_file,
)
from trajsim.data.provenance import PROVENANCES, Provenance
from trajsim.data.reading import Reading
from trajsim.network import RoadNetwork

FORMAT_VERSION = 1
REQUIRED = ("trip_id", "depart", "edges", "exit_s")
OPTIONAL = {
    "person_id": pa.string(),
    "mode": pa.string(),
    "vclass": pa.string(),
    "quality": pa.float32(),
    "piece_of": pa.string(),
}
ROWS_AT_ONCE = 10_000
_ENCODING = {
    "write_statistics": ["trip_id", "depart"],
    "use_dictionary": ["edges.list.element", "person_id", "mode", "vclass"],
    "use_byte_stream_split": ["exit_s.list.element"],
}
NOMINAL_DEPARTURE = np.datetime64("2024-01-01T08:00", "ms")  # local time, a Monday


def write_tables(tables: Iterable[pa.Table], path: PathLike, *, force: bool) -> int:
    """Write `tables` as one trips file at `path`, over any other file only with `force`. Give the number of rows."""
    with writing_file(path, "trips file", force=force) as draft:
        return write_sealed_parquet(tables, draft, **_ENCODING)


def network_and_provenance(
    schema: pa.Schema, network: RoadNetwork, vclass: str | None, name: str
) -> tuple[RoadNetwork, Provenance]:
    """The view of the network that a table's trips belong to, and where they come from. Messages call it `name`."""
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
    provenance = stored.get("origin", "real")
    if provenance not in PROVENANCES:
        raise TrajsimError(f"{name} has the unknown origin {provenance!r}; upgrade trajsim.")
    return network.view(vclass or stored.get("vclass"), timezone=network.chosen_timezone or timezone), provenance


def reading_of(schema: pa.Schema, name: str) -> Reading:
    """How the trips of the table with this `schema` were read from their source. Messages call it `name`."""
    return Reading.from_stored(stored_metadata(schema, name, FORMAT_VERSION).get("reading", {}))


def require_distinct_ids(ids: pa.ChunkedArray, name: str) -> None:
    if ids.null_count:
        raise TrajsimError(f"{name} has {ids.null_count:,} rows without a trip_id; give each trip one.")
    ordered = ids.cast(pa.string()).sort()
    if repeated := ordered[1:].filter(pc.equal(ordered[1:], ordered[:-1])):
        raise TrajsimError(f"{name} has the trip_id {repeated[0].as_py()!r} more than once; give each trip its own.")
    if ordered[:1].to_pylist() == [""]:
        raise TrajsimError(f"{name} has an empty trip_id; give each trip one.")


def nominal_departures(count: int, timezone: str) -> Ints:
    """The departures of trips that have none."""
    return clock.from_local(np.full(count, NOMINAL_DEPARTURE.astype(np.int64)), timezone)


def departures_in(table: pa.Table, network: RoadNetwork, name: str) -> Ints:
    """Each row's departure, in milliseconds since 1970."""
    if "depart" not in table.column_names:
        return nominal_departures(len(table), network.timezone)
    depart = table["depart"]
    if not pa.types.is_timestamp(depart.type) or depart.null_count:
        raise TrajsimError(f"The depart column of {name} must hold a timestamp in every row; convert it.")
    ms: Ints = depart.cast(pa.timestamp("ms", depart.type.tz), safe=False).cast(pa.int64()).to_numpy()
    if depart.type.tz:
        return ms
    if not network.chosen_timezone:
        raise TrajsimError(f"The depart column of {name} has no time zone; name it with `timezone`.")
    return clock.from_local(ms, network.timezone)


def columns_of(table: pa.Table, network: RoadNetwork, name: str) -> dict[str, Any]:
    """The table's trips, as the fields of `Trips`."""
    ids = table["trip_id"].cast(pa.string()).combine_chunks()

    def refusal(row: int | np.integer[Any], problem: str) -> TrajsimError:
        return TrajsimError(f"Trip {ids[int(row)].as_py()!r} in {name} {problem}.")

    edge_ids, offsets = _lists(table, "edges", pa.string(), name)
    sizes = np.diff(offsets)
    if not sizes.all():
        raise refusal(sizes.argmin(), "has no edges; remove it")
    numbers = pc.index_in(edge_ids, network.edge_ids)
    if numbers.null_count:
        at = pc.index(numbers.is_null(), True).as_py()
        problem = f"uses edge {edge_ids[at].as_py()!r}, which this network lacks"
        raise refusal(row_of(offsets)[at], f"{problem}; use the network that the trips were made on")
    edges = numbers.to_numpy().copy()
    if "exit_s" in table.column_names:
        times, time_offsets = _lists(table, "exit_s", pa.float32(), name)
        if (differs := sizes != np.diff(time_offsets)).any():
            raise refusal(differs.argmax(), "needs one exit_s for each edge")
        exit_s = times.to_numpy(zero_copy_only=False).copy()
    else:
        exit_s = network.free_flow_exits(edges, offsets)
    extras = {
        column: table[column].cast(kind, safe=False).combine_chunks()
        for column, kind in OPTIONAL.items()
        if column in table.column_names
    }
    own = {*REQUIRED, *OPTIONAL}
    for column in table.column_names:
        if column not in own and not column.startswith("__index_level_"):  # pandas adds that one
            values = table[column].combine_chunks()
            extras[column] = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    depart_ms = departures_in(table, network, name)
    return dict(trip_id=ids, depart_ms=depart_ms, edges=edges, offsets=offsets, exit_s=exit_s, extras=extras)  # noqa: C408


def _lists(table: pa.Table, column: str, item: pa.DataType, name: str) -> tuple[pa.Array, Ints]:
    """A column of lists, as its items end to end and their offsets."""
    try:
        lists = table[column].cast(pa.large_list(item), safe=False).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise TrajsimError(f"The {column} column of {name} must hold lists of {item}; convert it.") from None
    return lists.flatten(), offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy())
