"""The folder that the partner gets. It is written from the private model, and holds only the files named here."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from trajsim import __version__
from trajsim._support import INVENTORY, Report, checksum, clock
from trajsim.data import export, stream_trips, write_trips
from trajsim.data.tidy import write_tidy
from trajsim.models.totals import rounded
from trajsim.privacy import tables
from trajsim.privacy.accuracy import KINDS_OF_DAY, Accuracy, grade_of, of_all_classes
from trajsim.privacy.advice import caution
from trajsim.privacy.data_sheet import data_sheet
from trajsim.privacy.options import ReleaseOptions
from trajsim.privacy.partner_tables import flow_table, matrix_error, matrix_table
from trajsim.privacy.synthesis import Released, model_of
from trajsim.privacy.tables import Measurements
from trajsim.privacy.totals import hidden_group

ALLOWED = (
    "trips.parquet", "trips.rou.xml", "network.net.xml.gz", "scenario.sumocfg", "trips.geojson", "trips.csv",
    "model.trajsim", "DATASHEET.md", "manifest.json",
)  # fmt: skip
WITH_ZONES = ("od.csv", "flows.csv")


class Disclosure(NamedTuple):
    """The public facts of a release. None of them is read from the data."""

    terms: ReleaseOptions
    rho: float  # that it was charged
    spent: float  # the epsilon of all that the ledger holds, this release included, at this release's delta
    zone_names: Sequence[str]  # if the owner gave zones


def write_folder(folder: Path, classes: list[Released], disclosure: Disclosure) -> Report:
    """Fill an empty `folder` from the private models of some `classes` and a `disclosure`, and give its manifest."""
    terms = disclosure.terms
    model = model_of(classes)
    network = model.network
    model.summary["data"]["days_are"] = "public" if terms.period else "estimated with noise"
    model.save(folder / "model.trajsim")
    wanted = terms.n or max(1, round(model.departures.trips_per_day))
    count = write_trips(model.stream(wanted, seed=terms.seed), folder / "trips.parquet")
    formats = ["sumo", "csv", "geojson"] if network.has_geography else ["sumo", "csv"]
    export(stream_trips(folder / "trips.parquet", network), formats, folder)
    (folder / INVENTORY).unlink()  # the manifest lists the files, and no later export may replace them
    accuracies = [Accuracy(each) for each in classes]
    of_tables = {}
    if names := disclosure.zone_names:
        matrix = pd.concat([matrix_table(each, names) for each in accuracies], ignore_index=True)
        flows = pd.concat(map(flow_table, accuracies), ignore_index=True)
        for name, table in zip(WITH_ZONES, (matrix, flows), strict=True):
            write_tidy(table, "private", folder / name, "table of results", force=False)
        error = matrix_error(matrix) if len(matrix) else 1e3
        of_tables["matrix"] = {"zones": len(names), "within_share": round(error, 2), "grade": grade_of(error)}
    by_class = {
        each.measured.vclass: _described(each.measured) | {"ranges": accuracy.ranges()}
        for each, accuracy in zip(classes, accuracies, strict=True)
    }
    ranges = of_all_classes([each["ranges"] for each in by_class.values()])
    on_days = dict(zip(KINDS_OF_DAY, map(rounded, model.departures.rate.sum(axis=1).tolist()), strict=True))
    manifest = {
        "made_by": f"trajsim {__version__}",
        "guarantee": "(epsilon, delta)-differential privacy for adding or removing one unit",
        "unit": terms.unit,
        "epsilon": terms.epsilon,
        "delta": terms.delta,
        "rho": disclosure.rho,
        "epsilon_spent_so_far": disclosure.spent,
        **caution(disclosure.spent),
        "period": terms.period,
        "weekend": [clock.WEEKDAYS[weekday] for weekday in model.days_off.weekend],
        "vclass": network.vclass,
        **by_class[network.vclass],
        "network": network.fingerprint,
        "trips": count,
        **model.summary["data"],
        "day": KINDS_OF_DAY[int(model.departures.days.argmax())],
        "trips_per_day": rounded(sum(each.measured.volume / len(each.measured.days) for each in classes)),
        "trips_on": {kind: on_days[kind] for kind in ranges["trips_on"]},
        "ranges": ranges | of_tables,
        **({"by_class": by_class} if len(classes) > 1 else {}),
    }
    (folder / "DATASHEET.md").write_text(data_sheet(manifest), encoding="utf-8")
    manifest["sha256"] = {file.name: checksum(file) for file in sorted(folder.iterdir())}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    if strays := {file.name for file in folder.iterdir()} - {*ALLOWED, *WITH_ZONES}:
        raise AssertionError(f"{strays} are not on the allow-list")
    return Report(manifest)


def _described(measured: Measurements) -> dict[str, Any]:
    """Give the bounds of what was `measured`, and the noise on each table."""
    described = {
        name: {
            "cells": len(cells),
            "l2_sensitivity": measured.sensitivities[name],
            "rho": measured.rhos[name],
            "noise_deviation": measured.deviations[name],
        }
        for name, cells in measured.tables.items()
    }
    bounds = {"trips_per_unit": measured.cap, "roads_per_trip": tables.ROADS_PER_TRIP}
    return {"bounds": bounds | {"units_that_the_noise_hides": hidden_group(measured)}, "tables": described}
