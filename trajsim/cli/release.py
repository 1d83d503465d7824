from dataclasses import replace
from pathlib import Path

import click

import trajsim
from trajsim._support import Report, TrajsimError
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import saying
from trajsim.matching.options import RealTripsOptions
from trajsim.network import CityOptions
from trajsim.privacy.options import ForecastOptions, ReleaseOptions

_SHOWN = ("unit", "epsilon", "delta", "trips", "trips_per_day", "days_are", "ranges")

_SHOW = saying(
    "At epsilon {epsilon} by {unit}, {forecast}. It is a dry run: {dry_run}.",
    "The volume would be within {volume_error:.1%}, and the mean duration within {duration_error:.1%}.",
    "Flows on main roads would be {flows_would_be.if_routes_repeat} if routes repeat.",
    "If routes vary, they would be {flows_would_be.if_routes_vary}.",
    "The least epsilon for a release is {enough_epsilon}.",
    "Released {trips} private trips, at epsilon {epsilon} and delta {delta} by {unit}.",
    "A day has {ranges.trips_per_day.first} to {ranges.trips_per_day.last} trips.",
    "Flows on main roads are {ranges.main_roads.grade}.",
    "The ledger {ledger.file} has spent {ledger.spent} of its budget of {ledger.budget}.",
    "The audit's verdict is: {for_the_owner_only.audit.verdict}.",
    "The owner's page is {for_the_owner_only.report}. It is not private, and neither are these lines.",
)


@command(_SHOW)
@click.argument("data", type=PATH)
@output_flag("new folder for the partner", required=False)
@click.option("--report", type=PATH, help="The owner's page, which is not private.  [default: OUTPUT.owner.html]")
@click.option("--holdout", type=PATH, help="Units kept out by `trajsim split`, to audit the release against.")
@click.option("--dry-run", is_flag=True, help="Forecast the errors from --people. No data is read, and nothing spent.")
@flags(terms=ReleaseOptions, forecast=ForecastOptions, city=CityOptions, gps=RealTripsOptions, without=["scheduler"])
def release(
    data: Path,
    output: Path | None,
    force: bool,
    report: Path | None,
    holdout: Path | None,
    dry_run: bool,
    terms: ReleaseOptions,
    forecast: ForecastOptions,
    city: CityOptions,
    gps: RealTripsOptions,
) -> Report:
    """Make a differentially private release of synthetic trips for a partner."""
    from trajsim.cli import sources
    from trajsim.privacy import checks
    from trajsim.privacy.owner import default_ledger, require_auditable, write_owner_report
    from trajsim.privacy.release import releasing
    from trajsim.privacy.tables import parse_period

    period = parse_period(terms.period) if terms.period else None
    if dry_run:
        return trajsim.forecast_release(trajsim.read_city(city), forecast)
    if forecast.people is not None:
        raise TrajsimError("`people` has no effect without `dry_run`; add that, or drop it.")
    if output is None:
        raise TrajsimError("`output` is required; name a new folder for the partner.")
    ledger = terms.ledger or default_ledger(data)
    report = report or Path(f"{output.resolve()}.owner.html")
    checks.require_apart(output, ledger, report)
    check_output(report, "page", data, str(ledger), holdout, city.net, force=force)
    real, *others = sources.real_trips([data, holdout] if holdout else [data], city, gps)
    real = checks.of_one_class(real, city.vclass)
    held = others[0] if holdout else None
    owner = checks.counted(real, terms.unit, period)
    if "vclass" in real.extras:
        real = real[real.vclasses == real.network.vclass]
        held = held and replace(held[held.vclasses == real.network.vclass], network=real.network)
    if held is not None:
        require_auditable(real, held, terms.unit)
    with releasing(real, output, replace(terms, ledger=ledger)) as (draft, manifest):
        owner = owner.adding(write_owner_report(draft, real, held, report, unit=terms.unit))
    books = trajsim.Ledger(ledger).describe()
    spending = {"file": str(ledger), "budget": books["budget"], "spent": books["spent"]}
    shown = {name: manifest[name] for name in _SHOWN}
    return Report({**shown, "output": str(output), "ledger": spending, "for_the_owner_only": owner})
