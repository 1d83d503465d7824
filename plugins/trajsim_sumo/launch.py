"""Start the SUMO that the options ask for, or join one that is waiting."""

import contextlib
import importlib
import io
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from trajsim import Model, TrajsimError, Trips, clock, mesoscopic_settings, sumo_configuration, sumo_programs
from trajsim_sumo.link import Connection
from trajsim_sumo.options import SimulateOptions

_CONNECT_S = 10.0


@contextlib.contextmanager
def connected(options: SimulateOptions, source: Model | Trips) -> Iterator[Connection]:
    with sumo_programs.temporary_folder() as folder:
        if options.port:
            sumo = _attach(options.port, options.order)
        else:
            command = _command(options, source, folder)
            with contextlib.redirect_stdout(io.StringIO()):  # both packages chat there
                os.environ.update(sumo_programs.environment(packaged=not options.gui))
                sumo = importlib.import_module("traci" if options.gui else "libsumo")
                sumo.start([sumo_programs.program("sumo-gui") if options.gui else "sumo", *command])
        try:
            yield sumo
        finally:
            with contextlib.suppress(Exception):  # if SUMO has died, its reason matters and this does not
                sumo.close()


def which_sumo(options: SimulateOptions, version: str) -> str:
    """Say which SUMO runs under these `options`, given its `version`."""
    if options.port:
        return f"{version}, waiting on port {options.port}"
    if options.gui:
        return f"{version} from {sumo_programs.sumo_home()}"
    return f"{version} from the libsumo package"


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


def _command(options: SimulateOptions, source: Model | Trips, folder: Path) -> list[str]:
    """SUMO's arguments. Ours give way to the user's, as SUMO refuses an option twice."""
    ours: dict[tuple[str, ...], str] = {("--no-step-log",): "true"}
    if options.sumocfg:
        sumocfg = Path(options.sumocfg)
        if {",", "%"} & set(str(sumocfg.parent)):  # SUMO would put that before each of its files, and then split those
            (folder / "scenario").symlink_to(sumocfg.parent.resolve(), target_is_directory=True)
            sumocfg = folder / "scenario" / sumocfg.name
        ours["--configuration-file", "-c"] = str(sumocfg)
    if options.net or not options.sumocfg:
        net = Path(options.net or folder / "network.net.xml.gz")
        if not options.net:
            source.network.save(net)
        elif {",", "%"} & set(str(net)):
            net = Path(shutil.copy(net, folder / f"network.net.xml{'.gz' * (net.suffix == '.gz')}"))
        ours["--net-file", "-n"] = str(net)
    if not options.sumocfg:
        ours["--begin", "-b"] = "0" if options.zero_at else str(_begin_s(source, options))
    if options.gui:
        ours |= {("--start", "-S"): "true", ("--quit-on-end", "-Q"): "true"}
    theirs = list(map(str, options.sumo_options))
    given = {argument.partition("=")[0] for argument in theirs}
    if "--remote-port" in given:
        raise TrajsimError("trajsim opens no TraCI port; start SUMO yourself, and attach to it with `port`.")
    settings = sumo_configuration.settings_of(options.sumocfg) if options.sumocfg else {}
    if _is_on("mesosim", theirs, settings):
        needed = mesoscopic_settings(source.network, has_lane_queues=_is_on("meso-lane-queue", theirs, settings))
        ours |= {(f"--{name}",): value for name, value in needed.items() if name not in settings}
    kept = [word for names, value in ours.items() if given.isdisjoint(names) for word in (names[0], value)]
    return [*kept, *theirs]


def _is_on(name: str, arguments: list[str], settings: dict[str, str]) -> bool:
    """Tell whether SUMO's `arguments`, or else a scenario's `settings`, turn on the switch with this `name`."""
    words = [*(word for argument in arguments for word in argument.split("=", 1)), ""]
    given = {name: words[words.index(f"--{name}") + 1]} if f"--{name}" in words else settings
    return sumo_configuration.is_on(given, name)


def _begin_s(source: Model | Trips, options: SimulateOptions) -> int:
    """As in an export, finished trips' simulation begins with the first of them."""
    if not isinstance(source, Trips):
        return options.window_ms()[0] // 1000
    if not len(source):
        raise TrajsimError("There are no trips to simulate; generate some first.")
    first = int(source.depart_ms[~source.has_stray_date].min())
    return (first - clock.midnight_before(first, source.timezone)) // 1000
