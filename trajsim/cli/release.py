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

_SHOWN = (
    "unit",
    "epsilon",
    "delta",
    "trips",
    "day",
    "trips_per_day",
    "trips_on",
    "days_are",
    "classes",
    "ranges",
    "caution",
)

_SHOW = saying(
    "At epsilon {epsilon} by {unit}, {forecast}. It is a dry run: {dry_run}.",
    "{plan.releases} releases at epsilon {plan.epsilon_of_each} add up to {plan.epsilon_in_all}. "
    "Give the first --budget {plan.budget}, and charge all to one --ledger.",
    "The volume would be within {volume_error:.1%}, and the mean duration within {duration_error:.1%}.",
    "Flows on main roads would be {flows_would_be.if_routes_repeat} if routes repeat.",
    "If routes vary, they would be {flows_would_be.if_routes_vary}.",
    "The matrix would be {matrix_would_be}, if the trips were spread evenly over its pairs of zones.",
    "The ledger has room for a release at epsilon {largest_next_release}.",
    "The least epsilon for a release is {enough_epsilon}. At {epsilon}, it needs about {enough_people} units.",
    "{advice}",
    "Released {trips} private trips, at epsilon {epsilon} and delta {delta} by {unit}.",
    "A working day has {ranges.trips_on.working_day.first} to {ranges.trips_on.working_day.last} trips.",
    "A day off has {ranges.trips_on.day_off.first} to {ranges.trips_on.day_off.last} trips.",
    "Trips of its day by class: {classes}.",
    "Flows on main roads are {ranges.main_roads.grade} over the whole day, {ranges.morning_peak.grade} in the morning "
    "peak and {ranges.evening_peak.grade} in the evening peak.",
    "The matrix is {ranges.matrix.grade}: a usual cell is within {ranges.matrix.within_share:.0%}. "
    "Coarser zones give narrower ranges.",
    "It has {for_the_owner_only.utility.volume_ratio:.0%} of the real trips of such a day.",
    "These classes have too few units, so their trips are left out: "
    "{for_the_owner_only.trips_of_classes_with_too_few_units}.",
    "{caution}",
    "The ledger {ledger.file} has spent {ledger.spent} of its budget of {ledger.budget}.",
    "The audit's verdict is: {for_the_owner_only.audit.verdict}.",
    "The page for the privacy officer is {for_the_officer}.",
    "The owner's page is {for_the_owner_only.report}. It is not private, and neither are these lines.",
)


@command(_SHOW)
@click.argument("data", type=PATH)
@output_flag("new folder for the partner", required=False)
@click.option("--report", type=PATH, help="The owner's page, which is not private.  [default: OUTPUT.owner.html]")
@click.option("--holdout", type=PATH, help="Units kept out by `trajsim split`, to audit the release against.")
@click.option("--dry-run", is_flag=True, help="Forecast the errors from --people. No data is read, and nothing spent.")
@flags(gps=RealTripsOptions, city=CityOptions, forecast=ForecastOptions, terms=ReleaseOptions, without=["scheduler"])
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
    from trajsim.models.demand.calendar import parse_weekend
    from trajsim.privacy import checks
    from trajsim.privacy.owner import default_ledger, require_auditable, write_owner_report
    from trajsim.privacy.release import releasing
    from trajsim.privacy.tables import parse_period

    period = parse_period(terms.period) if terms.period else None
    if dry_run:
        if holdout:
            raise TrajsimError("`holdout` has no effect on a dry run, which reads no data; drop it.")
        network = trajsim.read_city(city)
        parse_weekend(terms.weekend)
        earlier = Path(terms.ledger or f"{data.resolve()}.ledger")
        zones = checks.zones_of(terms, network)
        return trajsim.forecast_release(network, forecast, zones=zones, ledger=earlier if earlier.exists() else None)
    if idle := [name for name in ("people", "releases") if getattr(forecast, name) is not None]:
        raise TrajsimError(f"`{idle[0]}` has no effect without `dry_run`; add that, or drop it.")
    if terms.epsilon is None:
        raise TrajsimError("`epsilon` is required; add it.")
    if output is None:
        raise TrajsimError("`output` is required; name a new folder for the partner.")
    ledger = terms.ledger or default_ledger(data)
    report = report or Path(f"{output.resolve()}.owner.html")
    for_the_officer = Path(f"{output.resolve()}.officer.html")
    checks.require_apart(output, ledger, report)
    if report.resolve() == for_the_officer:
        raise TrajsimError(f"{report} is where the officer's page goes; name another `report`.")
    for page in (report, for_the_officer):
        check_output(page, "page", data, str(ledger), holdout, city.net, terms.zones, force=force)
    real, *others = sources.real_trips([data, holdout] if holdout else [data], city, gps)
    held = others[0] if holdout else None
    owner = checks.counted(real, terms.unit, period, city.vclass)
    if city.vclass:
        real = real[real.vclasses == city.vclass]
    if held is not None:
        require_auditable(held, terms.unit)
    with releasing(real, output, replace(terms, ledger=ledger)) as (draft, manifest):
        owner = owner.adding(write_owner_report(draft, manifest, real, held, report))
    person = real.reading.columns.get("person", "person_id")
    trajsim.check_release(output, ledger, html=for_the_officer, person=person, force=True)
    books = trajsim.Ledger(ledger).describe()
    spending = {"file": str(ledger), "budget": books["budget"], "spent": books["spent"]}
    shown = {name: manifest[name] for name in _SHOWN if name in manifest}
    files = {"output": str(output), "for_the_officer": str(for_the_officer)}
    return Report({**shown, **files, "ledger": spending, "for_the_owner_only": owner})
