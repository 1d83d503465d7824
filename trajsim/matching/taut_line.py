"""The shortest line through some waypoints that their noise allows, and where it turns back."""

from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, norms
from trajsim.matching.waypoints import Waypoints

_PLAY = 3.0  # times the usual jitter, by which noise may have moved a fix
_TURNS_BACK = np.cos(np.radians(120))


class TautLine(NamedTuple):
    """Each step of the line, and the turning back beside it."""

    line_m: Floats
    sharpness: Floats  # 0 if it does not turn back
    at_rest: Bools  # whether the vehicle stands at the turn
    spur_m: Floats  # from the turn to its road, beyond what noise explains


def taut_line(points: Waypoints, run: Ints, off_m: Floats) -> TautLine:
    """Pull the line through the `points` taut. Each is of a `run`, and lies `off_m` from its road."""
    # Fixes may keep beside their road, and pass some corners widely. Neither changes this geometric mean by much.
    changes = np.log1p(np.abs(np.diff(off_m, prepend=0)) * ~points.begins)
    play_m = _PLAY * np.expm1(np.bincount(run, changes) / np.bincount(run).clip(1))[run]
    reach_m = play_m / np.sqrt(points.last - points.first + 1)
    inner = np.flatnonzero(~(points.begins | np.roll(points.begins, -1)))
    is_odd = (inner - np.flatnonzero(points.begins)[run[inner]]) % 2 == 1
    xy = points.xy.copy()
    for rows in (inner[is_odd], inner[~is_odd]):  # each moves towards the line between its neighbours, which hold still
        before, point, after = (xy.take(rows + shift, axis=0) for shift in (-1, 0, 1))
        chord = after - before
        share = np.vecdot(point - before, chord) / np.vecdot(chord, chord).clip(1)
        pull = before + share.clip(0, 1)[:, None] * chord - point
        xy[rows] = point + pull * np.minimum(reach_m[rows] / norms(pull).clip(0.01), 1)[:, None]
    way = np.diff(xy, axis=0) * ~points.begins[1:, None]
    line_m = norms(way)
    moves = np.flatnonzero(line_m > play_m[1:] / 2)
    direction = way.take(moves, axis=0) / line_m[moves, None]
    cosine = np.vecdot(direction[:-1], direction[1:]) * (np.diff(run[moves]) == 0)
    turns = np.flatnonzero(cosine < _TURNS_BACK)
    into, out_of = moves[turns], moves[turns + 1]
    sharpness, at_rest, spur_m = np.zeros((3, len(line_m)))
    for step, turn in ((into, into + 1), (out_of, out_of)):
        sharpness[step] = np.maximum(sharpness[step], cosine[turns] ** 2)
        at_rest[step] = points.stands[into + 1]
        spur_m[step] += (off_m[turn] - play_m[turn] / 2).clip(0)
    return TautLine(line_m, sharpness, at_rest > 0, spur_m)
