"""Start the SUMO that a plan asks for, or join one that is waiting."""

import contextlib
import importlib
import io
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trajsim import TrajsimError, clock, sumo_programs
from trajsim.models.contract import Model
from trajsim.trips import Trips
from trajsim_sumo.link import Connection
from trajsim_sumo.plan import Plan

_CONNECT_S = 10.0


@contextlib.contextmanager
def connected(plan: Plan, source: Model | Trips, demand: dict[str, Any]) -> Iterator[Connection]:
    with tempfile.TemporaryDirectory(prefix="trajsim-") as folder:
        if plan.port:
            sumo = _attach(plan.port, plan.order)
        else:
            command = _command(plan, source, demand, Path(folder))
            with contextlib.redirect_stdout(io.StringIO()):  # both packages chat there
                os.environ.update(sumo_programs.environment())
                sumo = importlib.import_module("traci" if plan.gui else "libsumo")
                sumo.start([sumo_programs.program("sumo-gui") if plan.gui else "sumo", *command])
        try:
            yield sumo
        finally:
            with contextlib.suppress(Exception):  # if SUMO has died, its reason matters and this does not
                sumo.close()


def _attach(port: int, order: int | None) -> Connection:
    import traci

    try:
        with contextlib.redirect_stdout(io.StringIO()):
            sumo = traci.connect(port, numRetries=int(_CONNECT_S / 0.25), host="127.0.0.1", waitBetweenRetries=0.25)
    except traci.FatalTraCIError:
        raise TrajsimError(
            f"No SUMO is waiting on port {port}; start it with --remote-port {port} and a --num-clients that counts us."
        ) from None
    if order is not None:
        sumo.setOrder(order)
    return sumo


def _command(plan: Plan, source: Model | Trips, demand: dict[str, Any], folder: Path) -> list[str]:
    """SUMO's arguments. Ours give way to the user's, as SUMO refuses an option twice."""
    ours: dict[tuple[str, ...], str] = {("--no-step-log",): "true"}
    if plan.sumocfg:
        ours["--configuration-file", "-c"] = plan.sumocfg
    else:
        if not plan.net:
            source.network.save(folder / "network.net.xml.gz")
        ours["--net-file", "-n"] = plan.net or str(folder / "network.net.xml.gz")
        ours["--begin", "-b"] = str(_begin_s(source, demand))
    if plan.gui:
        ours |= {("--start", "-S"): "true", ("--quit-on-end", "-Q"): "true"}
    given = {option.partition("=")[0] for option in plan.sumo_options}
    if "--remote-port" in given:
        raise TrajsimError("trajsim opens no TraCI port; start SUMO yourself, and attach to it with --port.")
    kept = [word for names, value in ours.items() if given.isdisjoint(names) for word in (names[0], value)]
    return [*kept, *plan.sumo_options]


def _begin_s(source: Model | Trips, demand: dict[str, Any]) -> int:
    """As in an export, finished trips' simulation begins with the first of them."""
    if isinstance(source, Model):
        return clock.parse_time(demand.get("begin", "00:00")) // 1000
    if not len(source):
        raise TrajsimError("There are no trips to simulate; generate some first.")
    first = int(source.depart_ms.min())
    return (first - clock.midnight_before(first, source.timezone)) // 1000
