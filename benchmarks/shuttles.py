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
TOLERANCE = 0.15
OUTCOMES = RIGHT, REFUSED, NEEDLESSLY_REFUSED, A_LITTLE_OFF, OFF, UNSEEN = (
    "within 15%",
    "refused, and wrong",
    "refused, though within 15%",
    "off by 15 to 20%",
    "off by more",
    "off, and the fixes fit a shorter journey",
)


class Shuttle(Fleet):
    def log(self, xy: np.ndarray, start_s: float, *, every_s: int, **logging: object) -> None:
        """Also measure the line through the fixes without their noise. No file can show more than that."""
        self.seen_km = np.hypot(*np.diff([*xy[::every_s], xy[-1]], axis=0).T).sum() / 1000
        super().log(xy, start_s, every_s=every_s, **logging)

    def error(self, **options: bool) -> float | None:
        """Give the share by which the matched kilometres are off, or None if the match is refused."""
        try:
            return abs(km_of(self.matched(**options)) / self.km - 1)
        except trajsim.TrajsimError:
            return None

    def outcome(self) -> str:
        """Match the GPS, and name which of the `OUTCOMES` it has."""
        if (error := self.error()) is None:
            return NEEDLESSLY_REFUSED if (self.error(keep_poor=True) or 1) <= TOLERANCE else REFUSED
        if error <= TOLERANCE:
            return RIGHT
        if self.seen_km < (1 - TOLERANCE) * self.km:
            return UNSEEN
        return A_LITTLE_OFF if error <= 0.2 else OFF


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
    counts = rows[f"a fix every {every_s} s"] = dict.fromkeys(OUTCOMES, 0)
    cases = itertools.product(networks, (on_the_spot, by_junctions), (120, 180, 250, 350, 500, 800), stops, (3, 10))
    for number, (network, drive, metres, stop_s, noise_m) in enumerate(cases):
        fleet = Shuttle(network, [seed, every_s, number])
        drive(fleet, metres, stop_s, every_s=every_s, noise_m=noise_m)
        counts[fleet.outcome()] += 1
print_table(rows)
