"""Get a vehicle into SUMO, which may refuse its id or its route."""

import re

from trajsim import progress
from trajsim_sumo.closures import Closures
from trajsim_sumo.feeds import Departure
from trajsim_sumo.fleet import Fleet

_ID_IS_TAKEN = re.compile("already|Could not add route")  # a vehicle's route is named after it
_REFUSALS_SHOWN = 5


def put_on_the_map(whole: Departure, fleet: Fleet, closures: Closures, now_s: float) -> None:
    """Add the next visit of a `whole` tour or trip to a `fleet`, no earlier than `now_s`.

    It gets another id if its own is taken, and a detour round the `closures`. One that can't be added is counted.
    """
    renamed = 0
    planned, rest = whole.until_away()
    while departure := closures.detoured(planned):
        try:
            vehicle = fleet.add(departure, now_s)
        except fleet.refusal as error:
            if _ID_IS_TAKEN.search(str(error)) and renamed < 100:
                planned = planned._replace(vehicle_id=f"{planned.vehicle_id}+")
                renamed += 1
            elif not closures.look_for_blocks(departure.route, departure.vclass):
                fleet.tally["refused_by_sumo"] += 1
                if fleet.tally["refused_by_sumo"] <= _REFUSALS_SHOWN:
                    progress.log.warning("SUMO refused the trip %s: %s", departure.trip_id, error)
                break
        else:
            fleet.visits.begin(vehicle, planned, rest)
            if departure.route is not planned.route:
                fleet.mark(vehicle, "rerouted")
            return
    fleet.tally.update(removed=1, removed_before_departure=int(not planned.visit))
