"""Judge a whole run of matching, and name the likely cause if it is poor.

Nothing here changes how any track is matched. It can only refuse the run.
"""

from dataclasses import dataclass

import numpy as np

from trajsim._support import Floats, listed
from trajsim.data import SAME_TIME_ELSEWHERE, SWAPPED, Layout
from trajsim.matching.candidates import candidates_for, road_grid
from trajsim.matching.cutting import AT_THE_EDGE, CAUSES, OFF_ROAD, OUTLIER, PAUSED, SPIKE, STOPPED, STRANDED
from trajsim.matching.pieces import SHORT_LEG_M, TINY_LEG_M
from trajsim.matching.road_fit import RoadFit
from trajsim.matching.tally import Tally
from trajsim.network import RoadNetwork

_FEWEST_FIXES = 50  # fewer say too little about the whole
_MOST_LOST = 0.3
_MOST_LOST_KM = 0.1  # of those seen
_LEAST_LOST_KM = 0.3
_CLOSE = 0.75  # the closeness of fixes with 10 m of noise
_FAIRLY_CLOSE = 0.7
_SLIVER = 0.1  # of the moving fixes
_LARGE_FILE = 200  # moving fixes
_TOO_FEW_PLACES = 10  # to tell anything by
_MOST_LUCK = 0.02
_PARKED = 0.9  # of the rows
_SPARSE_S = 200
_FEWEST_INTERVALS = 30
_FEWEST_LEGS = 5
_MOST_GUESSED = 0.4  # of the kilometres
_MOST_OFF = 1.4  # the factor between the trips' kilometres and the line through their fixes
_MOST_HIDDEN = 0.25  # for each matched fix
_WILD_AT_REST = 0.02  # the share of the fixes at stops that noise may throw far away
_LOST = [CAUSES[status] for status in (SPIKE, OUTLIER, STRANDED)]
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

    def fault(self) -> str | None:
        """Say why the result would mislead, or give None if it would not."""
        if not self.tally.trips and not len(self.lon):
            return self._why_no_trip()
        if not self.tally.trips:
            return self._too_short() or self._cause_of_loss() or self._why_no_trip()
        cause = self._unusable_rows() or self._too_sparse() or self._cause_of_loss() or self._too_short()
        cause = cause or self._guessed()
        return cause and f"{cause} {_OVERRIDE}"

    def _unusable_rows(self) -> str | None:
        unusable = {cause: self.tally.left_out[cause] for cause in _UNUSABLE}
        if 2 * sum(unusable.values()) <= self.tally.matched + self.tally.left_out.total():
            return None
        return f"Most rows of the GPS can't be used ({listed(unusable)}); check the file, and `columns`."

    def _too_sparse(self) -> str | None:
        counts = self.tally.intervals
        usual_s = int(np.searchsorted(np.cumsum(counts), counts.sum() / 2))
        if counts.sum() < _FEWEST_INTERVALS or usual_s < _SPARSE_S:
            return None
        return (
            f"The fixes are too sparse: a moving vehicle has one about every {usual_s:,} s, so its routes and stops "
            "would be guesses; use GPS with a fix at least every 2 minutes."
        )

    def _guessed(self) -> str | None:
        tally = self.tally
        km = tally.driven_m / 1000
        seen_km = tally.seen_m / 1000
        if tally.guessed_legs >= _FEWEST_LEGS and tally.guessed_m / max(tally.driven_m, 1) > _MOST_GUESSED:
            return (
                f"The trips are too short for their kilometres to be right: {tally.guessed_legs:,} lead under "
                f"{TINY_LEG_M:.0f} m from one stop to the next, or under {SHORT_LEG_M:.0f} m with hardly a fix "
                "between; leave out such vehicles, or use denser GPS if their fixes are 20 s or more apart."
            )
        are_short = tally.trips >= _FEWEST_LEGS and tally.seen_m < SHORT_LEG_M * tally.trips
        is_too_long = are_short and km > _MOST_OFF * seen_km
        if is_too_long or seen_km > _MOST_OFF * tally.whole_roads_m / 1000 + _LEAST_LOST_KM:
            return (
                f"The trips are too short for their kilometres to be right: they have {km:,.1f} km, and the "
                f"fixes show {seen_km:,.1f} km; leave out the vehicles that keep to a few roads."
            )
        at_rest = tally.left_out[CAUSES[STOPPED]] + tally.left_out[CAUSES[PAUSED]]
        if tally.hidden_moves >= max(_FEWEST_LEGS, _MOST_HIDDEN * tally.matched, _WILD_AT_REST * at_rest):
            return (
                f"The fixes are too sparse to tell short trips from parking: {tally.hidden_moves:,} jump away from a "
                f"stop and back, and only {tally.matched:,} lie on trips; use denser GPS, or leave out such vehicles."
            )
        return None

    def _too_short(self) -> str | None:
        lost_km = self.tally.lost_m / 1000
        seen_km = self.tally.seen_m / 1000
        if lost_km < max(_LEAST_LOST_KM, _MOST_LOST_KM * seen_km):
            return None
        return (
            f"The moves are too short to be matched: the trips lack {lost_km:,.1f} of the {seen_km:,.1f} km "
            "that the fixes show, as vehicles go to and fro within 200 m or so; leave out such vehicles, as those of "
            "a yard."
        )

    def _cause_of_loss(self) -> str | None:
        """Name what is wrong if the fixes are shifted, if many of those on the map are lost, or if they fit badly."""
        tally = self.tally
        lost = sum(tally.left_out[cause] for cause in (*_LOST, SAME_TIME_ELSEWHERE))
        briefly = tally.left_out[CAUSES[AT_THE_EDGE]]
        share = lost / max(lost + tally.matched, 1)
        poor = f"{share:.0%} of the moving fixes on the map fit no trip"
        jumps = tally.left_out[CAUSES[SPIKE]] + tally.left_out[SAME_TIME_ELSEWHERE]
        find_ids = self.layout.likely_id_column
        if lost > 2 and share > _MOST_LOST / 6 and find_ids and (column := find_ids()):
            return (
                f"Several vehicles seem to be mixed in one track, as {poor}; the column {column!r} looks like their "
                f"id, so add `columns={{'person': {column!r}}}`."
            )
        fits_well = self.closeness > _CLOSE and max(share, briefly / max(tally.matched, 1)) < _MOST_LOST / 6
        if tally.matched >= _FEWEST_FIXES and fits_well:
            return None
        if misplaced := self._misplaced():
            return misplaced
        if share <= _MOST_LOST or lost + tally.matched < _FEWEST_FIXES:
            return None
        if jumps > lost / 4:
            return (
                f"Several vehicles seem to be mixed in one track, as {poor} and positions jump to and fro; add a "
                "column of vehicle ids and name it with `columns={'person': 'NAME'}`, or give times to the second."
            )
        return (
            f"The match is poor, as {poor} ({listed(tally.left_out)}); check that each track is one vehicle's, and "
            "that the network has the roads, one-way streets and `vclass` that were driven."
        )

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
        is_too_noisy = tally.matched > moving / 2 and fit.is_hardly_above_chance()  # a cut-out's edge would blur this
        return fit.luck() <= max(_MOST_LUCK, doubt) and not is_too_noisy

    def _why_no_trip(self) -> str:
        network = self.network
        counts = listed(self.tally.left_out)
        if not len(self.lon):
            return f"No GPS fix is usable ({counts}); check the file."
        if sparse := self._too_sparse():
            return sparse
        grid = road_grid(network, self.radius_m)
        if candidates_for(grid, network.to_xy(self.lon, self.lat)).size.any():
            if self.tally.left_out[CAUSES[STOPPED]] > _PARKED * self.tally.left_out.total():
                return f"No trip could be matched, as the vehicles are parked ({counts}); use GPS in which they drive."
            return (
                f"No trip could be matched ({counts}); check that the network covers the GPS, "
                "and that `columns` names the vehicle or trip id."
            )
        if candidates_for(grid, network.to_xy(self.lat, self.lon)).size.any():
            return SWAPPED
        there = network.to_lonlat(np.median(network.centre_xy, axis=0, keepdims=True))[0]
        return (
            f"The GPS (around longitude {np.median(self.lon):.3f}, latitude {np.median(self.lat):.3f}) is far from "
            f"every road of the network (around {there[0]:.3f}, {there[1]:.3f}); use a network that covers it."
        )
