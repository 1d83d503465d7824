"""What an epsilon means, and what to do if a release would be mostly noise. No advice passes a defensible epsilon."""

import math

from trajsim.data import Unit
from trajsim.privacy.noise import DEFENSIBLE, deviation, epsilon_of, rho_of
from trajsim.privacy.totals import FEWEST_UNITS

FULL_UNITS = 0.65  # a usual unit's trips, as a share of the cap
NOT_PROTECTED = {
    "person": "A group is protected less, the larger it is.",
    "person-day": "Habits are not protected: what someone does on many days, such as a commute, can show.",
    "trip": "A person is not protected: someone who makes the same trip often, such as from home to work, can show.",
}
_SAFETY = 1.3


def fewest_units(unit: Unit, epsilon: float, delta: float) -> int:
    """Give how many of a `unit` are enough for a release at `epsilon` and `delta`, if they are about equally busy."""
    needed = _SAFETY * FEWEST_UNITS * deviation(1, rho_of(epsilon, delta)) / (1 if unit == "trip" else FULL_UNITS)
    return int(float(f"{math.ceil(needed):.2g}"))


def epsilon_for(noise: float, delta: float) -> float | None:
    """Give the least epsilon at `delta` whose whole budget has so little `noise`, if that is a defensible one."""
    enough = float(f"{1.05 * epsilon_of(min(deviation(1, 1) / noise, 100) ** 2, delta):.2g}")
    return enough if enough <= DEFENSIBLE else None


def what_else_helps(unit: Unit) -> str:
    """Say what helps besides a larger epsilon, in a release by this `unit`."""
    longer = "a longer period, if more people are in it" if unit == "person" else "a longer period"
    return f"What helps without weakening the guarantee: more people; {longer}; and for a matrix, coarser zones."


def caution(epsilon: float) -> dict[str, str]:
    """Give a `caution` by that name, if so large an `epsilon` needs one."""
    text = f"An epsilon of {epsilon:g} protects next to nobody; {DEFENSIBLE:g} is the most that can be defended."
    return {"caution": text} if epsilon > DEFENSIBLE else {}


def meaning_of(epsilon: float) -> str:
    """Say in plain words what all the releases that have spent `epsilon` can tell about one unit."""
    percent = math.ceil(1000 / (1 + math.exp(-epsilon))) / 10
    sureness = f"at most {percent:g}% sure, except with a chance of about delta" if percent < 100 else "all but certain"
    return " ".join([
        "Suppose that someone holds all those releases, knows all the other data, and thinks it an even chance that",
        f"one particular unit is in it. The releases can make them {sureness}.",
        *caution(epsilon).values(),
    ])  # fmt: skip


def mostly_noise(factor: float | None, unit: Unit, epsilon: float, delta: float) -> str:
    """Advise on a release by `unit` at `epsilon` and `delta` that needs `factor` times its data, if that is known."""
    needs = f"At epsilon {epsilon:g} it needs about {fewest_units(unit, epsilon, delta):,} {unit}s of one vehicle class"
    needs += ", and more if a few make most of the trips."
    enough = factor and epsilon_for(deviation(1, rho_of(epsilon, delta)) / (1.2 * factor), delta)
    if enough:
        larger = f"`epsilon={enough:g}` should do for this data."
    elif factor or epsilon >= DEFENSIBLE:
        larger = (
            f"No epsilon that would do for this data protects anybody; {DEFENSIBLE:g} is the most that can be defended."
        )
    else:
        fewest = fewest_units(unit, DEFENSIBLE, delta)
        larger = f"At epsilon {DEFENSIBLE:g} it needs about {fewest:,}, and a larger one protects next to nobody."
    return f"{needs} {larger} {what_else_helps(unit)}"
