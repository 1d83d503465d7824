from dataclasses import replace
from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import FORCE_FLAG, PATH, flags
from trajsim.cli.junctions import CSV_FLAG, check_outputs
from trajsim.cli.shell import command
from trajsim.cli.wording import saying
from trajsim.evaluation.comparison.text import comparison_text
from trajsim.evaluation.options import CompareOptions
from trajsim.network import CityOptions


@command(saying(comparison_text))
@click.argument("base", type=PATH)
@click.argument("scheme", type=PATH)
@click.option("--scheme-net", type=PATH, help="The scheme's network, if it is not that of the base.")
@click.option("--html", type=PATH, help="Also write a page with a map of the change.")
@CSV_FLAG
@FORCE_FLAG
@flags(options=CompareOptions, city=CityOptions)
def compare(
    base: Path,
    scheme: Path,
    scheme_net: Path | None,
    html: Path | None,
    csv: Path | None,
    force: bool,
    options: CompareOptions,
    city: CityOptions,
) -> Report:
    """Compare two models or two sets of trips: before and after."""
    from trajsim.cli import sources

    inputs = base, scheme, city.net, scheme_net, options.zones, options.sumocfg, options.scheme_sumocfg
    check_outputs(html, csv, options, *inputs, force=force)
    city = sources.in_scenario(city, options.sumocfg)
    before = sources.model_or_trips(base, city)
    # A model knows its network. Yet if that is the base model's, whatever takes its place does so on both sides.
    kinds = trajsim.kind_of(base), trajsim.kind_of(scheme)
    own_net = city.net if city.net and (kinds[1] != "model" or _share_a_network(base, scheme, kinds)) else None
    scheme_city = sources.in_scenario(replace(city, net=scheme_net), options.scheme_sumocfg)
    after = sources.model_or_trips(scheme, replace(city, net=scheme_city.net or own_net), before.network)
    if "model" in kinds:
        options = sources.within_scenario(options, options.sumocfg or options.scheme_sumocfg)
    comparison = trajsim.compare(before, after, options)
    if html:
        trajsim.write_report(comparison, html, title=f"{scheme.name} against {base.name}", force=force)
    return comparison.report.adding({"files": [*map(str, comparison.junctions.save(csv, force=force))]} if csv else {})


def _share_a_network(base: Path, scheme: Path, kinds: tuple[str, str]) -> bool:
    """Tell whether the `base` and the `scheme`, which are of these `kinds`, are models of the very same network."""
    if kinds != ("model", "model"):
        return False
    first, second = trajsim.load(base), trajsim.load(scheme)
    return not second.has_network or (first.has_network and first.network.same_content(second.network))
