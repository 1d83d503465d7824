"""The folder that the partner gets. It is written from the private model, and holds only the files named here."""

import json
from pathlib import Path
from typing import Any

from trajsim import __version__
from trajsim._support import INVENTORY, Report, checksum
from trajsim.data import export, stream_trips, write_trips
from trajsim.models.trip_model import TripModel
from trajsim.privacy import tables
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.tables import Measurements

ALLOWED = (
    "trips.parquet", "trips.rou.xml", "network.net.xml.gz", "scenario.sumocfg", "trips.geojson", "trips.csv",
    "model.trajsim", "DATASHEET.md", "manifest.json",
)  # fmt: skip
_PROTECTED = {
    "person": ("one person", "all of their trips", "A group of people is protected less, the larger it is."),
    "person-day": (
        "one person's day",
        "all of that person's trips of that day",
        "A person's habits are not protected: what they do on many days, such as the way from home to work, can show.",
    ),
    "trip": (
        "one trip",
        "its route and times",
        "A person is not protected: someone who makes the same trip often, such as from home to work, can show.",
    ),
}


def write_folder(folder: Path, model: TripModel, measured: Measurements, terms: ReleaseOptions, rho: float) -> Report:
    """Fill an empty folder from the private model.

    Args:
        folder: The folder.
        model: The private model.
        measured: The noisy tables, which the manifest describes.
        terms: The options of the release.
        rho: What the release was charged.

    Returns:
        The manifest.
    """
    network = model.network
    model.save(folder / "model.trajsim")
    wanted = terms.n or max(1, round(model.departures.trips_per_day))
    count = write_trips(model.stream(wanted, seed=terms.seed), folder / "trips.parquet")
    formats = ["sumo", "csv", "geojson"] if network.has_geography else ["sumo", "csv"]
    export(stream_trips(folder / "trips.parquet", network), formats, folder)
    (folder / INVENTORY).unlink()  # the manifest lists the files, and no later export may replace them
    described = {
        name: {
            "cells": len(measured.tables[name]),
            "l2_sensitivity": tables.sensitivity(name, measured.usual_trips),
            "rho": measured.rhos[name],
            "noise_deviation": measured.deviations[name],
        }
        for name in tables.SHARES
        if name in measured.tables
    }
    manifest = {
        "made_by": f"trajsim {__version__}",
        "guarantee": "(epsilon, delta)-differential privacy for adding or removing one unit",
        "unit": terms.unit,
        "epsilon": terms.epsilon,
        "delta": terms.delta,
        "rho": rho,
        "period": terms.period,
        "bounds": {"trips_per_unit": measured.usual_trips, "roads_per_trip": tables.ROADS_PER_TRIP},
        "tables": described,
        "network": network.fingerprint,
        "trips": count,
        **model.summary["data"],
    }
    (folder / "DATASHEET.md").write_text(data_sheet(manifest), encoding="utf-8")
    manifest["sha256"] = {file.name: checksum(file) for file in sorted(folder.iterdir())}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    if strays := {file.name for file in folder.iterdir()} - set(ALLOWED):
        raise AssertionError(f"{strays} are not on the allow-list")
    return Report(manifest)


def data_sheet(manifest: dict[str, Any]) -> str:
    """Return the text of DATASHEET.md, which explains a `manifest` to the partner."""
    unit, what, caveat = _PROTECTED[manifest["unit"]]
    return f"""# About these trips

The {manifest["trips"]:,} trips in this folder are synthetic: nobody made them. They were drawn from counts of real
trips, after random noise had been added to every count. Their date, {manifest["nominal_date"]}, is nominal. They
stand for an average day, which has about {manifest["trips_per_day"]:,} trips; the number of days in the data is
{manifest["days_are"]}.

## What is protected

The unit of protection is **{unit}**, with {what}. Had any one unit been left out of the data, this folder would
have come out almost the same. Precisely: it is differentially private with epsilon {manifest["epsilon"]:g} and delta
{manifest["delta"]:g}, for adding or removing one unit. A smaller epsilon protects more. This holds whatever else the
reader knows, and for any number of further trips drawn from `model.trajsim`.

## What is not

- {caveat}
- What many people do alike is meant to show: busy streets, rush hours, where the fleet works.
- Other releases from the same data add to the risk. The owner's ledger adds them up.
- The road network, and the period if one is named in `manifest.json`, are treated as public.
- A synthetic trip may resemble a real one by chance. That is no evidence that the real one is in the data.

## What they are good for

Flows on main roads, trip lengths, and departures and durations by the hour. Quiet streets and single pairs of places
are mostly noise. Where trips go does not change with the hour.

## Use

    sumo -c scenario.sumocfg
    trajsim export model.trajsim --sumo -n 50000 -o more

`manifest.json` lists the noise on each table, and a checksum of each file.
"""
