"""The trips files of the Transportation Networks for Research (TNTP)."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from trajsim._support import TrajsimError
from trajsim.readers.matrices.cells import cells, coded, numbers

TNTP_START = re.compile(r"(?:\s*~.*\n)*\s*<(?:NUMBER OF [A-Z]+|TOTAL OD FLOW|END OF METADATA)>", re.IGNORECASE)
_METADATA = re.compile(r"<([^>\n]*)>(.*)")
_ORIGIN = re.compile(r"\bOrigin\s+(\S+)", re.IGNORECASE)
_ENTRY = re.compile(r"([^\s:;]+)[ \t]*:[ \t]*([^\s:;]+)")
_ROUNDING = 1e-5  # of the total, which may have been added up before the cells were rounded


def read_tntp(text: str, path: Path) -> pd.DataFrame:
    """Give the cells of the `text` at `path`, which begins with `TNTP_START`."""
    head, *blocks = _ORIGIN.split(re.sub("~.*", "", text))
    stated = {name.upper(): value.strip() for name, value in _METADATA.findall(head)}
    if not blocks:
        raise TrajsimError(f"{path} is a TNTP file without origins; name the whole file of trips, not the network.")
    origins, blocks = blocks[::2], blocks[1::2]
    for rest in (_METADATA.sub("", head), *(_ENTRY.sub("", block) for block in blocks)):
        if words := rest.replace(";", " ").split():
            raise TrajsimError(
                f"{path} has {words[0][:40]!r}, which is no part of an entry such as '2 : 300.0;'; "
                "correct it, or copy the file again if it is cut short."
            )
    entries = [_ENTRY.findall(block) for block in blocks]
    destinations = [zone for own in entries for zone, _ in own]
    count = numbers([value for own in entries for _, value in own], path)
    origin = coded(origins, np.repeat(np.arange(len(origins)), [len(own) for own in entries]))
    rows = cells(origin, destinations, count, path)

    zones = len(set(origins))  # a published file may have further zones that only receive trips
    if (most := stated.get("NUMBER OF ZONES")) and zones > numbers([most], path)[0]:
        raise TrajsimError(
            f"{path} has {zones:,} origins, but its NUMBER OF ZONES is {most}; correct one or the other."
        )
    if total := stated.get("TOTAL OD FLOW"):
        gap = abs(count.sum() - numbers([total], path)[0])
        exponent = Decimal(total).as_tuple().exponent
        if not (isinstance(exponent, int) and gap <= 10.0**exponent / 2 + _ROUNDING * count.sum()):
            raise TrajsimError(
                f"The trips in {path} add up to {count.sum():,.2f}, but its TOTAL OD FLOW is {total}; "
                "copy the file again if it is cut short, or else correct the total."
            )
    return rows
