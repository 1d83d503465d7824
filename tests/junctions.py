"""Small junctions, steady traffic, and scenarios around them."""

import numpy as np

import trajsim
from support import NOON_MS
from trajsim import sumo_programs

ARMS = {"w": (-300, 0), "e": (300, 0), "s": (0, -300), "n": (0, 300)}


def crossroads(folder, centre, *options):
    """Four two-way arms that meet at c, of which those from west to east come first. Gives the network and its file."""
    nodes = "".join(f'<node id="{name}" x="{x}" y="{y}"/>' for name, (x, y) in ARMS.items())
    edges = "".join(
        f'<edge id="{a}{b}" from="{a}" to="{b}" speed="13.9" priority="{1 + (arm in "we")}"/>'
        for arm in ARMS
        for a, b in ((arm, "c"), ("c", arm))
    )
    (folder / "n.xml").write_text(f'<nodes><node id="c" x="0" y="0" {centre}/>{nodes}</nodes>')
    (folder / "e.xml").write_text(f"<edges>{edges}</edges>")
    plain = "-n", "n.xml", "-e", "e.xml", "--no-turnarounds"
    sumo_programs.run("netconvert", *plain, *options, "-o", "cross.net.xml", folder=folder)
    return trajsim.read_network(folder / "cross.net.xml"), folder / "cross.net.xml"


def signal_plan(program, main_s):
    """A plan of 90 s for the crossroads, with so much green for west and east."""
    phases = [(main_s, "rrrGGg"), (3, "rrryyy"), (84 - main_s, "GGgrrr"), (3, "yyyrrr")]
    written = "".join(f'<phase duration="{seconds}" state="{2 * state}"/>' for seconds, state in phases)
    return f'<tlLogic id="c" type="static" programID="{program}" offset="0">{written}</tlLogic>'


def configuration(folder, net, *, additional="", routes="", **settings):
    """Write a scenario with some elements in an additional file and in a route file."""
    folder.mkdir(exist_ok=True)
    settings["net-file"] = net
    for name, root, text in (("additional-files", "additional", additional), ("route-files", "routes", routes)):
        if text:
            settings[name] = f"own.{root}.xml"
            (folder / settings[name]).write_text(f"<{root}>{text}</{root}>")
    lines = "".join(f'<{name} value="{value}"/>' for name, value in settings.items())
    (folder / "own.sumocfg").write_text(f"<configuration>{lines}</configuration>")
    return folder / "own.sumocfg"


def steady(network, route, per_hour, minutes=30):
    count = per_hour * minutes // 60
    return trajsim.Trips.from_routes(
        network, [route] * count, depart_ms=NOON_MS + 3_600_000 * np.arange(count) // per_hour
    )


def at_random(network, flows, minutes, seed=0):
    """Trips at random times, from vehicles an hour by routes that are written as "wc ce"."""
    routes = [route.split() for route, per_hour in flows.items() for _ in range(per_hour * minutes // 60)]
    depart_ms = NOON_MS + np.random.default_rng(seed).integers(60_000 * minutes, size=len(routes))
    return trajsim.Trips.from_routes(network, routes, depart_ms=depart_ms)
