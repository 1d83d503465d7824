"""The lines and the intervals of all files of counts together, numbered so that their cells can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Array, Bools, Ints, clock
from trajsim.data import Site
from trajsim.network import RoadNetwork
from trajsim.readers.counts.cells import Cells
from trajsim.readers.counts.groups import grouped
from trajsim.readers.counts.intervals import NO_DAY
from trajsim.readers.counts.words import is_total

_CELLS_AT_ONCE = 250_000
_CHANNEL = ("detector", "lane", "direction", "approach", "movement")


class Live(NamedTuple):
    """How a file is read that is still growing. None of its days are averaged, or screened as unusual."""

    was_read: bool  # whether it had no repeats before, so that a row which repeats another corrects it


class Survey:
    """Some `files` of counts, whose lines have been placed at `sites` on a `network`.

    A station is what one file has under one name at a site. Its channels are its lanes, detectors and other parts.
    Each channel has a series for each kind of vehicle. If it is `live`, each day is wanted as it was.

    Attributes:
        lines: For each line its `file`, `site`, `station`, `channel`, `series` and `vclass`, all as numbers.
        whens: The distinct intervals, in the order of time. Each stands twice, for the two runs of an hour that the
            clocks repeat. `slot` is the same for those that differ only in their day.
        classes: The names of the classes. The first is empty, for all motor vehicles.
        screened: What screening has found.
        dates: The file, the kind of day and the `date` of the counts that are used.
    """

    def __init__(
        self, files: Sequence[Cells], sites: Sequence[Site], network: RoadNetwork, live: Live | None = None
    ) -> None:
        self.live = live
        self.sites = sites
        self.network = network
        self.screened: list[dict[str, str]] = []
        self.dates = set[tuple[int, bool, int]]()
        self.most_parts = np.zeros(2 * len(files), np.int64)  # by file, that are added at one site
        # The movements of an edge are read a second time, as the parts of that edge's own count.
        again = [replace(each, lines=each.lines.assign(at=each.lines["whole_at"])) for each in files]
        self.files = [*files, *(each for each in again if (each.lines["at"] >= 0).any())]
        self.first_read = len(files)
        self.text = pd.concat([each.lines.assign(file=file) for file, each in enumerate(self.files)], ignore_index=True)
        text = self.text
        parts = [text[name] for name in text if name in _CHANNEL or name.startswith("part")]
        station = grouped(text["at"], text["file"], text.get("site", text["file"])).of
        channel = grouped(station, *parts).of
        self.classes = np.array(sorted({"", *text["vclass"]}), object)
        vclass = np.searchsorted(self.classes, text["vclass"].to_numpy(object))
        self.lines = {
            "file": text["file"].to_numpy(),
            "site": text["at"].to_numpy(),
            "station": station,
            "channel": channel,
            "vclass": vclass,
            "series": grouped(channel, vclass, text["kind"]).of,
            "is_a_road": text.get("movement", pd.Series("", text.index)).fillna("").eq("").to_numpy()
            & np.array([site.links[0][1] < 0 for site in sites])[text["at"]],
            "is_total_channel": _are_totals([_with_blanks_named(each, station) for each in parts], len(text)),
            "is_total_kind": _are_totals([text["label"]], len(text)),
        }
        intervals = pd.concat([each.moments.intervals for each in self.files], ignore_index=True)
        whens = grouped(*(intervals[name] for name in ("day", "name", "is_off", "begin_s", "end_s")))
        self._when = 2 * whens.of
        distinct = intervals.iloc[np.repeat(whens.first, 2)]
        self.whens = {name: distinct[name].to_numpy() for name in distinct}
        self.whens["slot"] = grouped(distinct["is_off"], distinct["begin_s"], distinct["end_s"]).of
        self.whens["date"] = grouped(distinct["day"], distinct["name"], distinct["is_off"]).of

    def blocks(self) -> Iterator[pd.DataFrame]:
        """Yield all cells, those of some sites at a time. Each has a `row`, a `line`, a `when` and a `count`."""
        site = self.lines["site"]
        size = np.bincount(site[site >= 0], self.text["cells"][site >= 0])
        block = np.append((np.cumsum(size) - size) // _CELLS_AT_ONCE, -1)[site]
        for number in np.unique(block[block >= 0]):
            pieces = []
            line = moment = 0
            for at, file in enumerate(self.files):
                cells, left_out = file.of_lines(block[line : line + len(file.lines)] == number)
                file.source.left_out.update(left_out if at < self.first_read else {})
                if len(cells):
                    when = self._when[moment:][cells.pop("moment").to_numpy()]
                    pieces.append(cells.assign(line=cells["line"] + line, when=when))
                line += len(file.lines)
                moment += len(file.moments.intervals)
            if pieces:
                yield pd.concat(pieces, ignore_index=True)

    def of(self, name: str, cells: pd.DataFrame) -> Array:
        """Give what is called `name` of the line or the interval of each of some `cells`."""
        if name in self.lines:
            return np.asarray(self.lines[name][cells["line"].to_numpy()])
        return np.asarray(self.whens[name][cells["when"].to_numpy()])

    def of_files(self, values: Sequence[Any], cells: pd.DataFrame) -> Array:
        """Give each of some `cells` the one of the `values` that is its file's."""
        return np.asarray(np.asarray(values)[self.lines["file"]][cells["line"].to_numpy()])

    def leave_out(self, cells: pd.DataFrame, is_left_out: Bools, cause: str) -> None:
        """Count for their files those of some `cells` that have a number and for which `is_left_out` holds."""
        if is_left_out.any():
            lost = cells[is_left_out & cells["count"].notna().to_numpy()]
            numbers = np.bincount(self.of("file", lost), lost.get("cells"))
            for file, number in zip(self.files[: self.first_read], numbers, strict=False):
                file.source.left_out[cause] += int(number)

    def note_parts(self, line: Ints, parts: Array) -> None:
        """Take note that so many `parts` are added at each `line`."""
        np.maximum.at(self.most_parts, self.lines["file"][line], parts)

    def edge_of(self, line: int) -> str:
        """Name the edges of the site of a `line`."""
        return self.sites[int(self.lines["site"][line])].edges_on(self.network)

    def is_open(self, line: int) -> bool:
        """Tell whether the network's vehicles may use the lane of a `line`. Only one of SUMO's ids can say no."""
        lane = self.text["lane"][line] if "lane" in self.text else ""
        road = self.sites[int(self.lines["site"][line])].roads[0]
        return lane in self.network.lane_ids(road) or lane not in self.network.lane_ids(road, every=True)

    def time_of(self, first: int, last: int) -> str:
        """Say which time runs from the beginning of one `first` interval to the end of a `last` one."""
        days = [self.whens["day"][each] for each in (first, last)]
        dates = [self.whens["name"][first] if day == NO_DAY else clock.date_of(int(day)).isoformat() for day in days]
        begin = clock.format_time(1000 * int(self.whens["begin_s"][first]))
        end = clock.format_time(1000 * int(self.whens["end_s"][last]))
        return (
            f"{dates[0]} {begin}-{end}" if days[0] == days[1] else f"{dates[0]} {begin} to {dates[1]} {end}"
        ).strip()


def _with_blanks_named(part: pd.Series, station: Ints) -> pd.Series:
    """Where a `station` has lanes, a line that names none has their total. So it is with any other `part`."""
    is_blank = part.fillna("") == ""
    return part.mask(is_blank & (np.bincount(station, ~is_blank) > 0)[station], "total")


def _are_totals(columns: Sequence[pd.Series], lines: int) -> Bools:
    says_so = [column.isin([text for text in column.dropna().unique() if is_total(text)]) for column in columns]
    return np.asarray(np.any([np.zeros(lines, np.bool_), *says_so], axis=0))
