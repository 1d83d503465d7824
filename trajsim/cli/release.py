from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim.cli.inputs import Gps, gps_options
from trajsim.cli.options import PATH, City, city_options, output_option, unit_option
from trajsim.cli.shell import Result, check_output, command


@command()
@click.argument("data", type=PATH)
@output_option("new folder for the partner")
@click.option("--epsilon", type=float, required=True, help="What this release may spend; smaller protects more.")
@click.option("--delta", default=1e-8, show_default=True)
@unit_option
@click.option("--period", metavar="FROM..TO", help="The data's dates, if they are public.  [default: estimated]")
@click.option("--ledger", type=PATH, help="What has been spent on this data.  [default: DATA.ledger]")
@click.option("--budget", type=float, help="The total epsilon that a new ledger allows.  [default: --epsilon]")
@click.option("-n", type=int, metavar="COUNT", help="How many trips.  [default: an average day's]")
@click.option("--seed", default=0, help="It draws the trips, and never reaches the noise.")
@click.option("--report", type=PATH, help="The owner's page, which is not private.  [default: OUTPUT.owner.html]")
@click.option("--holdout", type=PATH, help="Units kept out by `trajsim split`, to audit the release against.")
@city_options
@gps_options
def release(
    data: Path,
    output: Path,
    ledger: Path | None,
    report: Path | None,
    holdout: Path | None,
    city: City,
    gps: Gps,
    **terms: Any,
) -> Result:
    """Make a differentially private release of synthetic trips for a partner."""
    from trajsim.privacy.owner import check_inputs, default_ledger, write_owner_report
    from trajsim.privacy.release import require_apart

    ledger, report = ledger or default_ledger(data), report or Path(f"{output.resolve()}.owner.html")
    require_apart(output, ledger, report)
    check_output(report, data, ledger, holdout, city.net)
    real = gps.trips(data, city)
    held = gps.trips(holdout, city, real.network) if holdout else None
    owner = check_inputs(real, held, unit=terms["unit"], period=terms["period"])
    manifest = trajsim.release(real, output, ledger=ledger, **terms)
    owner |= write_owner_report(output, real, held, report, unit=terms["unit"])
    shown = {name: manifest[name] for name in ("unit", "epsilon", "delta", "trips", "trips_per_day", "days_are")}
    books = {name: trajsim.Ledger(ledger).describe()[name] for name in ("budget", "spent")}
    return {**shown, "output": str(output), "ledger": {"file": str(ledger), **books}, "for_the_owner_only": owner}
