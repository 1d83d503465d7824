"""What the benchmarks share: their arguments, timed processes and Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree


class Run(NamedTuple):
    seconds: float
    peak_gb: float  # of the largest process; on Linux, never less than this one held when it started it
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


def timed(*command: object, env: dict[str, str] | None = None) -> Run:
    """Run a whole process to its end."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{err.read()[-2000:]}")
        return Run(
            seconds,
            usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
            out.read(),
            usage.ru_utime + usage.ru_stime,
        )


def ours(name: str, *arguments: object) -> Run:
    return timed(sys.executable, "-m", "trajsim", name, "--json", *arguments)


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
