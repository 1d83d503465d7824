"""The child process of `simulate`: it runs SUMO and the injector, and reports in lines of JSON.

libsumo opens no socket, but it holds one simulation per process, prints on stdout and can crash. Hence the child.
"""

import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import trajsim
from trajsim import TrajsimError
from trajsim.models.contract import Model
from trajsim.models.csgan.model import CSGAN
from trajsim.network.areas import roads_at
from trajsim.sources.drawn import drawing_for, model_for
from trajsim.sources.kinds import kind_of
from trajsim.trips import Trips
from trajsim_sumo.injector import DemandInjector
from trajsim_sumo.launch import connected
from trajsim_sumo.plan import Closure, Plan

_REPORT_EVERY_S = 0.25
_CLOCK = "set SUMO's begin and end in seconds since local midnight"
Report = Callable[[dict[str, Any]], None]


def main() -> None:
    reports = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
    os.dup2(2, 1)
    sent = json.loads(sys.stdin.readline())
    plan, stop = Plan(**sent | {"closures": [Closure(*each) for each in sent["closures"]]}), threading.Event()

    def wait_for_parent() -> None:
        os.read(0, 1)  # it returns when the parent closes the pipe, or dies
        stop.set()

    def report(message: dict[str, Any]) -> None:
        print(json.dumps(message), file=reports)

    threading.Thread(target=wait_for_parent, daemon=True).start()
    try:
        report({"result": run(plan, report, stop)})
    except TrajsimError as error:
        report({"error": str(error)})
    except Exception as error:
        if "TraCI" not in type(error).__name__ and not isinstance(error, ConnectionError):
            raise
        report({"sumo_error": str(error)})


def run(plan: Plan, report: Report, stop: threading.Event) -> dict[str, Any]:
    source, demand = _source(plan)
    for closure in plan.closures:
        roads_at(source.network, closure.places)
    with connected(plan, source, demand) as sumo:
        injector = DemandInjector(sumo, source, **demand)
        injector.watches_others = plan.port is not None
        closures = [closure.not_before(sumo.simulation.getTime()) for closure in plan.closures]
        events = [(closure.start_s, False, closure.places) for closure in closures]
        events += [(closure.stop_s, True, closure.places) for closure in closures if closure.stop_s is not None]
        events.sort(reverse=True)
        now_s, end_s = sumo.simulation.getTime(), sumo.simulation.getEndTime()
        events = [(math.inf, False, []), *events]
        end_s, next_report = end_s if end_s >= 0 else math.inf, 0.0  # SUMO leaves --end to its client
        while now_s < end_s and not stop.is_set():
            while events[-1][0] <= now_s:
                _, reopens, places = events.pop()
                (injector.reopen_roads if reopens else injector.close_roads)(places)
            if not injector.step() and (plan.port or not sumo.simulation.getMinExpectedNumber()):
                break
            if time.monotonic() > next_report:
                report({"time_s": now_s, **injector.counts})
                next_report = time.monotonic() + _REPORT_EVERY_S
            sumo.simulationStep()
            now_s = sumo.simulation.getTime()
        result = {**injector.counts, "end_s": now_s}
        if not stop.is_set() and (late := injector.stop_adding()):
            result["due_after_the_end"] = late
        if not result["generated"] and result.keys() & {"due_after_the_end", "skipped_before_the_start"}:
            raise TrajsimError(f"No trip departs within SUMO's run, which ends at second {now_s:g}; {_CLOCK}.")
        injector.reopen_roads()
        return result


def _source(plan: Plan) -> tuple[Model | Trips, dict[str, Any]]:
    """What to inject, and the injector's keywords."""
    net, demand = plan.net or (plan.sumocfg and _network_in(Path(plan.sumocfg))), dict(plan.demand)
    live = {name: demand.pop(name) for name in demand.keys() & {"observed_speeds", "endless", "router"}}
    if "router" in live:
        live["router"] = trajsim.load(live["router"])
    if kind_of(plan.source) == "model":
        model = model_for(plan.source, net=plan.net, vclass=plan.vclass, timezone=plan.timezone)
        if isinstance(model, CSGAN) and not model.has_network and (net or "router" in live):
            model = model.on(trajsim.read_network(net) if net else live["router"].network)
        demand = drawing_for(model, demand, by_departure=True)
        return (model.generate(**demand), {"router": model} | live) if "like" in demand else (model, demand | live)
    if not net:
        raise TrajsimError("Trips need their SUMO network; name it with --net or --sumocfg.")
    network = trajsim.read_network(net, vclass=plan.vclass or "passenger", timezone=plan.timezone)
    return trajsim.read_trips(plan.source, network, vclass=plan.vclass), demand | live


def _network_in(sumocfg: Path) -> str | None:
    try:
        found = [each for each in ElementTree.parse(sumocfg).iter() if each.tag in ("net-file", "net", "n")]
    except (OSError, ElementTree.ParseError) as error:
        raise TrajsimError(f"{sumocfg} is not a SUMO configuration ({error}); check --sumocfg.") from None
    return str(sumocfg.parent / found[0].get("value", found[0].get("v", ""))) if found else None


if __name__ == "__main__":
    main()
