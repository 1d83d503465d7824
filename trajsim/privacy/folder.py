"""The folder that the partner gets. It is written from the private model, and holds only the files named here."""

import json
from pathlib import Path
from typing import NamedTuple

from trajsim import __version__
from trajsim._support import INVENTORY, Report, checksum, clock
from trajsim.data import Reading, export, stream_trips, write_trips
from trajsim.models.trip_model import TripModel
from trajsim.privacy import tables
from trajsim.privacy.accuracy import ranges_of
from trajsim.privacy.data_sheet import data_sheet
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.tables import Measurements

ALLOWED = (
    "trips.parquet", "trips.rou.xml", "network.net.xml.gz", "scenario.sumocfg", "trips.geojson", "trips.csv",
    "model.trajsim", "DATASHEET.md", "manifest.json",
)  # fmt: skip


class Disclosure(NamedTuple):
    """The public facts of a release."""

    terms: ReleaseOptions
    rho: float  # that it was charged
    spent: float  # the epsilon of all that the ledger holds, this release included
    reading: Reading  # of which the folder gets the columns and the layout


def write_folder(folder: Path, model: TripModel, measured: Measurements, disclosure: Disclosure) -> Report:
    """Fill an empty `folder` from the private `model`, and give its manifest, which describes the `measured` tables."""
    terms = disclosure.terms
    network = model.network
    model.save(folder / "model.trajsim")
    wanted = terms.n or max(1, round(model.departures.trips_per_day))
    count = write_trips(model.stream(wanted, seed=terms.seed), folder / "trips.parquet")
    formats = ["sumo", "csv", "geojson"] if network.has_geography else ["sumo", "csv"]
    export(stream_trips(folder / "trips.parquet", network), formats, folder)
    (folder / INVENTORY).unlink()  # the manifest lists the files, and no later export may replace them
    described = {
        name: {
            "cells": len(cells),
            "l2_sensitivity": measured.sensitivities[name],
            "rho": measured.rhos[name],
            "noise_deviation": measured.deviations[name],
        }
        for name, cells in measured.tables.items()
    }
    manifest = {
        "made_by": f"trajsim {__version__}",
        "guarantee": "(epsilon, delta)-differential privacy for adding or removing one unit",
        "unit": terms.unit,
        "epsilon": terms.epsilon,
        "delta": terms.delta,
        "rho": disclosure.rho,
        "epsilon_spent_so_far": disclosure.spent,
        "period": terms.period,
        "weekend": [clock.WEEKDAYS[weekday] for weekday in model.days_off.weekend],
        "layout": {"columns": dict(disclosure.reading.columns), **disclosure.reading.layout},
        "bounds": {"trips_per_unit": measured.cap, "roads_per_trip": tables.ROADS_PER_TRIP},
        "tables": described,
        "network": network.fingerprint,
        "trips": count,
        **model.summary["data"],
        "ranges": ranges_of(measured, model, terms.seed),
    }
    (folder / "DATASHEET.md").write_text(data_sheet(manifest), encoding="utf-8")
    manifest["sha256"] = {file.name: checksum(file) for file in sorted(folder.iterdir())}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    if strays := {file.name for file in folder.iterdir()} - set(ALLOWED):
        raise AssertionError(f"{strays} are not on the allow-list")
    return Report(manifest)
