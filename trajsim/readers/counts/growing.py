"""`CountFeed`: the counts that are new in a file which is still being written."""

import datetime as dt
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Bools, PathLike, TrajsimError, clock, existing_file, log
from trajsim.data import DAY_S, Counts, DaysOff
from trajsim.network import RoadNetwork
from trajsim.readers.counts.opening import counts_in
from trajsim.readers.counts.sources import Sources
from trajsim.readers.counts.sumo_counts import xml_root
from trajsim.readers.counts.survey import Live
from trajsim.readers.options import CountOptions

_WHOLE_INTERVAL = re.compile(rb"</interval>|<interval\b[^>]*/>")
_WHOLE_LINES = re.compile(rb"(?s).*[\r\n]\x00?")  # the last byte is the second of a line break in UTF-16
_PACKED = (b"PAR1", b"PK", b"\x1f\x8b", b"SQLite")  # how the files begin that have no lines


class CountFeed:
    """Reads the file at `path` again whenever it has changed.

    Args:
        path: A file of counts, in any layout of `read_counts`.
        network: The network that they are counted on.
        options: What the file can't say about itself.
        date: That of the simulation's first day. By default, the file's latest date is the present day.

    Attributes:
        report: The `date` of the first day, if the file has dates, and the rows that can't be used, by cause.
    """

    def __init__(self, path: PathLike, network: RoadNetwork, options: CountOptions, date: dt.date | None) -> None:
        self.path = Path(path) if Path(path).is_file() else existing_file(path)  # it may still be empty
        self.report: dict[str, Any] = {}
        self._is_told = date is not None
        self._network = network
        self._options = options
        self._first_day = None if date is None else clock.day_number(date)
        self._state: tuple[int, int] | None = None
        self._known = np.empty(0, np.uint64)
        self._warned = ""

    def news(self, now_s: float) -> tuple[Counts, Bools] | None:
        """Give the rows that are new or changed at `now_s`, if there are any, and which of them are dated.

        The times of those, and `now_s`, count from the first midnight.
        What is wrong with the file at first is refused. Later it is only logged, as the writer may be in mid-step.
        """
        is_first = self._state is None
        try:
            stat = self.path.stat()
            state, self._state = self._state, (stat.st_size, stat.st_mtime_ns)
            counts = None if state == self._state else self._read()
        except (TrajsimError, OSError) as error:
            if is_first:
                raise
            if str(error) != self._warned:
                log.warning("The counts can't be read for now. %s", error)
            self._warned = str(error)
            return None
        if counts is None:
            return None
        self.report |= {name: counts.report[name] for name in ("left_out", "not_on_the_network")}
        sites = np.array([hash(site.links) for site in counts.sites])[counts.site]
        columns = sites, counts.vclass, counts.is_off, counts.begin_s, counts.end_s, counts.count
        keys = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False).to_numpy()
        counts, self._known = counts[~np.isin(keys, self._known)], keys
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

    def _read(self) -> Counts | None:
        """Read as much as has been written whole, or give None if that holds no row."""
        content = self.path.read_bytes()
        if self.path.suffix.lower() == ".xml":
            end = max((each.end() for each in _WHOLE_INTERVAL.finditer(content)), default=0)
            has_rows = end > 0
            content = content[:end] + f"</{xml_root(self.path)}>".encode() if has_rows else b""
        elif not (has_rows := content.startswith(_PACKED)):
            content = whole[0] if (whole := _WHOLE_LINES.match(content)) else b""
            has_rows = len(content.strip(b"\r\n\x00").splitlines()) > 1
        if not has_rows:
            return None
        with tempfile.TemporaryDirectory(prefix="trajsim-") as folder:
            (copy := Path(folder, self.path.name)).write_bytes(content)
            own = self._options.per_file.items()
            per_file = {copy if Path(name).resolve() == self.path.resolve() else name: each for name, each in own}
            sources = Sources(replace(self._options, per_file=per_file), 1)
            try:
                with sources.reading():
                    return counts_in(sources, copy, self._network, DaysOff(), Live(len(self._known) > 0))
            except TrajsimError as error:
                raise TrajsimError(str(error).replace(str(copy), str(self.path))) from None
