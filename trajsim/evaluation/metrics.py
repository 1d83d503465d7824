"""Scores of generated trips against real ones. Divergences are Jensen-Shannon, in nats from 0 to 0.693."""

import numpy as np

from trajsim._support import Bools, Floats, Ints, binned_jsd, counted_jsd, jsd, r_squared, row_of, row_sums
from trajsim.data import Trips
from trajsim.network import NO_ARC
from trajsim.routing import dtw_distances, energy_score, hausdorff_and_edr, overlaps

PAIRS = 5000  # route by route, the first this many trips are compared, as in the paper
OD_CELL_M = 1000.0

Scores = dict[str, float]


def flow_r2(real: Trips, generated: Trips) -> float:
    """Return the R² of the `generated` link flows per trip against the `real` ones.

    Only the roads open to the vehicle class count.
    """
    return r_squared(*(trips.flows()[real.network.allowed] / len(trips) for trips in (real, generated)))


def radius_m(trips: Trips) -> Floats:
    """Return the radius of gyration of each of the `trips`: its roads' mean distance from its own centre."""
    xy = trips.network.centre_xy[trips.edges]
    centre = np.column_stack([np.add.reduceat(axis, trips.offsets[:-1]) / trips.sizes for axis in xy.T])
    return row_sums(np.linalg.norm(xy - centre[row_of(trips.offsets)], axis=1), trips.offsets) / trips.sizes


def hour_of(trips: Trips) -> Ints:
    """Return the local hour in which each of the `trips` departs."""
    return trips.period % 24


def city_scores(real: Trips, generated: Trips) -> Scores:
    """Compare the `generated` trips with the `real` ones as wholes, and return the scores by name."""
    network = real.network
    cell = np.unique(network.centre_xy // OD_CELL_M, axis=0, return_inverse=True)[1].ravel()
    od_pairs = [cell[trips.first_edge] * len(cell) + cell[trips.last_edge] for trips in (real, generated)]
    drivable = sum(
        np.sum(row_sums(trips.network.graph.arcs_along(*trips.paths) == NO_ARC, trips.offsets) == 0)
        for _, trips in generated.by_class()
    )
    return {
        "flow_r2": flow_r2(real, generated),
        "flow_jsd": jsd(real.flows(), generated.flows()),
        "od_jsd": counted_jsd(*od_pairs),
        "distance_jsd": binned_jsd(real.distance_m, generated.distance_m),
        "distance_ratio": float(generated.distance_m.mean() / real.distance_m.mean()),
        "radius_jsd": binned_jsd(radius_m(real), radius_m(generated)),
        "duration_jsd": binned_jsd(real.duration_s, generated.duration_s),
        "duration_ratio": float(generated.duration_s.mean(dtype=float) / max(real.duration_s.mean(dtype=float), 1e-9)),
        "hour_jsd": counted_jsd(hour_of(real), hour_of(generated)),
        "drivable": float(drivable / len(generated)),
        "with_loop": float(np.mean(generated.paths.without_loops().sizes < generated.sizes)),
    }


def route_scores(real: Trips, generated: Trips, second_draw: Trips | None) -> Scores:
    """Compare each `generated` route with the `real` one in the same row, which has the same origin and destination.

    The energy score needs a `second_draw` of such routes.
    """
    network = real.network
    real_paths = real[:PAIRS].paths
    paths = generated[:PAIRS].paths
    rows = np.arange(paths.rows)
    hausdorff, edr = hausdorff_and_edr(real_paths, paths, network.centre_xy)
    scores = {
        "same_ends": float(same_od(real, generated).mean()),
        "overlap": float(overlaps(real_paths, paths, network.length_m).mean()),
        "hausdorff_km": float(hausdorff.mean() / 1000),
        "dtw_km": float(dtw_distances(real_paths, rows, paths, rows, network.centre_xy).mean() / 1000),
        "edr": float(edr.mean()),
    }
    if second_draw is not None:
        scores["energy"] = energy_score(real_paths, paths, second_draw[:PAIRS].paths, network.length_m)
    return scores


def same_od(real: Trips, generated: Trips) -> Bools:
    """Tell, row by row, whether the `real` and the `generated` trip have the same origin and destination."""
    same: Bools = (real.first_edge == generated.first_edge) & (real.last_edge == generated.last_edge)
    return same
