"""`trajsim counts` on a simulated year of 15-minute counts at 1,000 detectors, in the order of time and by detector."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import ours, parser, print_table

import trajsim

DETECTORS = 1000


def write_year(path: Path, edges: np.ndarray, *, by_detector: bool) -> float:
    """Write the file, and give the vehicles of its mean working day."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2023-01-01", periods=365 * 96, freq="15min")
    texts = pa.array(times.strftime("%Y-%m-%d %H:%M:%S"))
    usual = np.outer(rng.uniform(20, 300, len(edges)), 0.55 - 0.45 * np.cos(np.pi * times.hour / 12))
    is_working = np.asarray(times.day_of_week < 5)
    schema = pa.schema({"edge": pa.string(), "time": pa.string(), "count": pa.int64(), "speed_kmh": pa.int64()})
    vehicles = 0
    with pyarrow.csv.CSVWriter(path, schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")) as writer:
        for rows in np.array_split(np.arange(usual.size), 50):
            edge, time = np.divmod(rows, len(times)) if by_detector else np.divmod(rows, len(edges))[::-1]
            count = rng.poisson(usual[edge, time])
            vehicles += count[is_working[time]].sum()
            columns = [pa.array(edges).take(edge), texts.take(time), count, rng.integers(30, 50, len(rows))]
            writer.write(pa.table(columns, schema=schema))
    return vehicles / (is_working.sum() / 96)


net = parser(__doc__).parse_args().data / "sf.net.xml.gz"
network = trajsim.read_network(net)
edges = np.array(network.tables.edge_ids)[network.allowed][::25][:DETECTORS]
results = {}
with tempfile.TemporaryDirectory() as folder:
    year, tidy = Path(folder, "year.csv"), Path(folder, "tidy.csv")
    for name, by_detector in (("by time", False), ("by detector", True)):
        written = write_year(year, edges, by_detector=by_detector)
        run = ours("counts", year, "--net", net, "-o", tidy)
        read = pd.read_csv(tidy).query("day_type == 'working_day'")["count"].sum()
        results[name] = run.cost | {"read over written": round(read / written, 5)}
print_table(results)
