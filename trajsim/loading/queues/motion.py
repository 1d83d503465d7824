"""How long a vehicle takes over some metres, at a steady acceleration."""

from typing import Any

import numpy as np

from trajsim._support import inline_kernel


@inline_kernel
def run(metres: float, speed: float, top: float, accel: float) -> tuple[float, float]:
    """Give the seconds over some `metres`, and the speed then, from a `speed` that rises by `accel` up to a `top`."""
    speed = min(speed, top)
    reached = min(np.sqrt(speed * speed + 2 * accel * metres), top)
    return metres / max(reached, 1e-3) + (reached - speed) ** 2 / (2 * accel * max(reached, 1e-3)), reached


@inline_kernel
def braking_s(speed: float, down_to: float, decel: float) -> float:
    """Give the seconds that are lost by braking at `decel` from a `speed`, `down_to` another."""
    return max(speed - down_to, 0) ** 2 / (2 * decel * max(speed, 1e-3))


@inline_kernel
def slowed(speed: float, lost_s: float, decel: float) -> float:
    """Give what is left of a `speed` once braking at `decel` has `lost_s` seconds. It undoes `braking_s`."""
    left: float = speed - np.sqrt(2 * decel * speed * lost_s)
    return max(left, 0.0)


@inline_kernel
def cruising(vehicle: Any, limit: float) -> float:
    """Give the mean speed of a `vehicle` under a speed `limit`."""
    speed: float = min(limit * vehicle.speed_factor, vehicle.top_speed)
    return max(speed - float(vehicle.dawdling), speed / 2, 0.1)
