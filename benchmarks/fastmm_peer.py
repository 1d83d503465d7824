"""fastmm as a whole process: a SUMO network and a GPS file in, a Parquet file of routes out.

It gets every help that a user could give it: both cores, its table of shortest paths from the cache, and no exit times.
"""

import argparse
import multiprocessing
from itertools import groupby, pairwise
from pathlib import Path

import fastmm
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import trajsim

# The mode, the reach of its table, and the keywords of `match`.
SETTINGS = {
    "shortest": ("SHORTEST", {"max_distance_between_candidates": 2000.0}, {"gps_error": 20.0}),
    "shortest-loose": ("SHORTEST", {"max_distance_between_candidates": 2000.0}, {"gps_error": 50.0}),
    "fastest": ("FASTEST", {"max_time_between_candidates": 150.0}, {"gps_error": 20.0, "reference_speed": 12.0}),
    "fastest-loose": ("FASTEST", {"max_time_between_candidates": 150.0}, {"gps_error": 50.0, "reference_speed": 12.0}),
}

arguments = argparse.ArgumentParser(description=__doc__)
for name in ("net", "gps", "output", "cache"):
    arguments.add_argument(name, type=Path)
arguments.add_argument("setting", choices=SETTINGS)
options = arguments.parse_args()
mode, reach, keywords = SETTINGS[options.setting]

network = trajsim.read_network(options.net)
roads = fastmm.Network()
tables = network.tables
for road in np.flatnonzero(network.allowed).tolist():
    line = tables.shape_xy[tables.shape_offsets[road] : tables.shape_offsets[road + 1]].tolist()
    ends = {"source": int(tables.from_junction[road]), "target": int(tables.to_junction[road])}
    roads.add_edge(road, **ends, geom=list(map(tuple, line)), speed=float(network.speed[road]))
roads.finalize()
matcher = fastmm.FastMapMatch(roads, getattr(fastmm.TransitionMode, mode), **reach, cache_dir=options.cache)

fixes = pq.read_table(options.gps).sort_by([("trip_id", "ascending"), ("time", "ascending")])
xy = network.to_xy(fixes["lon"].to_numpy(), fixes["lat"].to_numpy())
ids, starts = np.unique(fixes["trip_id"], return_index=True)
bounds = np.append(starts, len(xy))


def routes_of(rows: np.ndarray) -> pa.Table:
    names = []
    routes = []
    for row, (start, stop) in zip(rows, pairwise(bounds[rows[0] : rows[-1] + 2]), strict=True):
        track = fastmm.Trajectory.from_xy_tuples(list(map(tuple, xy[start:stop].tolist())))
        found = matcher.match(track, candidate_search_radius=50.0, reverse_tolerance=20.0, **keywords)
        for piece in found.subtrajectories:
            passed = [edge.edge_id for segment in piece.segments for edge in segment.edges]
            if passed:
                names.append(f"{ids[row]}#{piece.start_index}")
                routes.append([road for road, _ in groupby(passed)])
    lists = pa.array(routes, pa.list_(pa.int32()))
    edges = pa.ListArray.from_arrays(lists.offsets, network.edge_ids.take(lists.values))
    return pa.table({"trip_id": pa.array(names, pa.string()), "edges": edges})


with multiprocessing.get_context("fork").Pool(2) as pool:
    pq.write_table(pa.concat_tables(pool.map(routes_of, np.array_split(np.arange(len(ids)), 64))), options.output)
