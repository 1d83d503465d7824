"""The provenance of counts or of a matrix. They are public, unless trajsim added them up from some trips."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from trajsim._support import inventory_of
from trajsim.data import Provenance, least_safe, provenance_named

MARK_ROLE: dict[str, str] = {"provenance": "trajsimorigin"}  # the column in which our tables carry their mark
_REMARK = re.compile(rb"<!-- Written by trajsim\. Origin: ([\w-]+)")
_START = 4096  # bytes


def marked_provenance(path: Path, roles: Mapping[str, pd.Series]) -> Provenance:
    """Give the least safe mark of the file at `path`: in a column among its `roles`, at its top, or in its folder."""
    cells = roles["provenance"].cat.categories if "provenance" in roles else ()
    with path.open("rb") as file:
        marks = {*cells, *(each.decode() for each in _REMARK.findall(file.read(_START)))}
    if written := inventory_of(path.parent).get(path.name):
        marks.add(written.origin)
    return least_safe(*map(provenance_named, marks - {""}))
