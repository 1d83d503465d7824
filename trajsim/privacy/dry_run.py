"""What a release would give, and what a series of them costs, from public facts alone."""

import math
from typing import Any

import numpy as np

from trajsim._support import Floats, PathLike, Report, TrajsimError
from trajsim.models.demand.od import ODDemand
from trajsim.models.logit import LogitRouteChoice
from trajsim.network import RoadNetwork, Zones, cluster
from trajsim.privacy import tables, totals
from trajsim.privacy.accuracy import FLOW_BIAS, GRADES, NINE_IN_TEN, STREET, grade_of, main_roads
from trajsim.privacy.advice import FULL_UNITS, caution, epsilon_for, fewest_units, what_else_helps
from trajsim.privacy.flow_fitting import draw_routes, flows_of
from trajsim.privacy.ledger import Ledger
from trajsim.privacy.noise import DEFENSIBLE, epsilon_of, rho_of
from trajsim.privacy.options import ForecastOptions

# What a forecast assumes.
_HALF_SPAN = 0.7  # of the units' mean durations, as a share of the mean of all
_FLOW_SHARE = 0.6
_MATRIX_SHARE = 0.06
_ZONES = 100
_TRIP_M = 3000.0
_TRIPS = 10_000
_NONE = f"none up to {DEFENSIBLE:g}"


def forecast_release(
    network: RoadNetwork,
    options: ForecastOptions | None = None,
    *,
    zones: Zones | None = None,
    ledger: PathLike | None = None,
    **keywords: Any,
) -> Report:
    """Forecast how far a release would be off, and plan a series of them. It sees no data, and spends nothing.

    Args:
        network: The road network.
        options: The terms of the release, and the owner's own figure for its number of units.
        zones: Those of a matrix, to forecast that too.
        ledger: One that has been charged already, to tell whether it has room.
        **keywords: The same options, one by one: `people`, `epsilon`, `delta`, `unit`, `releases` and `budget`.
            Of the last two and `epsilon`, any two give the third.

    Returns:
        The errors that would hold nine times in ten, as shares, if the units make about equally many trips. Flows
        are known better if each unit's routes vary, as a cab's do, than if it repeats one, as a commuter does.
        Then the least epsilons at which the totals would be released, and at which the flows would be good.
    """
    options = ForecastOptions.of(options, **keywords)
    epsilon, plan = _plan(options)
    if options.people is None:
        raise TrajsimError(f"A dry run reads no data; say about how many {options.unit}s it has, with `people`.")
    survey = totals.Survey(lambda *_: np.empty(0), rho_of(epsilon, options.delta), range(0))
    full_units = options.people * (1 if options.unit == "trip" else FULL_UNITS)

    def error(quantity: str, signal: float) -> float:
        share, room = totals.planned(survey, quantity, signal)
        return round(NINE_IN_TEN * room * survey.noise(share) / signal, 3)

    per_trip = _usual_flows(network)
    on_a_main_road = options.people * float(per_trip[main_roads(per_trip)].mean())
    signals = {"if_routes_repeat": on_a_main_road / math.sqrt(tables.ROADS_PER_TRIP)}
    if options.unit == "person":
        signals["if_routes_vary"] = on_a_main_road / float(np.linalg.norm(per_trip))
    signals = {case: signal * math.sqrt(STREET * _FLOW_SHARE) for case, signal in signals.items()}
    flows = {case: NINE_IN_TEN * math.hypot(survey.noise(1) / signal, FLOW_BIAS) for case, signal in signals.items()}
    affordable = math.sqrt((GRADES["good"] / NINE_IN_TEN) ** 2 - FLOW_BIAS**2)
    fewest = fewest_units(options.unit, epsilon, options.delta)
    enough = epsilon_for(survey.noise(1) * options.people / fewest, options.delta)
    for_good_flows = {case: epsilon_for(affordable * signal, options.delta) for case, signal in signals.items()}
    is_refused = full_units < totals.FEWEST_UNITS * survey.noise(1)
    figures: dict[str, Any] = {
        "dry_run": "nothing was read from the data, and nothing is spent",
        "unit": options.unit,
        "epsilon": epsilon,
        **({"plan": plan} if plan else {}),
        "forecast": "it would be refused as mostly noise" if is_refused else "it would be released",
        "volume_error": error("volume", full_units),
        "duration_error": error("duration", full_units / _HALF_SPAN),
        "flow_error_on_main_roads": {case: round(share, 2) for case, share in flows.items()},
        "flows_would_be": {case: grade_of(share) for case, share in flows.items()},
        "enough_epsilon": enough or _NONE,
        "enough_people": fewest,
        "epsilon_for_good_flows": {
            case: max(good, enough) if good and enough else _NONE for case, good in for_good_flows.items()
        },
    }
    if zones:  # half of the units make a trip in a peak
        noise = NINE_IN_TEN * survey.noise(_MATRIX_SHARE) / (options.people / 2 / len(zones.names) ** 2)
        figures["matrix_would_be"] = grade_of(math.hypot(noise, NINE_IN_TEN * FLOW_BIAS))
    if ledger:
        books = Ledger(ledger).describe()
        figures["largest_next_release"] = books["largest_next_release"]
        if any(each["state"] == "released" for each in books.get("releases", [{"state": "released"}])) and (
            books["rho_spent"] + survey.rho > books["rho_budget"] * (1 + 1e-9)
        ):
            figures["forecast"] = "it would be refused, as it passes the ledger's budget"
    if is_refused or not any(for_good_flows.values()):
        figures["advice"] = what_else_helps(options.unit)
    return Report(figures | caution(plan.get("epsilon_in_all", epsilon)))


def _plan(options: ForecastOptions) -> tuple[float, dict[str, Any]]:
    """Give the epsilon of one release by some `options`, and the plan of the series if there is one."""
    epsilon, count, budget, delta = options.epsilon, options.releases, options.budget, options.delta
    if epsilon is None:
        if not (count and budget):
            raise TrajsimError("A dry run needs `epsilon`, or else `releases` and `budget`; add one or the other.")
        epsilon = math.floor(1000 * epsilon_of(rho_of(budget, delta) / count, delta) + 1e-6) / 1000
        if not epsilon:
            raise TrajsimError(f"A budget of {budget:g} leaves nothing for each of {count:,} `releases`; plan fewer.")
    rho = rho_of(epsilon, delta)
    if budget:
        room = math.floor(rho_of(budget, delta) / rho + 1e-9)
        if room < (count or 1):
            raise TrajsimError(
                f"A budget of {budget:g} has room for {room} releases at epsilon {epsilon:g}; "
                "drop `epsilon` and give `releases`, to learn what each may spend."
            )
        count = count or room
    if not count:
        return epsilon, {}
    in_all = math.ceil(1000 * epsilon_of(count * rho, delta) - 1e-6) / 1000
    plan = {"releases": count, "epsilon_of_each": epsilon, "epsilon_in_all": in_all, "budget": budget or in_all}
    return epsilon, plan | {"delta": delta}


def _usual_flows(network: RoadNetwork) -> Floats:
    """Give the flows per trip of a town whose trips begin and end anywhere. Real ones are more concentrated."""
    weight = network.main_part.astype(float)
    zone, centres = cluster(network.centre_xy, weight, _ZONES, 0)
    size = np.bincount(zone, weight, len(centres))
    pairs = np.outer(size, size) * np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2) / _TRIP_M)
    demand = ODDemand.all_day(zone, pairs, np.stack([weight, weight]))
    drawn = draw_routes(demand, LogitRouteChoice(network), np.zeros(_TRIPS, np.int64), np.random.default_rng(0))
    return flows_of(drawn, len(network))
