"""Scores of generated trips against real ones. Divergences are Jensen-Shannon, in nats from 0 to 0.693."""

import numpy as np

from trajsim._support import Floats, Ints, binned_jsd, clock, counted_jsd, jsd, row_of, row_sums
from trajsim.data import Trips
from trajsim.routing import energy_score, hausdorff_and_edr, overlaps, warp_distances

PAIRS = 5000  # route by route, the first this many trips are compared, as in the paper
OD_CELL_M = 1000.0

Scores = dict[str, float]


def flow_r2(real: Trips, made: Trips) -> float:
    """The share of the variance of flow per trip, over the roads open to the class, that `made` explains."""
    flow, made_flow = (trips.flows()[real.network.allowed] / len(trips) for trips in (real, made))
    return float(1 - ((flow - made_flow) ** 2).sum() / max(((flow - flow.mean()) ** 2).sum(), 1e-12))


def radius_m(trips: Trips) -> Floats:
    """Each trip's mean distance from its own centre."""
    xy = trips.network.centre_xy[trips.edges]
    centre = np.column_stack([np.add.reduceat(axis, trips.offsets[:-1]) / trips.sizes for axis in xy.T])
    return row_sums(np.linalg.norm(xy - centre[row_of(trips.offsets)], axis=1), trips.offsets) / trips.sizes


def hour_of(trips: Trips) -> Ints:
    return trips.period % (clock.DAY_MS // clock.HOUR_MS)


def city_scores(real: Trips, made: Trips) -> Scores:
    """How alike two sets of trips are as wholes."""
    network = real.network
    cell = np.unique(network.centre_xy // OD_CELL_M, axis=0, return_inverse=True)[1].ravel()
    pairs = [cell[trips.first_edge] * len(cell) + cell[trips.last_edge] for trips in (real, made)]
    illegal = network.graph.arcs_along(*made.paths) == -2
    return {
        "flow_r2": flow_r2(real, made),
        "flow_jsd": jsd(real.flows(), made.flows()),
        "od_jsd": counted_jsd(*pairs),
        "distance_jsd": binned_jsd(real.distance_m, made.distance_m),
        "distance_ratio": float(made.distance_m.mean() / real.distance_m.mean()),
        "radius_jsd": binned_jsd(radius_m(real), radius_m(made)),
        "duration_jsd": binned_jsd(real.duration_s, made.duration_s),
        "duration_ratio": float(made.duration_s.mean(dtype=float) / max(real.duration_s.mean(dtype=float), 1e-9)),
        "hour_jsd": counted_jsd(hour_of(real), hour_of(made)),
        "drivable": float(np.mean(row_sums(illegal, made.offsets) == 0)),
        "with_loop": float(np.mean(made.paths.without_loops().sizes < made.sizes)),
    }


def route_scores(real: Trips, made: Trips, again: Trips | None) -> Scores:
    """How near each route is to the real one in the same row. `again` is a second draw, if there is one."""
    same_ends = (real.first_edge == made.first_edge) & (real.last_edge == made.last_edge)
    network = real.network
    first = real[:PAIRS].paths
    second = made[:PAIRS].paths
    rows = np.arange(first.rows)
    hausdorff, edr = hausdorff_and_edr(first, second, network.centre_xy)
    scores = {
        "same_ends": float(same_ends.mean()),
        "overlap": float(overlaps(first, second, network.length_m).mean()),
        "hausdorff_km": float(hausdorff.mean() / 1000),
        "dtw_km": float(warp_distances(first, rows, second, rows, network.centre_xy).mean() / 1000),
        "edr": float(edr.mean()),
    }
    if again is not None:
        scores["energy"] = energy_score(first, second, again[:PAIRS].paths, network.length_m)
    return scores
