"""The child process of `simulate`: it runs SUMO and the injector, and reports in lines of JSON.

libsumo opens no socket, but it holds one simulation per process, prints on stdout and can crash. Hence the child.
"""

import gc
import json
import logging
import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import trajsim
from trajsim import CityOptions, CountOptions, DrawOptions, Model, PathLike, TrajsimError, Trips, sumo_configuration
from trajsim_sumo.injector import DemandInjector
from trajsim_sumo.launch import connected, which_sumo
from trajsim_sumo.options import InjectorOptions, SimulateOptions
from trajsim_sumo.scenario import outputs_in, require_whole
from trajsim_sumo.watch import Watch

_REPORT_EVERY_S = 0.25
Reporter = Callable[[dict[str, Any]], None]


class _ToTheParent(logging.Handler):
    """Sends our own warnings as a `report`, since all that is printed here counts as SUMO's."""

    def __init__(self, report: Reporter) -> None:
        super().__init__(logging.WARNING)
        self._report = report

    def emit(self, record: logging.LogRecord) -> None:
        self._report({"warning": record.getMessage()})


def main() -> None:
    reports = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
    os.dup2(2, 1)
    # On Windows, loading a library hangs while a thread reads the standard input, so that pipe gets another number.
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    source, options = pickle.loads(Path(sys.argv[1]).read_bytes())  # from the parent, in a folder of its own
    stop = threading.Event()

    def wait_for_parent() -> None:
        os.read(parent, 1)  # it returns when the parent closes the pipe, or dies
        stop.set()

    def report(message: dict[str, Any]) -> None:
        print(json.dumps(message), file=reports)

    trajsim.progress.log.addHandler(_ToTheParent(report))
    threading.Thread(target=wait_for_parent, daemon=True).start()
    try:
        report({"result": run(*_opened(source, options), options, report, stop)})
    except TrajsimError as error:
        report({"error": str(error)})
    except Exception as error:
        if "TraCI" not in type(error).__name__ and not isinstance(error, ConnectionError):
            raise
        report({"sumo_error": str(error)})


def run(
    source: Model | Trips, demand: InjectorOptions, options: SimulateOptions, report: Reporter, stop: threading.Event
) -> dict[str, Any]:
    for closure in options.closures:
        trajsim.roads_at(source.network, closure.places)
    with connected(options, source) as sumo:
        if not (isinstance(source, Trips) or demand.begin or demand.end or demand.endless):
            end_s = sumo.simulation.getEndTime()
            hours = sumo_configuration.hours_of_a_run(
                sumo.simulation.getTime(), end_s if end_s >= 0 else None, demand.zero_at
            )
            demand = replace(demand, end=hours[1] if options.sumocfg else None)
        injector = DemandInjector(sumo, source, demand)
        if options.follow:
            _follow(injector, options.follow, options.reading)
        watch = Watch(sumo)
        zero_s = trajsim.clock.parse_time(demand.zero_at or "00:00") / 1000
        sumo_in_use = which_sumo(options, injector.sumo_version)
        report({"sumo": sumo_in_use})
        injector.watches_others = options.port is not None
        closures = [closure.not_before(sumo.simulation.getTime() + zero_s) for closure in options.closures]
        events = [(closure.start_s, False, closure.places) for closure in closures]
        events += [(closure.stop_s, True, closure.places) for closure in closures if closure.stop_s is not None]
        events.sort(reverse=True)
        now_s = sumo.simulation.getTime()
        end_s = sumo.simulation.getEndTime()
        events = [(math.inf, False, []), *events]
        end_s = end_s if end_s >= 0 else math.inf
        next_report = 0.0  # SUMO leaves --end to its client
        while now_s < end_s and not stop.is_set():
            while events[-1][0] <= now_s + zero_s:
                _, reopens, places = events.pop()
                (injector.reopen_roads if reopens else injector.close_roads)(places)
            if not injector.step() and (options.port or not sumo.simulation.getMinExpectedNumber()):
                break
            if time.monotonic() > next_report:
                report({"time_s": now_s, **injector.counts})
                next_report = time.monotonic() + _REPORT_EVERY_S
            sumo.simulationStep()
            now_s = sumo.simulation.getTime()
            watch.note_step(now_s + zero_s)
        result: dict[str, Any] = {
            **injector.counts,
            "end_s": now_s,
            "sumo": sumo_in_use,
            **watch.verdict(source.network),
        }
        if options.follow:
            result["following"] = dict(injector.following)
            if "note" in result["following"]:
                raise TrajsimError(result["following"]["note"])
        if not stop.is_set() and (late := injector.stop_adding()):
            result["due_after_the_end"] = late
        if not result["generated"] and injector.why_at_rest:
            result["note"] = injector.why_at_rest
        injector.reopen_roads()
    require_whole(outputs_in(options.sumocfg, options.sumo_options))
    if refused := result.get("refused_by_sumo"):
        raise TrajsimError(
            f"SUMO refused {refused:,} of the {result['generated']:,} vehicles, so the run and its outputs lack them; "
            "mend what the warnings name, in the scenario or in the trips."
        )
    return result


def _follow(injector: DemandInjector, path: PathLike, options: CountOptions) -> None:
    """The command has few of the flags that a refusal of the counts may name."""
    try:
        injector.follow(path, options)
    except TrajsimError as error:
        raise TrajsimError(f"{error}" + " `per_file` gives the file any such option." * ("`" in str(error))) from None


def _opened(source: Trips | PathLike, options: SimulateOptions) -> tuple[Model | Trips, InjectorOptions]:
    """What to inject, and how."""
    city = CityOptions.among(vars(options))
    demand = InjectorOptions.among(vars(options))
    net = city.net or (sumo_configuration.network_in(options.sumocfg) if options.sumocfg else None)
    router = trajsim.load_for_city(str(demand.router), CityOptions(net=net)) if demand.router else None
    demand = replace(demand, router=router)
    is_routed = options.closures or options.port or demand.observed_speeds
    if isinstance(source, Trips) or trajsim.kind_of(source) != "model":
        model = None
        opened: Model | Trips = _finished_trips(source, replace(city, net=net), options)
    else:
        model = trajsim.load_for_city(source, replace(city, net=net))
        opened = model = model.on(router.network) if router and not model.has_network else model
    if router and not (is_routed or (model and "router" in model.draw_options)):
        raise TrajsimError("`router` has no effect without `closures` or `observed_speeds`; drop it.")
    if model and demand.like is not None:
        # Trips like others are drawn beforehand, and then injected as finished ones.
        drawing = DrawOptions.among(vars(demand) | {"router": None})
        trips = model.generate(options=model.with_files_opened(drawing, by_departure=True))
        own = {name: each for name, each in vars(demand).items() if name not in DrawOptions.names()}
        return trips, InjectorOptions(router=router or model, **own)
    return opened, demand


def _finished_trips(source: Trips | PathLike, city: CityOptions, options: SimulateOptions) -> Trips:
    options.refuse_unused(set(options.names()) - {"seed"}, "finished trips")
    if isinstance(source, Trips):
        return replace(source, network=source.network.view(city.vclass, timezone=city.timezone)).checked()
    if not city.net:
        raise TrajsimError("Trips need their SUMO network; name it with `net` or `sumocfg`.")
    return trajsim.read_trips(source, trajsim.read_city(city), vclass=city.vclass)


if __name__ == "__main__":
    main()
    gc.freeze()  # nothing is worth collecting on the way out
