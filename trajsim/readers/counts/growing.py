"""`CountFeed`: the counts that are new in a file which is still being written."""

import datetime as dt
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trajsim._support import Bools, PathLike, TrajsimError, clock, existing_file, log
from trajsim.data import DAY_S, Counts, DaysOff
from trajsim.network import RoadNetwork
from trajsim.readers.counts.opening import counts_in
from trajsim.readers.counts.sources import Sources
from trajsim.readers.counts.sumo_counts import xml_root
from trajsim.readers.options import CountOptions

_WHOLE_INTERVAL = re.compile(rb"</interval>|<interval\b[^>]*/>")
_TEXT = (".csv", ".tsv", ".txt")


class CountFeed:
    """Reads the file at `path` again whenever it has changed.

    Args:
        path: A file of counts, in any layout of `read_counts`.
        network: The network that they are counted on.
        options: What the file can't say about itself.
        date: That of the simulation's first day. By default it is the file's, which must then begin with one date.
    """

    def __init__(self, path: PathLike, network: RoadNetwork, options: CountOptions, date: dt.date | None) -> None:
        self.path = existing_file(path)
        self._network = network
        self._options = options
        self._first_day = None if date is None else clock.day_number(date)
        self._state: tuple[int, int] | None = None
        self._known = np.empty(0, np.uint64)
        self._warned = ""

    def news(self) -> tuple[Counts, Bools] | None:
        """Give the rows that are new or changed, if there are any, and which of them are dated.

        The times of those count from the first midnight. What is wrong with the file at first is refused, and later
        it is only logged, as the writer may be in mid-step.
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
        sites = np.array([hash(site.links) for site in counts.sites])[counts.site]
        columns = sites, counts.vclass, counts.is_off, counts.begin_s, counts.end_s, counts.count
        keys = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False).to_numpy()
        counts, self._known = counts[~np.isin(keys, self._known)], keys
        is_dated = counts.begin_s >= DAY_S
        if self._first_day is None and is_dated.any():
            first, last = (clock.date_of(int(each(counts.begin_s[is_dated]) // DAY_S)) for each in (np.min, np.max))
            if first != last:
                raise TrajsimError(f"{self.path} has counts from {first} to {last}; choose one day with `date`.")
            self._first_day = clock.day_number(first)
        shift_s = is_dated * DAY_S * (self._first_day or 0)
        return replace(counts, begin_s=counts.begin_s - shift_s, end_s=counts.end_s - shift_s), is_dated

    def _read(self) -> Counts | None:
        """Read as much as has been written whole, or give None if that holds no row."""
        content = self.path.read_bytes()
        if self.path.suffix.lower() in _TEXT:
            content = content[: content.rfind(b"\n") + 1]
            has_rows = b"\n" in content.strip()
        elif self.path.suffix.lower() == ".xml":
            end = max((each.end() for each in _WHOLE_INTERVAL.finditer(content)), default=0)
            has_rows = end > 0
            content = content[:end] + f"</{xml_root(self.path)}>".encode() if has_rows else b""
        else:
            has_rows = bool(content)
        if not has_rows:
            return None
        with tempfile.TemporaryDirectory(prefix="trajsim-") as folder:
            (copy := Path(folder, self.path.name)).write_bytes(content)
            own = self._options.per_file.items()
            per_file = {copy if Path(name).resolve() == self.path.resolve() else name: each for name, each in own}
            sources = Sources(replace(self._options, per_file=per_file), 1)
            try:
                with sources.reading():
                    return counts_in(sources, copy, self._network, DaysOff(), by_date=True)
            except TrajsimError as error:
                raise TrajsimError(str(error).replace(str(copy), str(self.path))) from None
