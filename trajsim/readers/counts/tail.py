"""The whole rows of a file that is still being written. Of a long one, only the first and the latest are read."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise
from pathlib import Path

from trajsim.readers.counts.sumo_counts import xml_root

_END_OF_AN_INTERVAL = re.compile(rb"</interval>|<interval\b[^>]*/>")
_END_OF_A_LINE = re.compile(rb"(?:[\r\n]\x00?)+")  # the last byte is the second of a line break in UTF-16
_PACKED = (b"PAR1", b"PK", b"\x1f\x8b", b"SQLite", b"{")  # how the files begin whose rows are no lines
_KEPT = 500_000  # bytes at each end
_SEAM = 1000  # bytes


class Tail:
    """Reads the rows of the file at `path`, each of which is a line, or an interval of SUMO's XML.

    The first rows are always read, as they hold the header and show which lanes each site has.

    Attributes:
        is_packed: Whether the file can only be read as a whole. It then is one row.
        has_an_unfinished_line: Whether text follows the last line break.
    """

    def __init__(self, path: Path) -> None:
        self.is_packed = False
        self.has_an_unfinished_line = False
        self._path = path
        self._is_xml = path.suffix.lower() == ".xml"
        self._head = b""  # what comes before the gap
        self._gap = 0  # bytes that are skipped
        self._seam = b""  # the last of those; a file that has others there has been written anew

    @property
    def is_whole(self) -> bool:
        """Whether no row is skipped."""
        return not self._gap

    def rows(self) -> list[bytes]:
        """Give the rows that have been written whole, but for those that are skipped."""
        with self._path.open("rb") as file:
            head = file.read(len(self._head))
            file.seek(len(self._head) + self._gap - len(self._seam))
            if (head, file.read(len(self._seam))) != (self._head, self._seam):
                self._head, self._gap, self._seam = b"", 0, b""
                file.seek(0)
            content = self._head + file.read()
        self.is_packed = content.startswith(_PACKED)
        ending = _END_OF_AN_INTERVAL if self._is_xml else _END_OF_A_LINE
        bounds = [0, len(content)] if self.is_packed else [0, *(each.end() for each in ending.finditer(content))]
        self.has_an_unfinished_line = not self._is_xml and bool(content[bounds[-1] :].strip())
        return [content[start:stop] for start, stop in pairwise(bounds)]

    def skip_the_middle(self, rows: list[bytes]) -> list[bytes] | None:
        """From now on, skip the middle of the `rows` that were last read, and give the rest. If few, give None."""
        bounds = [0, *accumulate(map(len, rows))]
        first = bisect_left(bounds, len(self._head) or _KEPT)
        last = bisect_right(bounds, bounds[-1] - _KEPT) - 1
        middle = b"".join(rows[first : max(first, last)])
        if len(middle) < _KEPT:
            return None
        self._head, self._gap, self._seam = b"".join(rows[:first]), self._gap + len(middle), middle[-_SEAM:]
        return rows[:first] + rows[last:]

    def as_a_file(self, rows: list[bytes]) -> bytes:
        """Give the content of a finished file that has some `rows`. It is empty if they can't hold a count."""
        if self._is_xml and rows:
            return b"".join(rows) + f"</{xml_root(self._path)}>".encode()
        return b"".join(rows) if self.is_packed or len(rows) > 1 else b""

    def has_an_open_quotation(self, content: bytes) -> bool:
        """Tell whether some `content` ends within quotation marks, which would hide the rows that are yet to come."""
        return not (self.is_packed or self._is_xml) and content.count(b'"') % 2 == 1
