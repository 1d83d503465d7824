"""The mode of each move: the one that its label names, or else one like those of the labelled moves."""

import numpy as np

from trajsim._support import Floats, Ints
from trajsim.data import BIKE, DRIVE, LENGTH_CLASSES, MODE_CLASSES, MODES, WALK, Days, Moves, class_of_label

# Without labels: the longest move that a modality of up to some km/h makes on foot, and by bicycle.
_REACH_M = {4.0: (2000, 4000), 10.0: (1000, 6000), np.inf: (600, 0)}


def modes_of(days: Days, moves: Moves, speed_kmh: Floats, rng: np.random.Generator) -> Ints:
    """Give the number in `MODES` of each of the `moves` of some `days`, given each day's `speed_kmh`.

    A move without a label is given a mode by `rng`, as often as labelled moves of its length have that on days of its
    speed. Where those are few, those of all days count, and where those are few too, `_REACH_M` does.
    """
    mode_of: dict[str | None, str] = {vclass: each for each, vclass in MODE_CLASSES.items()}
    meant = np.array([-1, *(MODES.index(mode_of.get(class_of_label(name), DRIVE)) for name in days.mode_names[1:])])
    mode = meant[moves.main_label(days)]
    pace = np.searchsorted(list(_REACH_M), speed_kmh[moves.day])
    length = moves.length_class(days)
    counts = np.zeros((len(_REACH_M), LENGTH_CLASSES, len(MODES)))
    np.add.at(counts, (pace[mode >= 0], length[mode >= 0], mode[mode >= 0]), 1)
    within_reach = moves.metres(days) <= np.array(list(_REACH_M.values()))[pace].T
    shares = np.eye(len(MODES))[np.select(within_reach, [MODES.index(WALK), MODES.index(BIKE)], MODES.index(DRIVE))]
    for seen in (counts.sum(axis=0)[length], counts[pace, length]):
        shares = (seen + shares) / (seen.sum(axis=1, keepdims=True) + 1)
    drawn = (rng.random(len(days))[moves.day, None] >= np.cumsum(shares, axis=1)[:, :-1]).sum(axis=1)
    return np.where(mode >= 0, mode, drawn)
