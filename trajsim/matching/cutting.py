"""Cut tracks into runs at gaps and jumps, and name what can become of a fix."""

import numpy as np

from trajsim._support import Bools, Floats, Ints, inline_kernel, kernel

# A fix's status says what becomes of it. Each step of matching may change it.
USED = 0
SPIKE = 1
STOPPED = 2
PAUSED = 3
OFF_ROAD = 4
OUTLIER = 5
STRANDED = 6
AT_THE_EDGE = 7
CAUSES: dict[int, str] = {
    SPIKE: "speed spike",
    STOPPED: "during a long stop",
    PAUSED: "during a short stop",
    OFF_ROAD: "far from any road",
    OUTLIER: "off the plausible route",
    STRANDED: "in a piece too short to be a trip",
    AT_THE_EDGE: "on the map too briefly to be a trip",
}

_TOP_SPEED = 70.0  # m/s
_JITTER_M = 100.0  # a jump this short is never a spike
_LONGEST_SPIKE = 4  # fixes
_LONGEST_TUNNEL_S = 1800.0
_COLD_START_M = 500.0  # a receiver that was switched off may be carried this far before its first fix


@kernel
def find_spikes(xy: Floats, time_s: Floats, offsets: Ints) -> tuple[Bools, Bools]:
    """Find the fixes that no vehicle could have reached in time from the last sound one of their track.

    `offsets` divides the fixes into tracks. Give whether each is a spike, from which the track soon comes back, and
    whether it is a jump, after which the track stays there.
    """
    is_spike = np.zeros(len(time_s), np.bool_)
    is_jump = np.zeros(len(time_s), np.bool_)
    for track in range(len(offsets) - 1):
        last = offsets[track]
        for fix in range(offsets[track] + 1, offsets[track + 1]):
            if not _is_reachable(xy, time_s, last, fix):
                for later in range(fix + 1, min(fix + 1 + _LONGEST_SPIKE, offsets[track + 1])):
                    if _is_reachable(xy, time_s, last, later) and distance(xy, last, later) < distance(xy, fix, later):
                        is_spike[fix] = True
                if is_spike[fix]:
                    continue
                is_jump[fix] = True
            last = fix
    return is_spike, is_jump


def ends_a_run(step_m: Floats, gap_s: Floats, *, stop_s: float, moving: float) -> Bools:
    """Tell which gaps between fixes hide driving that can't be known, by the distance and the time across each.

    Such a gap lasts `stop_s` or more, leads far, and is no tunnel, which is crossed at `moving` m/s or faster.
    """
    is_tunnel = (step_m >= moving * gap_s) & (gap_s <= _LONGEST_TUNNEL_S)
    ends: Bools = (gap_s >= stop_s) & (step_m > _COLD_START_M) & ~is_tunnel
    return ends


@inline_kernel
def distance(xy: Floats, a: int, b: int) -> float:
    """Give the metres between the rows `a` and `b` of `xy`."""
    return np.sqrt((xy[a, 0] - xy[b, 0]) ** 2 + (xy[a, 1] - xy[b, 1]) ** 2)  # type: ignore[no-any-return]


@inline_kernel
def _is_reachable(xy: Floats, time_s: Floats, a: int, b: int) -> bool:
    """Tell whether a vehicle at top speed could get from fix `a` to fix `b` in time."""
    return bool(distance(xy, a, b) <= _JITTER_M + _TOP_SPEED * (time_s[b] - time_s[a]))
