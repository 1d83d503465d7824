"""Keep the routes of a file that their vehicles' classes may drive, and count the others."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import (
    Array,
    Balance,
    Bools,
    Floats,
    Ints,
    Report,
    TrajsimError,
    listed,
    nonzero,
    offsets_of,
    row_cumsums,
    row_of,
    row_sums,
    sift,
)
from trajsim.data import TYPE_COLUMN, Trips, distinct_ids
from trajsim.network import NO_ARC, VEHICLE_CLASSES, RoadNetwork

NO_VEHICLE = "a person or container"


def drivable_trips(
    network: RoadNetwork,
    ids: pa.Array,
    depart_ms: Ints,
    routes: pa.Array,
    exit_s: Floats,
    left_out: Counter[str],
    name: str,
    classes: Array | None = None,
    *,
    ends_only: bool = False,
    types: pa.Array | None = None,
) -> Trips:
    """Make trips of the routes that are drivable.

    Args:
        network: The road network.
        ids: Each route's id.
        depart_ms: Each route's departure.
        routes: Each route's list of edge ids.
        exit_s: For each edge of each route, when it is left, or NaN. The gaps are filled in place.
        left_out: The routes that reading lost, by cause. Those left out here are added to it.
        name: What messages call the file.
        classes: Each route's vehicle class. By default it is the network's.
        ends_only: Whether only the first and the last road of each route matter.
        types: Each route's vehicle type in SUMO, if any has one of the user's.

    Returns:
        The trips. Their report counts the routes that were left out.
    """
    offsets = offsets_of(np.array(pc.list_value_length(routes)))
    numbers = pc.index_in(routes.flatten(), network.edge_ids)
    edges = np.array(numbers.fill_null(0))
    rows = len(ids) + left_out.total()
    classes = np.full(len(ids), network.vclass, object) if classes is None else classes
    road_s = network.free_flow_s[edges]
    forbidden = {}
    for vclass in sorted(set(classes)):
        on_edge = np.repeat(classes == vclass, np.diff(offsets))
        if vclass in VEHICLE_CLASSES and network.permits(vclass):
            view = network.view(vclass)
            road_s[on_edge] = view.free_flow_s[edges[on_edge]]
            on_edge &= ~view.allowed[edges] | (view.graph.arcs_along(edges, offsets) == NO_ARC)
            on_edge &= not ends_only
        forbidden[f"not drivable by {vclass}"] = on_edge
    # Where exit times are missing, the roads since the last known one share the time by their free-flow times.
    free_flow = row_cumsums(road_s, offsets)
    timed = np.isfinite(exit_s)
    for row in np.unique(row_of(offsets)[~timed]):
        part = slice(offsets[row], offsets[row + 1])
        at = np.append(0, free_flow[part][timed[part]])
        times = np.append(0, exit_s[part][timed[part]])
        exit_s[part] = np.interp(free_flow[part], at, times) + np.maximum(free_flow[part] - at[-1], 0)
    extras = {"vclass": pa.array(classes, pa.string())} if (classes != network.vclass).any() else {}
    extras |= {} if types is None else {TYPE_COLUMN: types}
    trips = Trips(network, distinct_ids(ids), depart_ms, edges, offsets, exit_s.astype(np.float32), extras=extras)
    faults = {
        "on a road that the network lacks": np.array(numbers.is_null()),
        **forbidden,
        "with times that run backward": trips.exit_s < trips.enter_s,
    }
    kept, faulty = sift({cause: row_sums(on_edge, offsets) > 0 for cause, on_edge in faults.items()})
    left_out.update(faulty)
    examples = {cause: _example(trips, routes.flatten(), faults, cause) for cause in faulty}
    if not kept.any():
        example = "".join(f"; {text}" for text in list(examples.values())[:1])
        raise TrajsimError(f"{name} has no usable route ({listed(left_out)}{example}); check `network` and `vclass`.")
    balance = Balance(rows, int(kept.sum()), nonzero(left_out))
    figures: dict[str, object] = {"routes": rows, "trips": balance.came_out, "left_out": balance.left_out}
    if examples:
        figures["for_example"] = examples
    if "vclass" in extras:
        figures["classes"] = dict(Counter(classes[kept]).most_common())
    return replace(trips[kept], report=Report(figures, trips=balance))


def _example(trips: Trips, edge_ids: pa.Array, faults: dict[str, Bools], cause: str) -> str:
    """Name the first route that is left out for a `cause`, and the edge or the turn that is at fault."""
    row = row_of(trips.offsets)
    earlier = [faults[each] for each in list(faults)[: list(faults).index(cause)]]
    is_counted_before = row_sums(np.any(earlier, axis=0), trips.offsets)[row] > 0 if earlier else False
    at = int(np.argmax(faults[cause] & ~np.asarray(is_counted_before)))
    vclass = str(trips.vclasses[row[at]])
    is_turn = cause.startswith("not drivable") and vclass in VEHICLE_CLASSES and trips.network.permits(vclass)
    is_turn = is_turn and trips.network.view(vclass).allowed[trips.edges[at]]
    where = f"turns from edge {edge_ids[at - 1].as_py()!r} to" if is_turn else "uses edge"
    return f"{trips.trip_id[int(row[at])].as_py()!r} {where} {edge_ids[at].as_py()!r}"
