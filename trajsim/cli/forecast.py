from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import Result, filled, saying
from trajsim.evaluation.tables import laid_out, table_of
from trajsim.network import CityOptions
from trajsim.planning.options import FutureOptions

_ZONES_SHOWN = 12
_SPREAD = (
    "The {trips} ({class}) at edge {at.first.edge}: {on_a_working_day} on a working day, {on_a_day_off} on a day off.",
    "  That is {at.first.street}.",
    "  They are {mean_km} km long on average, like the model's own trips within {like_trips_within_m} m.",
)


def _zones(result: Result) -> str:
    if not (rows := result.get("growth", {}).get("zones")):
        return ""
    more = f" (the first {_ZONES_SHOWN} of {len(rows):,}; --json has all)" * (len(rows) > _ZONES_SHOWN)
    return laid_out(table_of(f"The factors by zone{more}", rows[:_ZONES_SHOWN]))


def _development(result: Result) -> str:
    lines: list[str] = []
    for each in result.get("development", []):
        lines += filter(None, (filled(sentence, each) for sentence in _SPREAD))
        for kind in ("direction", "zone"):
            shares = [f"{name} {share:.0%}" for name, share in each.get(f"by_{kind}", {}).items()][:_ZONES_SHOWN]
            lines += [f"  Their other ends by {kind}: {', '.join(shares)}."] * bool(shares)
    return "\n".join(lines)


_SHOW = saying(
    "The forecast has {trips_per_day.forecast} trips a day, where its base has {trips_per_day.base}.",
    _zones,
    "{growth.balanced?:if}Origins and destinations grow by different totals, so both are brought to their mean.",
    "Zones without a factor take the other ends of new trips: {growth.without_a_factor}.",
    "Zones without trips have none that could grow, so give theirs with --add: {growth.without_a_trip_to_grow}.",
    "Of the new trips, {growth.share_within_a_zone.of_the_new_trips?:.0%} stay within their zone; "
    "in the base {growth.share_within_a_zone.of_the_base:.0%} do.",
    _development,
)


def _factor_or_file(text: str | None) -> float | Path | None:
    try:
        return None if text is None else float(text.replace(",", "."))
    except ValueError:
        if str(text).endswith("%"):
            raise click.BadParameter("Write 1.15 for a growth of 15%.", param_hint="--growth") from None
        return Path(str(text))


@command(_SHOW)
@click.argument("model", type=PATH)
@output_flag("model")
@click.option("--growth", metavar="FACTOR|PATH", help="One factor, such as 1.15, or a table of factors by zone.")
@click.option("--add", type=PATH, help="A development: its access, and its arrivals and departures by interval.")
@click.option("--zones", type=PATH, help="The zones of the factors, or of the development's spread.")
@flags(options=FutureOptions, city=CityOptions, without=["vclass", "timezone"])
def forecast(
    model: Path,
    output: Path,
    force: bool,
    growth: str | None,
    add: Path | None,
    zones: Path | None,
    options: FutureOptions,
    city: CityOptions,
) -> Report:
    """Make the model of a future year, or add a development. --net puts it on a scheme's network."""
    factor = _factor_or_file(growth)
    check_output(output, "model", model, factor, add, zones, city.net, force=force)
    future = trajsim.forecast(trajsim.load_for_city(model, city), options, growth=factor, add=add, zones=zones)
    future.save(output, force=force)
    return Report({**future.summary["forecast"], "origin": future.provenance, "output": str(output)})
