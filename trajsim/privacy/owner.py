"""What only the owner sees of a release: its utility and its audit, both computed from the real trips."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from trajsim._support import TrajsimError, clock
from trajsim.data import DaysOff, Trips, Unit, read_trips, stray_days
from trajsim.evaluation.report import write_report
from trajsim.evaluation.study import FEWEST_TRIPS, evaluate
from trajsim.models.demand.calendar import parse_weekend
from trajsim.models.totals import daily_totals
from trajsim.privacy.audit import FEWEST_UNITS, audit
from trajsim.privacy.tables import parse_period
from trajsim.privacy.units import units_of

_MOST_SCORED = 20_000


def default_ledger(data: Path) -> Path:
    """Return the path of the ledger beside the file or folder `data`, after following any link to it."""
    if not data.exists():
        raise TrajsimError(f"{data} is not one file or folder for a ledger to lie beside; check it, or add `ledger`.")
    return Path(f"{data.resolve()}.ledger")


def require_auditable(holdout: Trips, unit: Unit) -> None:
    """Refuse, before anything is spent, a `holdout` that has too few of this `unit` for an audit."""
    if not _is_auditable(holdout, unit):
        raise TrajsimError(f"An audit needs {FEWEST_UNITS} units in the `holdout`; give it more.")


def _is_auditable(trips: Trips, unit: Unit) -> bool:
    return len(np.unique(units_of(trips, unit))) >= FEWEST_UNITS


def write_owner_report(
    folder: Path, manifest: Mapping[str, Any], real: Trips, holdout: Trips | None, page: Path
) -> dict[str, Any]:
    """Score the release in `folder` with this `manifest` against the `real` trips, and audit it if given a `holdout`.

    Write the owner's `page`, which the caller has checked may be replaced. Give the headline figures of utility, the
    audit, and the page's path.
    """
    unit = manifest["unit"]
    synthetic = read_trips(folder / "trips.parquet", real.network)
    classes = list(manifest.get("by_class", [manifest["vclass"]]))
    left_out = Counter(real.vclasses[~np.isin(real.vclasses, classes)].tolist())

    def alike(trips: Trips) -> Trips:
        days_off = DaysOff(parse_weekend(manifest["weekend"] or "none"))
        return replace(trips[np.isin(trips.vclasses, classes)], network=synthetic.network, days_off=days_off)

    real = alike(real)
    day = clock.local_day(real.depart_ms, real.timezone)
    dates = np.array(parse_period(manifest["period"])) if manifest["period"] else np.setdiff1d(day, stray_days(day))
    dates = dates[real.days_off.include(dates) == (manifest["day"] == "day_off")]
    of_its_days = real[np.isin(day, dates)]
    scored = of_its_days if len(of_its_days) >= FEWEST_TRIPS else real
    sample = scored[np.random.default_rng(0).permutation(len(scored))[:_MOST_SCORED]]
    evaluation = evaluate(synthetic, sample, utility=False)
    trips = {"generated": manifest["trips_on"][manifest["day"]], "real": len(of_its_days) / max(len(dates), 1)}
    evaluation.tables["totals"] = {
        name: daily_totals(count, [some])
        for (name, count), some in zip(trips.items(), (synthetic, sample), strict=True)
    }
    scores = evaluation.to_dict()["free"]["generated"]
    utility = {name: scores[name] for name in ("flow_r2", "distance_ratio", "duration_ratio")}
    utility["volume_ratio"] = round(trips["generated"] / trips["real"], 3) if trips["real"] else None
    result: dict[str, Any] = {"utility": utility, "trips_of_classes_with_too_few_units": dict(left_out)}
    if holdout is None or not (_is_auditable(real, unit) and _is_auditable(alike(holdout), unit)):
        evaluation.notes.append("No audit was run: it needs enough held-out units of the classes that were released.")
        result |= {"note": evaluation.notes[-1]} if holdout else {}
    else:
        findings = audit(synthetic, real, alike(holdout), unit=unit)
        result["audit"] = findings
        evaluation.notes.append(f"Audit: {findings['verdict']}.")
        evaluation.notes += [
            f"{name}: {figures}"
            for name, figures in (
                findings["attacks"] | findings["membership"] | {"worst_exposed": findings["worst_exposed"]}
            ).items()
        ]
    write_report(evaluation, page, title="For the owner only: this page is not private", force=True)
    return {**result, "report": str(page)}
