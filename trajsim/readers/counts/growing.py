"""`CountFeed`: the counts that are new in a file which is still being written."""

import datetime as dt
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import (
    Array,
    Bools,
    PathLike,
    Report,
    TrajsimError,
    UnusedOption,
    clock,
    existing_file,
    log,
    nonzero,
)
from trajsim.data import DAY_S, Counts, DaysOff, Site
from trajsim.network import RoadNetwork
from trajsim.readers.counts.adding import RepeatedRows
from trajsim.readers.counts.opening import counts_in
from trajsim.readers.counts.sources import Sources, TooFewRows
from trajsim.readers.counts.survey import Live
from trajsim.readers.counts.tail import Tail
from trajsim.readers.options import CountOptions

_OF_NO_ONE_ROW = TooFewRows, RepeatedRows, UnusedOption  # refusals
_MOST_BROKEN = 0.25  # of a new file's rows; with more, the fault is the file's
_MOST_TRIALS = 60  # in one search for broken rows
_MOST_NAMED = 100
_MOST_WARNED_OF = 5
_SHOWN = 100  # characters of a row


class CountFeed:
    """Reads what is new in the file at `path` whenever it has changed.

    Args:
        path: A file of counts, in any layout of `read_counts`.
        network: The network that they are counted on.
        options: What the file can't say about itself.
        date: That of the simulation's first day. By default, the file's latest date is the present day.

    Attributes:
        report: How the file was understood, the `date` of the first day if it has dates, and what was left out.
        trouble: Why the file gave no counts when it was last read, or empty text.
    """

    def __init__(self, path: PathLike, network: RoadNetwork, options: CountOptions, date: dt.date | None) -> None:
        self.path = Path(path) if Path(path).is_file() else existing_file(path)  # it may still be empty
        self.report: dict[str, Any] = {}
        self.trouble = ""
        self._is_told = date is not None
        self._network = network
        self._options = options
        self._first_day = None if date is None else clock.day_number(date)
        self._tail = Tail(self.path)
        self._state: tuple[int, int] | None = None
        self._rows: list[bytes] = []  # those that were last read with success
        self._broken = set[bytes]()
        self._known = np.empty(0, np.uint64)
        self._sites: dict[Site, Site] = {}  # all news shares these, since it is kept for saved states
        self._left_out = Counter[str]()
        self._left_out_of_the_skipped = Counter[str]()

    def news(self, now_s: float) -> tuple[Counts, Bools] | None:
        """Give the rows that are new or changed at `now_s`, if there are any, and which of them are dated.

        The times of those, and `now_s`, count from the first midnight.
        A file that has never been read is refused, unless more rows may mend it. Later, trouble is only logged.
        """
        if (counts := self._if_changed()) is None:
            return None
        is_new = ~np.isin(keys := _keys(counts), self._known)
        self._known = keys
        self._take_note(counts.report)
        self._shorten()
        sites = [self._sites.setdefault(site, site) for site in counts.sites]
        counts = replace(counts[is_new], sites=sites, report=Report())
        is_dated = counts.begin_s >= DAY_S
        if is_dated.any():
            latest_s = int(counts.begin_s[is_dated].max())
            # A file may begin with earlier days alone, which shows once a date comes that the clock is far from.
            soon = (now_s + DAY_S / 8) // DAY_S
            if self._first_day is None or (not self._is_told and latest_s // DAY_S > self._first_day + soon):
                self._first_day = latest_s // DAY_S - int(now_s // DAY_S)
            self.report["date"] = clock.date_of(self._first_day).isoformat()
        shift_s = is_dated * DAY_S * (self._first_day or 0)
        return replace(counts, begin_s=counts.begin_s - shift_s, end_s=counts.end_s - shift_s), is_dated

    def _if_changed(self) -> Counts | None:
        """Read the file, unless it is as before or can't be read for now."""
        state = self._state
        try:
            stat = self.path.stat()
            self._state = stat.st_size, stat.st_mtime_ns
            if self._state == state:
                return None
            counts = self._without_broken_rows(self._tail.rows())
        except TooFewRows as error:
            self.trouble = f"{error}" + " Its last line has no line break yet." * self._tail.has_an_unfinished_line
            return None
        except (TrajsimError, OSError) as error:
            may_be_in_mid_step = state is not None and (self._tail.is_packed or isinstance(error, OSError))
            if not (self._rows or may_be_in_mid_step):
                raise
            if str(error) != self.trouble:
                log.warning("The counts can't be read for now. %s", error)
            self.trouble = str(error)
            return None
        self.trouble = ""
        return counts

    def _without_broken_rows(self, rows: list[bytes]) -> Counts:
        """Read some `rows`. If they are refused, leave out those that are to blame."""
        sound = len(self._rows) if rows[: len(self._rows)] == self._rows else 0
        if not sound:
            self._broken.clear()
        try:
            counts = self._read(rows)
        except _OF_NO_ONE_ROW:
            raise
        except TrajsimError:
            broken = _to_blame(rows[:sound], rows[sound:], self._refusal)
            if not sound and sum(row in broken for row in rows) > _MOST_BROKEN * len(rows):
                raise
            self._broken |= broken.keys()
            counts = self._read(rows)
            self._name(broken)
        self._rows = rows
        return counts

    def _read(self, rows: list[bytes]) -> Counts:
        """Read a file that has some `rows`, but for those that are known to be broken."""
        kept = [row for row in rows if row not in self._broken] if self._broken else rows
        if not (content := self._tail.as_a_file(kept)):
            raise TooFewRows(f"{self.path} holds no counts (there are no rows); check the file.")
        if self._tail.has_an_open_quotation(content):
            raise TrajsimError(f"{self.path} has an open quotation mark, which hides rows; remove it.")
        with tempfile.TemporaryDirectory(prefix="trajsim-") as folder:
            (copy := Path(folder, self.path.name)).write_bytes(content)
            sources = Sources(self._options, 1, {self.path: copy})
            try:
                with sources.reading(refuses_unused=not self._rows):
                    counts = counts_in(sources, self.path, self._network, DaysOff(), Live(bool(self._rows)))
            except TrajsimError as error:
                raise type(error)(str(error).replace(str(copy), str(self.path))) from None
        counts.report["left_out"] |= {"broken": len(rows) - len(kept)}
        return counts

    def _refusal(self, rows: list[bytes]) -> str:
        """Say why a file that begins with some `rows` can't be read, or give empty text."""
        try:
            self._read(rows)
        except TrajsimError as error:
            return "" if isinstance(error, _OF_NO_ONE_ROW) else str(error)
        return ""

    def _name(self, broken: dict[bytes, str]) -> None:
        """Report the first of some `broken` rows, each with its refusal."""
        named = self.report.setdefault("broken_rows", [])
        for row, why in broken.items():
            entry = {"row": row.decode(self._options.encoding or "utf-8", "replace").strip()[:_SHOWN], "why": why}
            if entry not in named and len(named) < _MOST_NAMED:
                named.append(entry)
                if len(named) <= _MOST_WARNED_OF:
                    log.warning("The row %r is left out. With it, %s", entry["row"], why)

    def _take_note(self, report: Report) -> None:
        """Add the `report` of the latest reading to those of the rows that it has skipped."""
        if self._tail.is_whole:
            self._left_out_of_the_skipped.clear()
        self._left_out = Counter(report["left_out"])
        waiting = Counter({"on a last line without a line break": int(self._tail.has_an_unfinished_line)})
        unplaced = [*self.report.get("not_on_the_network", []), *report["not_on_the_network"]]
        # Each detector is named once for each kind of fault, with the latest time.
        faults = {
            tuple((entry | {"time": "", "counts": ""}).values()): entry
            for entry in [*self.report.get("screened", []), *report["screened"]]
        }
        self.report |= {
            "columns": report["columns"],
            "understood": report["understood"],
            "screened": list(faults.values()),
            "screened_in_all": len(faults),
            "not_on_the_network": list(dict.fromkeys(unplaced)),
            "left_out": nonzero(self._left_out + self._left_out_of_the_skipped + waiting),
        }

    def _shorten(self) -> None:
        """Skip the middle of a long file from now on, so that reading it takes no longer as it grows."""
        if (rows := self._tail.skip_the_middle(self._rows)) is None:
            return
        try:
            counts = self._read(rows)
        except TrajsimError:  # its layout shows only in the middle
            self._tail = Tail(self.path)
            return
        self._rows = rows
        self._broken.intersection_update(rows)
        self._known = np.append(self._known, _keys(counts))
        self._left_out_of_the_skipped.update(self._left_out)
        self._left_out_of_the_skipped.subtract(counts.report["left_out"])


def _keys(counts: Counts) -> Array:
    """Give each of some `counts` a number that changes with its place, time, class or value."""
    sites = np.array([hash(site.links) for site in counts.sites])[counts.site]
    columns = sites, counts.vclass, counts.is_off, counts.begin_s, counts.end_s, counts.count
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False))


def _to_blame(sound: list[bytes], new: list[bytes], refusal: Callable[[list[bytes]], str]) -> dict[bytes, str]:
    """Find those of some `new` rows that can't follow the `sound` ones, each with the `refusal` of a file that has it.

    A stretch of rows that is refused is halved. Once the trials have run out, all its rows are blamed.
    """
    blamed: dict[bytes, str] = {}
    stretches = [new]
    trials = 0
    while stretches:
        stretch = stretches.pop()
        trials += 1
        if not (why := refusal(sound + stretch)):
            sound = sound + stretch
        elif (half := len(stretch) // 2) and trials < _MOST_TRIALS:
            stretches += [stretch[half:], stretch[:half]]
        else:
            blamed |= dict.fromkeys(stretch, why)
    return blamed
