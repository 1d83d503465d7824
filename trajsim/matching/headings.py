"""What a receiver's own speed and heading add to its positions."""

import numpy as np

from trajsim._support import Bools, Floats, Ints
from trajsim.matching.candidates import Candidates, RoadGrid
from trajsim.matching.standstills import Fixes
from trajsim.matching.waypoints import MOVING, Waypoints

_STANDING = 1.0  # in whichever unit the file has: m/s, km/h, mph or knots
_FEWEST_MOVES = 5  # by which a track's headings can be checked
_AGREEMENT = 0.4  # the mean cosine between a heading and the way on; random headings have 0
_OPPOSITE_S = 60.0  # the cost of a road that leads the other way
_TOLERANCE = np.cos(np.radians(30))


def is_standing(speed: Floats, track: Ints) -> Bools:
    """Tell which fixes report no `speed`. A `track` that never reports any has a receiver that doesn't measure it."""
    measures = np.bincount(track, speed >= _STANDING) > 0
    return np.asarray((speed >= 0) & (speed < _STANDING) & measures[track])


def trusted_headings(heading: Floats, fixes: Fixes, points: Waypoints, track: Ints) -> Floats:
    """Give the direction of travel at each of the `points`, from the `heading` and the `track` of each of the `fixes`.

    A heading is in degrees clockwise from north, or NaN. A direction is a unit vector. It is 0 where the vehicle
    stands, and in a track whose headings disagree with its positions, as when they are all 0 or in another unit.
    """
    degrees = heading[points.first]
    is_known = (points.kind == MOVING) & ~fixes.standing[points.first] & (degrees >= 0) & (degrees <= 360)
    angle = np.radians(np.where(is_known, degrees, 0))
    direction = np.column_stack([np.sin(angle), np.cos(angle)]) * is_known[:, None]
    owner = track[points.first]
    tracks = owner.max(initial=0) + 1
    is_checked = is_known[:-1] & ~points.begins[1:]
    cosine = (direction[:-1] * np.diff(points.xy, axis=0)).sum(axis=1) / points.step_m.clip(1)
    moves = np.bincount(owner[:-1], is_checked, tracks)
    agrees = np.bincount(owner[:-1], cosine * is_checked, tracks) > _AGREEMENT * moves
    is_filled = np.bincount(owner, angle > 0, tracks) > 0
    return np.asarray(direction * (agrees | ((moves < _FEWEST_MOVES) & is_filled))[owner, None])


def heading_costs(grid: RoadGrid, states: Candidates, direction: Floats) -> Floats:
    """Give the cost in seconds of each of the `states` in `grid` for how far its road leads off its `direction`."""
    along = grid.line[states.piece, 2:4]
    cosine = (along * direction[:, None]).sum(axis=2) / np.hypot(along[..., 0], along[..., 1]).clip(1e-6)
    costs = _OPPOSITE_S * np.maximum(_TOLERANCE - cosine, 0) / (_TOLERANCE + 1)
    return np.asarray(costs * direction.any(axis=1, keepdims=True), np.float32)
