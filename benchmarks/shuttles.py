"""Simulated short shuttles, each matched alone: how many are refused, and how many pass with wrong kilometres?"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import print_table

import trajsim
from trajsim.demo.chain import berlin

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fleets import HOUR, SPEED, Fleet, km_of
from support import build_town

LEGS = 20


def on_the_spot(fleet: Fleet, metres: float, stop_s: tuple[int, int], **logging: float) -> None:
    """Drive to and fro on a stretch of some route, whether or not its streets are two-way."""
    seconds = round(metres / SPEED)
    while len(way := fleet._leg(*fleet.places(2))) < seconds + 2:
        pass
    leg = way[fleet.rng.integers(len(way) - seconds) :][: seconds + 1]
    stretches = []
    for _ in range(LEGS):
        stretches += [leg[:-1], np.tile(leg[-1], (fleet.rng.integers(*stop_s), 1))]
        leg = leg[::-1]
    fleet.log(np.concatenate([*stretches, leg[:1]]), 8 * HOUR, vehicle_id="bus", **logging)
    fleet.km = LEGS * seconds * SPEED / 1000


def by_junctions(fleet: Fleet, metres: float, stop_s: tuple[int, int], **logging: float) -> None:
    """Drive to and fro between the middles of two roads, by legal turns."""
    (here,) = fleet.places(1)
    others = fleet.roads[fleet.roads != here]
    apart_m = np.hypot(*(fleet.network.centre_xy[others] - fleet.network.centre_xy[here]).T)
    there = others[np.argsort(np.abs(apart_m - 0.7 * metres))[fleet.rng.integers(3)]]
    fleet.drive([here, there] * (LEGS // 2) + [here], 8 * HOUR, stop_s=stop_s, vehicle_id="bus", **logging)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=1)
seed = parser.parse_args().seed
with tempfile.TemporaryDirectory() as folder:
    networks = trajsim.read_network(build_town(Path(folder))), berlin()
stops = (0, 1), (30, 60), (170, 190), (400, 500)
rows = {}
for every_s in (1, 5, 10, 20, 30, 60):
    errors = []
    cases = list(
        itertools.product(networks, (on_the_spot, by_junctions), (120, 180, 250, 350, 500, 800), stops, (3, 10))
    )
    for number, (network, drive, metres, stop_s, noise_m) in enumerate(cases):
        fleet = Fleet(network, [seed, every_s, number])
        drive(fleet, metres, stop_s, every_s=every_s, noise_m=noise_m)
        try:
            errors.append(abs(km_of(fleet.matched()) / fleet.km - 1))
        except trajsim.TrajsimError:
            continue
    within = np.histogram(errors, [0, 0.15, 0.25, np.inf])[0].tolist()
    names = "within 15%", "off by 15 to 25%", "off by more"
    rows[f"a fix every {every_s} s"] = dict(zip(names, within, strict=True)) | {"refused": len(cases) - len(errors)}
print_table(rows)
