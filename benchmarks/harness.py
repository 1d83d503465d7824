"""What the benchmarks share: their arguments, timed processes and Markdown tables."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

# On Linux a process inherits its parent's peak memory, so a small parent starts the one that is measured.
_STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - started, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    seconds: float
    peak_gb: float  # of the largest process
    stdout: str
    cpu_s: float  # on all cores, its children included

    @property
    def cost(self) -> dict[str, float]:
        return {"seconds": self.seconds, "CPU seconds": self.cpu_s, "peak GB": self.peak_gb}

    @property
    def result(self) -> dict[str, Any]:
        return dict(json.loads(self.stdout))


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder with sf.net.xml.gz, gps.parquet, train.parquet, test.parquet")
    made.add_argument("--work", type=Path, default=Path("out/benchmarks"), help="where models and outputs are kept")
    return made


def timed(*command: object, env: dict[str, str] | None = None, exit_codes: tuple[int, ...] = (0,)) -> Run:
    """Run a whole process to its end."""
    with tempfile.NamedTemporaryFile("w+") as figures:
        words = [sys.executable, "-S", "-c", _STOPWATCH, figures.name, *map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, env=env)
        if done.returncode not in exit_codes:
            sys.exit(f"{command} failed:\n{done.stderr[-2000:]}")
        seconds, peak, cpu_s = map(float, figures.read().split())
    return Run(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, done.stdout, cpu_s)


def ours(name: str, *arguments: object, exit_codes: tuple[int, ...] = (0,)) -> Run:
    return timed(sys.executable, "-m", "trajsim", name, "--json", *arguments, exit_codes=exit_codes)


def trained_model(data: Path, work: Path) -> Path:
    """The default model of train.parquet. It is trained and timed unless `work` already holds it."""
    model = work / "sf.trajsim"
    if not model.exists():
        run = ours("train", data / "train.parquet", "--net", data / "sf.net.xml.gz", "-o", model, "--device", "cpu")
        print(f"Trained in {run.seconds:.0f} s and {run.peak_gb:.1f} GB: {run.result['training']}", flush=True)
    return model


def trip_infos(tripinfo: Path) -> list[dict[str, str]]:
    return [each.attrib for _, each in ElementTree.iterparse(tripinfo) if each.tag == "tripinfo"]


def print_table(rows: dict[str, dict[str, Any]], columns: list[str] | None = None) -> None:
    columns = columns or list(dict.fromkeys(name for row in rows.values() for name in row))
    print("\n| | " + " | ".join(columns) + " |\n|" + "---|" * (len(columns) + 1))
    for title, row in rows.items():
        cells = (row.get(name, "") for name in columns)
        print(
            f"| {title} | " + " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells) + " |",
            flush=True,
        )
