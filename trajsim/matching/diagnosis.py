"""Judge a whole run of matching by one measure, the share of its kilometres that is in doubt, and name the cause.

Nothing here changes how any track is matched. It can only refuse the run.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from trajsim._support import Floats, listed
from trajsim.data import SAME_TIME_ELSEWHERE, SWAPPED, Layout
from trajsim.matching.candidates import candidates_for, road_grid
from trajsim.matching.cutting import AT_THE_EDGE, CAUSES, OFF_ROAD, OUTLIER, PAUSED, SPIKE, STOPPED, STRANDED
from trajsim.matching.doubt import BEYOND, LOST, ROUND, SPARSE, SPARSE_S
from trajsim.matching.road_fit import RoadFit
from trajsim.matching.tally import Tally
from trajsim.network import RoadNetwork

_MOST_DOUBT = 0.15  # of the kilometres that are sure
_SLACK_M = 400.0  # a few trips may be off by so much, or by half
_FEW_TRIPS = 4  # chance evens out over more, so their slack shrinks
_FEW = 0.05  # of the moving fixes
_FEWEST_FIXES = 50  # fewer say too little about where the GPS lies
_CLOSE = 0.75  # the closeness of fixes with 10 m of noise
_FAIRLY_CLOSE = 0.7
_SLIVER = 0.1  # of the moving fixes
_LARGE_FILE = 200  # moving fixes
_TOO_FEW_PLACES = 10  # to tell anything by
_MOST_LUCK = 0.02
_PARKED = 0.9  # of the rows
_HIDDEN_MOVE_M = 200.0
_WILD_AT_REST = 0.02  # the share of the fixes at stops that noise may throw far away
_UNFIT, _ENDS, _HIDDEN = "unfit", "ends", "hidden"
_TOO_SHORT = "the trips are too short for their kilometres to be right"
_TURNS = f"{_TOO_SHORT}, as the fixes do not show where they turn back; use denser GPS, or leave out such vehicles"
_EXPLANATIONS = {
    _UNFIT: "many fixes on the map fit no trip; check that each track is one vehicle's, with times to the second, and "
    "that the network has the roads, one-way streets and `vclass` that were driven",
    LOST: "the moves are too short to be matched, or go against the network's roads; leave out vehicles that go to and "
    "fro within 200 m or so, as those of a yard",
    _ENDS: f"{_TOO_SHORT}, as each counts from the middle of a road; leave out the vehicles that keep to a few roads",
    BEYOND: _TURNS,
    ROUND: _TURNS,
    _HIDDEN: "the fixes are too sparse to tell short trips from parking; use denser GPS, or leave out such vehicles",
    SPARSE: f"the fixes are too sparse, often over {SPARSE_S} s apart; use GPS with a fix at least every 2 minutes",
}
_WILD = [CAUSES[SPIKE], CAUSES[OUTLIER], SAME_TIME_ELSEWHERE]
_LOST = [*_WILD, CAUSES[STRANDED]]
_OUTSIDE = [CAUSES[status] for status in (OFF_ROAD, AT_THE_EDGE)]
_UNUSABLE = ("no readable time", "no readable coordinates", "no id", "more cells than the header")
_OVERRIDE = "`keep_poor=True` keeps the result all the same."


@dataclass(frozen=True)
class Findings:
    """What a run of matching has seen."""

    network: RoadNetwork
    radius_m: float
    lon: Floats  # of a sample of the fixes
    lat: Floats
    tally: Tally
    layout: Layout

    @property
    def closeness(self) -> float:
        """The mean closeness of the matched fixes to their roads."""
        return self.tally.closeness / max(self.tally.waypoints, 1)

    @property
    def ends_m(self) -> int:
        """The metres that the trips gain, or lose, by counting from the middles of their end roads."""
        gain_m = self.tally.driven_m - self.tally.route_m
        return round(max(gain_m, min(gain_m + self.tally.outer_m, 0)))

    @property
    def doubts(self) -> Counter[str]:
        """The metres in doubt, by their cause.

        The trips may be too long or too short, and the larger of the two errors counts. To that come the moving fixes
        that fit no trip, each of which stands for as much as one that does.
        """
        tally = self.tally
        left_out = tally.left_out
        wild = _WILD_AT_REST * (left_out[CAUSES[STOPPED]] + left_out[CAUSES[PAUSED]])
        unfit = sum(left_out[cause] for cause in _WILD) + min(left_out[CAUSES[STRANDED]], tally.lone_fixes)
        unfit_m = unfit * tally.driven_m / max(tally.matched, 1)
        hidden_m = (tally.hidden_moves - wild) * _HIDDEN_MOVE_M
        doubts = tally.doubts + Counter({_UNFIT: round(unfit_m), _HIDDEN: round(hidden_m)})
        too_long = Counter({ROUND: doubts.pop(ROUND, 0), _ENDS: self.ends_m})
        too_short = Counter({LOST: doubts.pop(LOST, 0), BEYOND: doubts.pop(BEYOND, 0), _ENDS: -self.ends_m})
        doubts.update(too_long if too_long.total() >= too_short.total() else too_short)
        return doubts

    def fault(self) -> str | None:
        """Say why the result would mislead, or give None if it would not."""
        tally = self.tally
        if not tally.trips and not len(self.lon):
            return f"No GPS fix is usable ({listed(tally.left_out)}); check the file."
        cause = self._wrong_input()
        doubts = self.doubts
        sure_m = tally.driven_m - max(tally.doubts[ROUND] + self.ends_m, 0)
        slack_m = min(_SLACK_M, tally.driven_m / 2) * (_FEW_TRIPS / max(tally.trips, _FEW_TRIPS)) ** 2
        if not cause and doubts.total() > _MOST_DOUBT * sure_m + slack_m:
            cause = (
                f"The match is poor: the trips have {tally.driven_m / 1000:,.1f} km, and {doubts.total() / 1000:,.1f} "
                f"km are in doubt, mostly because {_EXPLANATIONS[doubts.most_common(1)[0][0]]}."
            )
        if not tally.trips:
            return cause or self._why_no_trip()
        return cause and f"{cause} {_OVERRIDE}"

    def _wrong_input(self) -> str | None:
        """Name a fault of the GPS that puts all of it in doubt, however well some trips fit."""
        tally = self.tally
        unusable = {cause: tally.left_out[cause] for cause in _UNUSABLE}
        if 2 * sum(unusable.values()) > tally.matched + tally.left_out.total():
            return f"Most rows of the GPS can't be used ({listed(unusable)}); check the file, and `columns`."
        lost = sum(tally.left_out[cause] for cause in _LOST)
        find_ids = self.layout.likely_id_column
        if lost > max(2, _FEW * tally.matched) and find_ids and (column := find_ids()):
            return (
                f"Several vehicles seem to be mixed in one track, as {lost:,} moving fixes fit no trip; the column "
                f"{column!r} looks like their id, so add `columns={{'person': {column!r}}}`."
            )
        fits_well = self.closeness > _CLOSE and max(lost, tally.left_out[CAUSES[AT_THE_EDGE]]) < _FEW * tally.matched
        return None if tally.matched >= _FEWEST_FIXES and fits_well else self._misplaced()

    def _misplaced(self) -> str | None:
        """Name what is wrong if the fixes lie beside the roads, and not on them."""
        fit = RoadFit(self.network, self.network.to_xy(self.lon, self.lat))
        if (shift := fit.shift(self.closeness)) is not None:
            east, north = (-shift.xy).round().astype(int)
            or_more = "" if shift.is_unique else ", or by whole blocks more"
            return (
                f"The GPS seems shifted against the network, by {abs(east)} m {'east' if east >= 0 else 'west'} and "
                f"{abs(north)} m {'north' if north >= 0 else 'south'}{or_more}; it may be in another datum, such as "
                "GCJ-02, so convert it to WGS 84 or name its system with `crs`."
            )
        if self._follows_the_roads(fit):
            return None
        return (
            "The GPS does not follow the network's roads: its fixes lie no nearer to them than chance would have it; "
            "use a network of the same place that has the roads that were driven, or check whether the GPS is very "
            "noisy or shifted by another datum."
        )

    def _follows_the_roads(self, fit: RoadFit) -> bool:
        """Tell whether the matched fixes are on their roads by more than luck.

        A small file gets the benefit of the doubt. A sliver of a large one does not, as some fixes of any GPS that
        overlaps the map will fall on its roads.
        """
        tally = self.tally
        if self.closeness > _FAIRLY_CLOSE or not (places := fit.places_beside_roads):
            return True
        moving = tally.matched + sum(tally.left_out[cause] for cause in (*_LOST, *_OUTSIDE))
        is_a_sliver = moving >= _LARGE_FILE and tally.matched < _SLIVER * moving
        doubt = 0 if is_a_sliver else (_TOO_FEW_PLACES / places) ** 2
        return fit.luck() <= max(_MOST_LUCK, doubt)

    def _why_no_trip(self) -> str:
        network = self.network
        counts = listed(self.tally.left_out)
        grid = road_grid(network, self.radius_m)
        if candidates_for(grid, network.to_xy(self.lon, self.lat)).size.any():
            if self.tally.left_out[CAUSES[STOPPED]] > _PARKED * self.tally.left_out.total():
                return f"No trip could be matched, as the vehicles are parked ({counts}); use GPS in which they drive."
            return (
                f"No trip could be matched ({counts}); check that the network covers the GPS, "
                "that `columns` names the vehicle or trip id, and that there is a fix at least every 2 minutes."
            )
        if candidates_for(grid, network.to_xy(self.lat, self.lon)).size.any():
            return SWAPPED
        there = network.to_lonlat(np.median(network.centre_xy, axis=0, keepdims=True))[0]
        return (
            f"The GPS (around longitude {np.median(self.lon):.3f}, latitude {np.median(self.lat):.3f}) is far from "
            f"every road of the network (around {there[0]:.3f}, {there[1]:.3f}); use a network that covers it."
        )
