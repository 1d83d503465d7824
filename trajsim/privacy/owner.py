"""What only the owner sees of a release: its utility and its audit, both computed from the real trips."""

from pathlib import Path
from typing import Any

import numpy as np

from trajsim import clock
from trajsim.errors import TrajsimError
from trajsim.evaluation.report import write_report
from trajsim.evaluation.study import evaluate
from trajsim.privacy.audit import audit
from trajsim.privacy.tables import DATES, parse_period
from trajsim.privacy.units import Unit, units_of
from trajsim.trip_files import read_trips
from trajsim.trips import Trips

_MOST_SCORED = 20_000


def default_ledger(data: Path) -> Path:
    """Beside the data, wherever a link to it may lie."""
    if not data.exists():
        raise TrajsimError(f"{data} is not one file or folder for a ledger to lie beside; check it, or add --ledger.")
    return Path(f"{data.resolve()}.ledger")


def write_owner_report(
    folder: Path, real: Trips, holdout: Trips | None, page: Path, *, unit: Unit, period: str | None
) -> dict[str, Any]:
    """Write the page, and give its headline figures."""
    made, span = read_trips(folder / "trips.parquet", real.network), parse_period(period) if period else DATES
    day = clock.to_local(real.depart_ms, real.timezone) // clock.DAY_MS
    unused = {
        "without a person": units_of(real, unit) < 0,
        "outside the period": (day < span.start) | (day >= span.stop),
    }
    result: dict[str, Any] = {
        "input": real.report,
        "trips_not_counted": {why: int(rows.sum()) for why, rows in unused.items() if rows.any()},
    }
    evaluation = evaluate(made, real[np.random.default_rng(0).permutation(len(real))[:_MOST_SCORED]], utility=False)
    scores = evaluation.to_dict()["free"]["generated"]
    result["utility"] = {name: scores[name] for name in ("flow_r2", "distance_ratio", "duration_ratio")}
    if holdout is None:
        evaluation.notes.append("No audit was run: it needs --holdout, which `trajsim split` makes.")
    else:
        result["audit"] = found = audit(made, real, holdout, unit=unit)
        evaluation.notes.append(f"Audit: {found['verdict']}.")
        evaluation.notes += [f"{name}: {figures}" for name, figures in (found["attacks"] | found["membership"]).items()]
    write_report(evaluation, page, title="For the owner only: this page is not private")
    return {**result, "report": str(page)}
