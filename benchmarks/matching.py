"""Map matching on gps.parquet: accuracy with each fare's middle fix withheld, and speed as a whole process."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from harness import ours, parser, print_table

import trajsim
from trajsim.ragged import row_of, row_sums

arguments = parser(__doc__)
arguments.add_argument("--times", type=int, default=1, help="also match so many copies of the file at once")
options = arguments.parse_args()
net, gps = options.data / "sf.net.xml.gz", options.data / "gps.parquet"
network, table = trajsim.read_network(net), pq.read_table(gps)

some = table.filter(table["trip_id"].to_numpy() % 10 == 1).sort_by([("trip_id", "ascending"), ("time", "ascending")])
ids, starts, sizes = np.unique(some["trip_id"], return_index=True, return_counts=True)
withheld = np.isin(np.arange(len(some)), starts + sizes // 2)
trips = trajsim.match(trajsim.read_traces(some.filter(~withheld)), network).checked()
points, offsets = trips.shapes()
lines = shapely.linestrings(network.tables.shape_xy[points], indices=row_of(offsets))
middles = shapely.points(network.to_xy(*(some[axis].to_numpy()[withheld] for axis in ("lon", "lat"))))
whole = np.array(["#" not in name for name in trips.trip_id.to_pylist()])
near = shapely.distance(lines[whole], middles[np.searchsorted(ids, np.array(trips[whole].trip_id, int))]) <= 30
turns = network.graph.arcs_along(*trips.paths)
u_turns = row_sums(network.is_u_turn[turns] & (turns >= 0), trips.offsets) > 0
print(f"Of {len(ids):,} fares, {near.sum() / len(ids):.1%} pass within 30 m, and {u_turns.mean():.1%} have a U-turn.")

rows = {}
for times in sorted({1, options.times}):
    options.work.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(options.work / "gps.parquet", table.schema) as writer:
        for copy in range(times):
            writer.write_table(table.set_column(0, "trip_id", pa.array(table["trip_id"].to_numpy() + copy * 1_000_000)))
    run = ours("match", options.work / "gps.parquet", "--net", net, "-o", options.work / "matched.parquet")
    rate = round(times * len(table) / run.seconds)
    rows[f"{times * len(table):,} fixes"] = run.cost | {"fixes/s": rate}
    print_table(rows)
