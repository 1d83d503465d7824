"""Relate two networks: by id where the geometry agrees, and otherwise by where roads lie and lead."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy.spatial import KDTree

from trajsim._support import Array, Bools, Floats, Ints, TrajsimError, has_next, norms, ranges, row_of
from trajsim.network import RoadMap, RoadNetwork

_STEP_M = 12.0  # between the points at which roads are compared
_FEWEST_POINTS = 3
_NEIGHBOURS = 10
_NEAR_M = 20.0  # two maps may draw one road so far apart
_SAME_M = 3.0
_TURNED_M = 25.0  # what a right angle between two headings counts as
_LEAST_COSINE = 0.7
_OTHER_USE_M = 6.0  # what it counts as that only one of two roads is open to cars
_LONG_STRETCH_M = 30.0
_SAME_PLACE = 0.5  # of the shorter network must be in the other
_TRIAL_ROADS = 2000
_DISTRICT = 0.1  # of the old roads; if more lie beyond the new network's outline, that is a cut-out
_FEWEST_OUTSIDE = 8
_CONCAVITY = 0.3


class _Points(NamedTuple):
    """Points that are spaced evenly along some roads."""

    road: Ints
    place: Floats  # from 0 to 1 along the road
    step_m: Floats
    xy: Floats
    direction: Floats
    is_for_cars: Bools

    @classmethod
    def along(cls, network: RoadNetwork, shape_xy: Floats, roads: Ints) -> "_Points":
        offsets = network.tables.shape_offsets
        # A metre between two roads keeps the distances rising.
        along_m = np.append(0, np.cumsum(np.where(has_next(offsets)[:-1], norms(np.diff(shape_xy, axis=0)), 1)))
        start_m = along_m[offsets[roads]]
        length_m = along_m[offsets[roads + 1] - 1] - start_m
        counts = np.maximum(np.ceil(length_m / _STEP_M), _FEWEST_POINTS).astype(np.int64)
        number, of_roads = ranges(0 * counts, counts)
        row = row_of(of_roads)
        place = (number + 0.5) / counts[row]
        step_m = (length_m / counts)[row]

        def at(shift: float) -> Floats:
            metres = start_m[row] + place * length_m[row] + shift * step_m
            return np.column_stack([np.interp(metres, along_m, axis) for axis in shape_xy.T])

        direction = at(0.45) - at(-0.45)
        direction /= norms(direction).clip(1e-9)[:, None]
        for_cars = network.view("passenger").allowed if network.permits("passenger") else network.allowed
        return cls(roads[row], place, step_m, at(0), direction, for_cars[roads[row]])

    def nearest_in(self, others: "_Points") -> tuple[Ints, Floats]:
        """For each point, give the one of `others` whose road it most likely lies on, and how far off that is."""
        near = KDTree(others.xy).query(self.xy, range(1, min(_NEIGHBOURS, len(others.xy)) + 1), workers=-1)[1]
        best = np.zeros(len(near), np.int64)
        least = np.full(len(near), np.inf)
        for candidate in near.T:
            east, north = (self.xy - others.xy[candidate]).T
            forward_east, forward_north = others.direction[candidate].T
            aside_m = np.abs(east * forward_north - north * forward_east)
            beyond_m = (np.abs(east * forward_east + north * forward_north) - others.step_m[candidate] / 2).clip(0)
            cosine = self.direction[:, 0] * forward_east + self.direction[:, 1] * forward_north
            off_m = aside_m + 2 * beyond_m + _TURNED_M * (1 - cosine)
            off_m += _OTHER_USE_M * (self.is_for_cars != others.is_for_cars[candidate])
            is_better = (cosine > _LEAST_COSINE) & (off_m < least)
            best[is_better] = candidate[is_better]
            least[is_better] = off_m[is_better]
        return best, least


def relate(old: RoadNetwork, new: RoadNetwork, *, cut_out: bool | None = None) -> RoadMap:
    """Find the stretches that two networks have in common.

    Args:
        old: One network.
        new: An edited, rebuilt or cut-out one of the same place. That of another place is refused.
        cut_out: Whether the old roads beyond the new network's outline are a world outside, or are removed. By default
            they are outside if they are many.

    Returns:
        The map from the old roads to the new ones.
    """
    same_id = np.array(pc.index_in(old.edge_ids, new.edge_ids).fill_null(-1), np.int64)
    shape_xy = _aligned(old, new, same_id)
    offsets = old.tables.shape_offsets
    old_xy = np.stack([shape_xy[offsets[:-1]], shape_xy[offsets[1:] - 1]], axis=1)
    new_xy = np.stack([new.start_xy, new.end_xy], axis=1)[same_id]
    is_same = (same_id >= 0) & (np.linalg.norm(old_xy - new_xy, axis=2).max(axis=1) <= _SAME_M)
    is_same &= np.abs(new.shape_length_m[same_id] - old.shape_length_m) <= _NEAR_M + 0.2 * old.shape_length_m
    kept = np.flatnonzero(is_same)
    whole = np.ones(len(kept))
    columns: list[Array] = [kept, same_id[kept], whole, whole, whole / 2, whole / 2]
    others = np.flatnonzero(~is_same), np.setdiff1d(np.arange(len(new)), same_id[kept])
    if all(map(len, others)):
        found = _stretches(_Points.along(old, shape_xy, others[0]), _Points.along(new, new.tables.shape_xy, others[1]))
        columns = [np.concatenate(pair) for pair in zip(columns, found, strict=True)]
    order = np.lexsort((columns[-1], columns[0]))
    old_road, new_road, old_share, new_share, new_place, _ = (column[order] for column in columns)

    common_m = old_share @ old.shape_length_m[old_road]
    if common_m < _SAME_PLACE * min(old.shape_length_m.sum(), new.shape_length_m.sum()):
        raise TrajsimError(
            f"The two networks have only {common_m / 1000:,.1f} km of roads in common, so they are not of the same "
            "place; check `network`."
        )
    is_removed = np.bincount(old_road, minlength=len(old)) == 0
    is_outside = _outside(old, new, old_xy, is_removed, cut_out)
    return RoadMap(old_road, new_road, old_share, new_share, new_place, old_xy, is_outside)


def _aligned(old: RoadNetwork, new: RoadNetwork, same_id: Ints) -> Floats:
    """Give the points of the old roads in the new network's coordinates."""
    xy = old.tables.shape_xy.astype(float)
    if old.has_geography and new.has_geography and old.tables.projection != new.tables.projection:
        return np.nan_to_num(new.to_xy(*old.to_lonlat(xy).T), posinf=1e9, neginf=1e9).clip(-1e9, 1e9)
    shifts = list(_likely_shifts(old, new, same_id))
    if len(shifts) == 1:
        return np.asarray(xy + shifts[0])
    tree = KDTree(new.centre_xy)
    centres = old.centre_xy[:: len(old) // _TRIAL_ROADS + 1]
    fits = [np.sum(tree.query(centres + shift)[0] < _SAME_M) for shift in shifts]
    return np.asarray(xy + shifts[int(np.argmax(np.array(fits) >= 0.5 * max(fits)))])


def _likely_shifts(old: RoadNetwork, new: RoadNetwork, same_id: Ints) -> Iterator[Floats]:
    """Yield the shift that the two files state. Without a projection an offset may be lost, so others follow."""
    yield np.subtract(new.tables.net_offset, old.tables.net_offset)
    if not (old.has_geography and new.has_geography):
        if (shared := same_id >= 0).any():
            yield np.median(new.centre_xy[same_id[shared]] - old.centre_xy[shared], axis=0)
        yield np.zeros(2)
        yield new.tables.shape_xy.min(axis=0) - old.tables.shape_xy.min(axis=0)


def _stretches(old: _Points, new: _Points) -> list[Array]:
    """Give the columns of a `RoadMap`, and each stretch's place along its old road.

    A point counts only if no other road of its own network lies much nearer to its match, so a road that is added
    beside another is not taken for that one.
    """
    to_new, old_off_m = old.nearest_in(new)
    to_old, new_off_m = new.nearest_in(old)
    from_old = np.flatnonzero(old_off_m <= np.minimum(new_off_m[to_new] + _SAME_M, _NEAR_M))
    from_new = np.flatnonzero(new_off_m <= np.minimum(old_off_m[to_old] + _SAME_M, _NEAR_M))
    in_old = np.concatenate([from_old, to_old[from_new]])
    in_new = np.concatenate([to_new[from_old], from_new])
    _, first, stretch = np.unique((old.road[in_old] << 32) + new.road[in_new], return_index=True, return_inverse=True)
    old_road = old.road[in_old[first]]
    new_road = new.road[in_new[first]]
    old_m = np.bincount(old.road, old.step_m)[old_road].clip(0.01)
    new_m = np.bincount(new.road, new.step_m)[new_road].clip(0.01)
    by_old_m = np.bincount(stretch[: len(from_old)], old.step_m[from_old], len(first))
    by_new_m = np.bincount(stretch[len(from_old) :], new.step_m[from_new], len(first))
    length_m = np.where(old_m <= new_m, by_old_m, by_new_m)  # the shorter road's points measure it better
    is_real = length_m >= np.minimum(np.minimum(old_m, new_m) / 2, _LONG_STRETCH_M)
    points = np.bincount(stretch)
    places = [np.bincount(stretch, new.place[in_new]) / points, np.bincount(stretch, old.place[in_old]) / points]
    shares = [(length_m / each).clip(1e-6, 1) for each in (old_m, new_m)]
    columns: list[Array] = [old_road, new_road, *shares, *places]
    return [column[is_real] for column in columns]


def _outside(old: RoadNetwork, new: RoadNetwork, old_xy: Floats, is_removed: Bools, cut_out: bool | None) -> Bools:
    """Tell which old roads are beyond the cordon: those that are removed, and joined to one beyond the new outline."""
    import shapely
    from scipy.sparse import coo_array, csgraph

    outline = shapely.convex_hull(shapely.linestrings(new.tables.shape_xy)).buffer(_SAME_M)
    is_beyond = is_removed & ~shapely.contains_xy(outline, *old_xy.mean(axis=1).T)
    if cut_out is None:
        cut_out = is_beyond.sum() >= max(_DISTRICT * len(old), _FEWEST_OUTSIDE)
    elif cut_out and not is_beyond.any():
        raise TrajsimError("No road lies beyond the new network's outline, so it is no cut-out; drop `cut_out`.")
    if not cut_out:
        return np.zeros(len(old), np.bool_)
    # The roads that cross the cordon stick out, so the cordon itself is nearer to the outermost roads' middles.
    cordon = shapely.concave_hull(shapely.multipoints(new.centre_xy), ratio=_CONCAVITY)
    is_beyond |= is_removed & ~shapely.contains_xy(cordon, *old_xy.mean(axis=1).T)
    tables = old.tables
    ends = tables.from_junction[is_removed], tables.to_junction[is_removed]
    links = coo_array((np.ones(is_removed.sum()), ends), (len(tables.junction_xy),) * 2)
    part = csgraph.connected_components(links, directed=False)[1][tables.from_junction]
    return np.asarray(is_removed & np.isin(part, part[is_beyond]))
