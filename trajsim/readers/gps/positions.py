"""The roles of the columns of a GPS table that has no header, judged by their values."""

import re
from collections.abc import Sequence
from itertools import pairwise

_PATTERNS = {
    "time": re.compile(r".*\d\d?:\d\d.*|\d{10}(\.\d+)?|\d{12,14}"),
    "date": re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}"),
}
_DEGREES = re.compile(r"[+-]?\d{1,3}[.,]\d{3,}")


def guess_roles(rows: Sequence[Sequence[str]]) -> dict[str, int]:
    """Give the position of the time, the date, the coordinates and a leading id, as far as the first `rows` show them.

    Longitude is taken to come first, unless the second coordinate can't be a latitude.
    """
    columns = list(zip(*(row for row in rows if len(row) >= len(rows[0])), strict=False))

    def matching(pattern: re.Pattern[str]) -> list[int]:
        return [
            at for at, cells in enumerate(columns) if 2 * sum(map(bool, map(pattern.fullmatch, cells))) > len(cells)
        ]

    roles = {role: found[0] for role, pattern in _PATTERNS.items() if (found := matching(pattern))}
    for first, second in pairwise(matching(_DEGREES)):
        if second == first + 1:
            is_latitude = all(
                abs(float(cell.replace(",", "."))) <= 90 for cell in columns[second] if _DEGREES.fullmatch(cell)
            )
            roles |= {"lon": first, "lat": second} if is_latitude else {"lat": first, "lon": second}
            break
    if 0 not in roles.values():
        roles["person"] = 0
    return roles
