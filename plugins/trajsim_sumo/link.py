"""What differs between the traci module, one traci connection and libsumo."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import traci

from trajsim import RoadNetwork, TrajsimError, read_network

Connection = Any
_OLDEST = (1, 23, 1)


def resolved(connection: Connection) -> Connection:
    """Pin down a `connection`. The traci module stands for whichever is current, so that one is returned."""
    return traci.getConnection(traci.getLabel()) if connection is traci and not traci.isLibsumo() else connection


def refusal_type(connection: Connection) -> type[Exception]:
    """Return the exception that a `connection` raises when SUMO refuses a command and carries on."""
    libsumo = sys.modules.get("libsumo")
    kind: type[Exception] = libsumo.TraCIException if connection is libsumo else traci.TraCIException
    return kind


def require_version(connection: Connection) -> str:
    """Give the version of the SUMO behind a `connection`, and refuse one that can't drop a vehicle's route."""
    version = str(connection.getVersion()[1])
    numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
    if numbers < _OLDEST:
        needed = ".".join(map(str, _OLDEST))
        raise TrajsimError(
            f"Live injection needs SUMO {needed} or later, and this is {version}; upgrade it, or export files."
        )
    return version


def require_network(connection: Connection, network: RoadNetwork) -> None:
    """Refuse a `connection` whose simulation does not run on `network`.

    The network's file is compared too, where it can be read from here.
    """
    running = {edge for edge in connection.edge.getIDList() if not edge.startswith(":")}
    if lacking := set(network.tables.edge_ids) - running:
        raise TrajsimError(
            f"SUMO runs another network, which lacks edge {min(lacking)!r}; start it on that of the trips."
        )
    path = Path(connection.simulation.getOption("net-file"))
    if path.is_file() and not network.came_from(path.read_bytes()):
        theirs = read_network(path, vclass=network.vclass)
        theirs.require_same(network.fingerprint, "The demand")
        if barred := network.edge_ids.filter(network.allowed & ~theirs.allowed).to_pylist():
            raise TrajsimError(
                f"SUMO runs another network, on which {network.vclass} may not use edge {barred[0]!r}; "
                "start it on that of the trips, or carry them onto it with `trajsim adapt`."
            )


def require_true_arrivals(connection: Connection) -> None:
    """Refuse a `connection` whose SUMO takes stuck vehicles out, as it reports those as arrived."""
    if connection.simulation.getOption("time-to-teleport.remove") == "true":
        raise TrajsimError(
            "With time-to-teleport.remove, SUMO reports the stuck vehicles that it takes out as arrived; turn that off."
        )


class StepHook:
    """Runs `before(target)` ahead of each step, `after()` as a step listener, and `loaded()` after `loadState`.

    A listener alone runs too late for two things: it can't see a jump coming, nor a road that the host closed after
    it ran, on which a waiting vehicle would make SUMO quit. So `simulationStep` is wrapped as well.
    """

    def __init__(
        self,
        connection: Connection,
        before: Callable[[float], object],
        after: Callable[[], None],
        loaded: Callable[[], None],
    ) -> None:
        self.on = True
        self._wrapped: list[tuple[Any, str, Any, Any]] = []
        hook = self

        class Listener(traci.StepListener):  # type: ignore[misc]
            def step(self, t: float = 0) -> bool:
                if hook.on:
                    after()
                return hook.on

        connection.addStepListener(Listener())
        self._wrap(connection, "simulationStep", lambda step=0.0, time=0.0: before(step or time))
        self._wrap(connection.simulation, "loadState", lambda *_, **__: None, loaded)
        # libsumo keeps its listeners when it restarts, and a reload begins a new simulation too.
        for ending in ("close", "load"):
            self._wrap(connection, ending, lambda *_, **__: self.remove())

    def _wrap(
        self, owner: Any, name: str, first: Callable[..., object], last: Callable[[], None] | None = None
    ) -> None:
        """Make the method `name` of its `owner` call `first` with the same arguments, and at the end `last`."""
        original = getattr(owner, name)

        def wrapper(*arguments: Any, **options: Any) -> Any:
            if self.on:
                first(*arguments, **options)
            result = original(*arguments, **options)
            if self.on and last:
                last()
            return result

        setattr(owner, name, wrapper)
        self._wrapped.append((owner, name, original, wrapper))

    def remove(self) -> None:
        """Turn the hook off, and restore the methods that nobody else has wrapped since."""
        self.on = False
        for owner, name, original, wrapper in self._wrapped:
            if getattr(owner, name) is wrapper:
                setattr(owner, name, original)
