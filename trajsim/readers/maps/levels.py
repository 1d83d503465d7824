"""How high each point of a table's lines lies, by its columns or by its third coordinate."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trajsim._support import Bools, Floats, Ints, TrajsimError

_ENDS = ("from_level", "to_level")
_OF_A_LINE = ("level", "bridge", "tunnel")
LEVEL_ROLES = (*_ENDS, *_OF_A_LINE)
_NOISE_M = 2.5  # two surveys of one junction differ by less, and no road passes over another with less
_MOST_LAYERS = 5  # above the ground or below it, as in OpenStreetMap
_HIGHEST_BRIDGE_M = 30.0
_UNSAID = ("", "*", "none", "null", "nan", "na", "unknown")
_NO = (*_UNSAID, "no", "n", "f", "false", "0", "0.0")


class Levels(NamedTuple):
    """What one source says of each point."""

    value: Floats  # or NaN, if it says nothing
    is_sure: Bools  # or else the line may have left that level here, as a bridge has at its ends
    tolerance: float = 0.0


class LevelColumns(NamedTuple):
    """What a table's columns say of each row."""

    ends: Floats | None  # (2, rows), with NaN for a blank
    of_line: Floats | None
    unused: dict[str, str]  # why, by role

    @classmethod
    def of(
        cls, cells: Mapping[str, list[str]], names: Mapping[str, str], chosen: Mapping[str, str], source: str
    ) -> "LevelColumns":
        """Read the `cells` of the table called `source`, whose columns have these `names`.

        A column that the user has not `chosen` is used only where it can hardly mean anything else.
        """
        unused = {}
        ends = None
        if len(found := [role for role in _ENDS if role in cells]) == 2:
            ends = _numbered([*cells["from_level"], *cells["to_level"]]).reshape(2, -1)
        elif found and found[0] in chosen:
            raise TrajsimError(
                f"{source} has a level for one end only; name both from_level and to_level in `columns`."
            )
        elif found:
            unused[found[0]] = "the other end has no level"
        levels = []
        for role in (role for role in _OF_A_LINE if role in cells):
            level = _line_levels(role, cells[role])
            if role in chosen and np.isnan(level).all():
                raise TrajsimError(f"The column {names[role]!r} of {source} holds no levels; give them as numbers.")
            if role not in chosen and (ends is not None or {"from", "to"} <= cells.keys()):
                unused[role] = "the columns of the lines' ends say where they meet"
            elif role not in chosen and not _are_layers(level):
                unused[role] = "its values are not like layers, with the ground at 0"
            else:
                levels.append(level)
        of_line = np.select([each != 0 for each in levels], levels, 0.0) if levels else None
        return cls(ends, of_line, unused)

    def at_points(self, row: Ints, is_start: Bools, is_end: Bools) -> list[Levels]:
        """Give the levels of some points, each of which lies on a `row`'s line, and `is_start` or `is_end` of it."""
        found = []
        if self.ends is not None:
            start, end = self.ends[:, row]
            value = np.select([is_start, is_end], [start, end], (start + end) / 2)
            is_sure = np.isfinite(value) & (is_start | is_end | (start == end))
            are_heights = bool(np.any(np.nan_to_num(self.ends) % 1))
            found.append(Levels(value, is_sure, _NOISE_M) if are_heights else Levels(np.nan_to_num(value), is_sure))
        if self.of_line is not None:
            found.append(Levels(self.of_line[row], np.zeros(len(row), np.bool_)))
        return found


def heights(z: Floats, part: Ints, metres: float) -> list[Levels]:
    """Give the levels in the third coordinate `z` of points, each on some `part`, in a unit of so many `metres`.

    Programs write 0 all along a line whose height they don't know. Among roads that lie high, that is no height.
    """
    given = z[np.isfinite(z) & (z != 0)]
    if not len(given):
        return []
    is_sure = np.bincount(part, np.nan_to_num(z) != 0)[part] > 0
    if _are_layers(z[np.isfinite(z)]):
        return [Levels(z, np.zeros(len(z), np.bool_))]
    lie_high = np.median(np.abs(given)) * metres > _HIGHEST_BRIDGE_M
    return [Levels(np.where(~is_sure & lie_high, np.nan, z * metres), is_sure, _NOISE_M)]


def _number(cell: str) -> float:
    text = cell.strip().replace(",", ".")
    return 0.0 if text.lower() in _UNSAID else float(text) if re.fullmatch(r"[-+]?\d+(\.\d*)?", text) else np.nan


def _numbered(cells: list[str]) -> Floats:
    """Give the level in each of some `cells`, or NaN for a blank. Letters and words are numbered in their order."""
    words, word = np.unique([cell.strip().lower() for cell in cells], return_inverse=True)
    value = np.array([_number(each) for each in words])
    value = np.where(np.isnan(value), np.nanmax(np.append(value, 0)) + np.cumsum(np.isnan(value)), value)
    return np.asarray(np.where(np.isin(words, _UNSAID), np.nan, value)[word])


def _line_levels(role: str, cells: list[str]) -> Floats:
    if role == "level":
        return np.array([_number(cell) for cell in cells])
    return np.where([cell.strip().lower() in _NO for cell in cells], 0.0, 1.0 if role == "bridge" else -1.0)


def _are_layers(level: Floats) -> bool:
    """Tell layers from a class of road, a height or a drawing's layer, which go by the same names."""
    known = level[np.isfinite(level)]
    is_plain = np.all((known % 1 == 0) & (np.abs(known) <= _MOST_LAYERS))
    return bool(is_plain and 2 * len(known) > len(level) and np.any(known == 0))
